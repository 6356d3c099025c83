"""When pictures were taken, and their cameras set and collected, where a table says so."""

import re
from dataclasses import replace
from datetime import datetime

from whatwhere.data.bursts import TIME_KEYS
from whatwhere.data.dataset import Dataset, Entry
from whatwhere.data.sheet import column_key
from whatwhere.data.times import day_is_first, read_time
from whatwhere.runtime.wording import counted

_NO_SECONDS = re.compile(r"(?<=[ T])\d\d?:\d\d(?![\d:])")


def with_times(dataset: Dataset) -> Dataset:
    """A table's times win over the files' own, since there people correct their cameras' clocks."""
    cells = list(map(_time_cell, dataset.entries))
    day_first, entries, unread = day_is_first(cells), [], []
    for entry, cell in zip(dataset.entries, cells, strict=True):
        taken = _to_the_minute(cell, day_first) if cell else None
        entries.append(replace(entry, taken=taken) if taken else entry)
        if cell and not taken:
            unread.append(cell)
    notes = [
        f"The table's time is not used for {counted(len(unread), 'picture')}: {cell!r} is no date "
        "and time with one reading. Write it like 2025-05-04 06:00:00."
        for cell in unread[:1]
    ]
    return replace(dataset, entries=tuple(entries), notes=(*dataset.notes, *notes))


def deployed(entry: Entry) -> tuple[datetime | None, datetime | None]:
    """When its camera was set and collected, from columns named as in Camtrap DP."""
    cells = {column_key(name): cell for name, cell in entry.columns.items()}
    start, end = cells.get("deploymentstart", ""), cells.get("deploymentend", "")
    day_first = day_is_first([start, end])
    return (
        _to_the_minute(start, day_first) or read_time(f"{start} 00:00:00", day_first),
        _to_the_minute(end, day_first) or read_time(f"{end} 23:59:59", day_first),
    )


def _time_cell(entry: Entry) -> str:
    cells = {column_key(name): cell for name, cell in entry.columns.items() if cell}
    if own := next(filter(None, map(cells.get, TIME_KEYS)), None):
        return own
    # A workbook's date is its midnight. Our own column `time` is a number of seconds.
    date, time = cells.get("date", "").removesuffix(" 00:00:00"), cells.get("time", "")
    return f"{date} {time}" if date and ":" in time else date if ":" in date else ""


def _to_the_minute(cell: str, day_first: bool | None) -> datetime | None:
    """A spreadsheet drops the seconds when it saves."""
    return read_time(_NO_SECONDS.sub(r"\g<0>:00", cell, count=1), day_first)
