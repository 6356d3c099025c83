"""The files that come into some folders, once they are whole.

The folders are polled, since a network share tells of no changes, or only of this machine's. Only
our own clock is read, since the share's may be wrong, and a copy may keep its original's time.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from whatwhere.data import DataOptions, Dataset, Entry, list_pictures
from whatwhere.data.bursts import clip_of
from whatwhere.data.dataset import file_of
from whatwhere.data.pictures import read_frames, read_size
from whatwhere.errors import PictureError, WhatwhereError

SETTLED = 1.0
"""Seconds for which a file's size and times must stay the same, before it is opened."""

PATIENCE = 15.0
"""Seconds for which a file that cannot be read must stay the same, before it counts as damaged."""


@dataclass(slots=True)
class _Seen:
    """A file's size and times, since when it has had them, and whether it has been passed on."""

    marks: int
    since: float
    done: bool = False


class Arrivals:
    """Gives each file until it is ``done``, and again if it changes after that.

    Args:
        out: The results folder, which is no part of the data.
    """

    def __init__(self, folders: Sequence[Path], options: DataOptions, out: Path | None) -> None:
        self._folders, self._options, self._out = folders, options, out
        self._seen: dict[str, _Seen] = {}

    def settled(self) -> Dataset:
        """List the folders. Files that can be no picture are entries too, and ``skipped``."""
        for folder in self._folders:
            if not folder.is_dir():
                raise WhatwhereError(f"{folder} cannot be reached.")
        listed = list_pictures(self._folders, self._options, out=self._out, may_be_empty=True)
        others = (Entry(name, listed.root / name, None) for name, _ in listed.skipped)
        seen, settled = {}, []
        for entry in (*listed.entries, *others):
            now, marks, before = time.monotonic(), _marks(entry), self._seen.get(entry.name)
            own = before if before and before.marks == marks else _Seen(marks, now)
            seen[entry.name] = own
            if not own.done and now - own.since >= SETTLED:
                settled.append(entry)
        self._seen = seen
        return replace(listed, entries=tuple(settled))

    def is_overdue(self, entry: Entry) -> bool:
        """Whether nobody can be expected to finish the file any more."""
        return time.monotonic() - self._seen[entry.name].since >= PATIENCE

    def is_unchanged(self, entry: Entry) -> bool:
        """Since it was listed."""
        return _marks(entry) == self._seen[entry.name].marks

    def done(self, entry: Entry) -> None:
        """Give it no more, unless it changes."""
        self._seen[entry.name].done = True


def faults(entries: Sequence[Entry]) -> list[str | None]:
    """Why each cannot be read. Half a file cannot, nor one that Windows is still copying."""

    def fault(entry: Entry) -> str | None:
        try:
            (read_frames if clip_of(entry) else read_size)(file_of(entry.path))
        except PictureError as error:
            return error.reason
        return None

    return list(map(fault, entries))


def _marks(entry: Entry) -> int:
    try:
        status = file_of(entry.path).stat()
    except OSError:
        return 0
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
