"""A table as a spreadsheet saves it, to a header and rows of text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from whatwhere.data.dataset import MAX_PICTURES
from whatwhere.errors import WhatwhereError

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
    rows: Iterator[tuple[int, list[str]]]


def column_key(name: str) -> str:
    """A column's name without letter case, spaces or punctuation: File_Name is filename."""
    return "".join(filter(str.isalnum, name.casefold()))


def unescape(cell: str) -> str:
    """The text that was written as ``cell``."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def read_sheet(path: Path, keys: Collection[str]) -> Sheet | None:
    """Read the table whose header has a column with one of ``keys``, if there is one."""
    content = _read_utf8(path)
    headers = []
    for delimiter in _DELIMITERS:
        for number, cells in islice(_rows(path, content, delimiter, False), _MOST_TITLE_ROWS):
            if any(column_key(cell) in keys for cell in cells):
                # A title of one word, "Images", must not pass for the header below it.
                headers.append((sum(map(bool, cells)) == 1, number, delimiter, cells))
    if not headers:
        return None
    _, start, delimiter, header = min(headers, key=lambda found: found[:2])
    while not header[-1]:
        header.pop()
    rows = _count_lines(content) - start - content.endswith((b"\n", b"\r"))
    if rows > MAX_PICTURES or rows * len(header) > MAX_CELLS:
        raise WhatwhereError(
            f"{path}: {rows:,} rows of {len(header):,} columns, and tables are limited to "
            f"{MAX_PICTURES:,} rows and {MAX_CELLS:,} cells. Split the job."
        )
    return Sheet(header, _body(path, content, delimiter, start, header))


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


def _rows(
    path: Path, content: bytes, delimiter: str, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells := [unescape(cell.strip()) for cell in cells]):
                yield number, cells
    except csv.Error as error:
        if strict:
            raise WhatwhereError(
                f"{path}, row {number + 1}: {error}. Check the quotation marks there."
            ) from error


def _body(
    path: Path, content: bytes, delimiter: str, start: int, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, as wide as it. Joined tables repeat their header."""
    width = len(header)
    for number, cells in _rows(path, content, delimiter, True):
        if number <= start or cells[:width] == header:
            continue
        if any(cells[width:]):
            raise WhatwhereError(
                f"{path}, row {number}: more cells than the header has names. Name every column, "
                f"and put quotation marks round a cell that holds {delimiter!r}."
            )
        yield number, cells[:width] + [""] * (width - len(cells))
