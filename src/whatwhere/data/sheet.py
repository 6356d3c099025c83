"""A table as a spreadsheet saves it, to a header and rows of text."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from whatwhere.data.dataset import MAX_PICTURES
from whatwhere.data.suffixes import WORKBOOKS, suffix_of
from whatwhere.data.workbook import Rows, open_workbook
from whatwhere.errors import WhatwhereError
from whatwhere.runtime.wording import listed

MAX_BYTES = 256 << 20
MAX_CELLS = 100_000_000
_DELIMITERS = ",;\t"
_MOST_TITLE_ROWS = 50

FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
"""How a cell starts that a spreadsheet would run. An apostrophe before it keeps it text."""


@dataclass(frozen=True)
class Sheet:
    """Column names, and each row that is not empty as (number in a spreadsheet, cells)."""

    header: list[str]
    rows: list[tuple[int, list[str]]]
    notes: tuple[str, ...] = ()


def column_key(name: str) -> str:
    """A column's name without letter case, spaces or punctuation: File_Name is filename."""
    return "".join(filter(str.isalnum, name.casefold()))


def unescape(cell: str) -> str:
    """The text that was written as ``cell``."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def read_sheet(path: Path, keys: Collection[str]) -> Sheet | None:
    """Read the table whose header has a column with one of ``keys``, if there is one."""
    if path.exists() and not path.is_file():
        raise WhatwhereError(f"{path}: not a file, but a pipe or a device. Save the table first.")
    if suffix_of(path) in (".xls", ".ods", ".numbers"):
        raise WhatwhereError(f"{path}: this kind of workbook is not read. Save it as .xlsx.")
    if suffix_of(path) in WORKBOOKS:
        return _read_workbook(path, keys)
    content = _read_utf8(path)
    headers = {d: found for d in _DELIMITERS if (found := _header(_rows(path, content, d), keys))}
    if not headers:
        return None
    delimiter = min(headers, key=lambda delimiter: headers[delimiter][:2])
    _, start, header = headers[delimiter]
    _check_size(path, _count_lines(content) - start - content.endswith((b"\n", b"\r")), header)
    advice = f"Name every column, and put quotation marks round a cell that holds {delimiter!r}."
    rows = _body(path, _rows(path, content, delimiter, strict=True), start, header, advice)
    return Sheet(header, list(rows))


def _read_workbook(path: Path, keys: Collection[str]) -> Sheet | None:
    with open_workbook(path) as sheets:
        headers = {name: found for name, rows in sheets.items() if (found := _header(rows(), keys))}
        # A word such as "Images" on a sheet of notes is no header.
        headers = {name: found for name, found in headers.items() if not found[0]} or headers
        if len(headers) > 1:
            raise WhatwhereError(
                f"{path}: the sheets {listed(list(headers))} could each be the table. "
                "Hide the others, or put all the rows on one sheet."
            )
        if not headers:
            return None
        [(name, (_, start, header))] = headers.items()
        rows = []
        for row in _body(path, sheets[name](), start, header, "Name every column."):
            rows.append(row)
            _check_size(path, len(rows), header)
    others = [other for other in sheets if other != name]
    note = f"Read the sheet {name}, and passed over {listed(others)}."
    return Sheet(header, rows, (note,) if others else ())


def _filled(rows: Rows) -> Rows:
    for number, cells in rows:
        if any(cells := [unescape(cell.strip()) for cell in cells]):
            yield number, cells


def _header(rows: Rows, keys: Collection[str]) -> tuple[bool, int, list[str]] | None:
    """Whether the likeliest header is a single word, its row, and its names.

    A title of one word, "Images", must not pass for the header below it.
    """
    found = [
        (sum(map(bool, cells)) == 1, number, cells)
        for number, cells in islice(_filled(rows), _MOST_TITLE_ROWS)
        if any(column_key(cell) in keys for cell in cells)
    ]
    if not found:
        return None
    single, number, names = min(found)
    while not names[-1]:
        names.pop()
    return single, number, names


def _check_size(path: Path, rows: int, header: list[str]) -> None:
    if rows > MAX_PICTURES or rows * len(header) > MAX_CELLS:
        raise WhatwhereError(
            f"{path}: {rows:,} rows of {len(header):,} columns, and tables are limited to "
            f"{MAX_PICTURES:,} rows and {MAX_CELLS:,} cells. Split the job."
        )


def _read_utf8(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_BYTES:
                raise WhatwhereError(
                    f"{path}: tables are limited to {MAX_BYTES >> 20} MB. Split it."
                )
            content = file.read()
        content.decode()
    except OSError as error:
        raise WhatwhereError(f"{path}: cannot be read ({error.strerror}).") from error
    except UnicodeDecodeError as error:
        row = _count_lines(content[: error.start])
        raise WhatwhereError(
            f"{path}, row {row}: this is not UTF-8 text. Save the table as 'CSV UTF-8'."
        ) from error
    return content


def _count_lines(content: bytes) -> int:
    return 1 + max(content.count(b"\n"), content.count(b"\r"))


def _rows(path: Path, content: bytes, delimiter: str, *, strict: bool = False) -> Rows:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        if strict:
            raise WhatwhereError(
                f"{path}, row {number + 1}: {error}. Check the quotation marks there."
            ) from error


def _body(path: Path, rows: Rows, start: int, header: list[str], advice: str) -> Rows:
    """The rows below the header, as wide as it. Joined tables repeat their header."""
    width = len(header)
    for number, cells in _filled(rows):
        if number <= start or cells[:width] == header:
            continue
        if any(cells[width:]):
            raise WhatwhereError(
                f"{path}, row {number}: more cells than the header has names. {advice}"
            )
        yield number, cells[:width] + [""] * (width - len(cells))
