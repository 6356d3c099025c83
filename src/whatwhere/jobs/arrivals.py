"""The files that come into some folders, once they are whole.

The folders are polled, since a network share tells of no changes, or only of this machine's. Only
our own clock is read, since the share's may be wrong, and a copy may keep its original's time.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from whatwhere.data import DataOptions, Dataset, Entry, list_pictures
from whatwhere.data.bursts import clip_of
from whatwhere.data.dataset import file_of
from whatwhere.data.pictures import is_cut_short, read_frames
from whatwhere.errors import PictureError, WhatwhereError

SETTLED = 1.0
"""Seconds for which a file's size and times must stay the same, before it is opened."""

PATIENCE = 15.0
"""Seconds for which a file that may be unfinished must stay the same, before it is taken."""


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
            # The first half of a clip is a clip too, in most containers.
            if not own.done and now - own.since >= (PATIENCE if clip_of(entry) else SETTLED):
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

    @property
    def waiting(self) -> list[str]:
        """The files of the last listing that are not ``done``."""
        return [name for name, own in self._seen.items() if not own.done]


class Trial(NamedTuple):
    """What came of opening a file.

    Attributes:
        fault: Why it cannot be read. Half a file cannot, nor one that Windows is still copying.
        is_whole: It was read, and to its proper end.
    """

    fault: str | None
    is_whole: bool = False


def try_files(entries: Sequence[Entry]) -> list[Trial]:
    """Open each."""

    def trial(entry: Entry) -> Trial:
        file = file_of(entry.path)
        try:
            is_whole = bool(read_frames(file)) if clip_of(entry) else not is_cut_short(file)
        except PictureError as error:
            return Trial(error.reason)
        return Trial(None, is_whole)

    return list(map(trial, entries))


def _marks(entry: Entry) -> int:
    try:
        status = file_of(entry.path).stat()
    except OSError:
        return 0
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
