"""The sheets of an Excel workbook, as rows of the text that their cells show."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from whatwhere.data.quiet import no_warnings
from whatwhere.errors import WhatwhereError

MAX_UNPACKED_BYTES = 256 << 20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')

Rows: TypeAlias = Iterator[tuple[int, list[str]]]


@contextmanager
def open_workbook(path: Path) -> Iterator[dict[str, Callable[[], Rows]]]:
    """For each sheet that is not hidden, a way to read its rows, each with its number."""
    import openpyxl

    try:
        with no_warnings(), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise WhatwhereError(
                    f"{path}: workbooks are limited to {MAX_UNPACKED_BYTES >> 20} MB unpacked. "
                    "Save the sheet as 'CSV UTF-8'."
                )
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                yield {sheet.title: partial(_rows, archive, sheet) for sheet in shown}
    except (WhatwhereError, MemoryError):
        raise
    except Exception as error:
        raise WhatwhereError(
            f"{path}: cannot be read as a workbook ({getattr(error, 'strerror', None) or error}). "
            "Save it again as .xlsx with no password, or as 'CSV UTF-8'."
        ) from error


def _rows(archive: zipfile.ZipFile, sheet: Any) -> Rows:
    """A cell that is merged down over several rows counts in each of them."""
    from openpyxl.utils import range_boundaries

    # openpyxl does not look at merged cells when it streams.
    merged = defaultdict(list)
    for reference in _MERGED.findall(archive.read(sheet._worksheet_path)):
        column, top, _, bottom = range_boundaries(reference.decode())
        merged[top].append((column - 1, bottom))
    carried: dict[int, tuple[int, str]] = {}
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell) for cell in row]
        carried = {at: kept for at, kept in carried.items() if kept[0] >= number}
        carried |= {at: (end, cells[at]) for at, end in merged.get(number, ()) if at < len(cells)}
        for at, (_, text) in carried.items():
            cells += [""] * (at + 1 - len(cells))
            cells[at] = text
        yield number, cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).upper()
    if isinstance(value, int | float) and value == round(value):
        # Excel shows 7 as 007 under the format 000.
        digits = cell.number_format if set(cell.number_format or "") == {"0"} else ""
        return f"{round(value):0{len(digits)}d}"
    return str(value)
