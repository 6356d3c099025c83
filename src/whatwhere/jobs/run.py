"""What one job runs on, and what it has to tell the user."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TypeVar

from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.outputs.records import Skipped
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted

T = TypeVar("T")
R = TypeVar("R")

MOST_SKIPS_SHOWN = 20


@dataclass
class Run:
    """The cache and the workers of a job, with the notes and skipped pictures so far."""

    cache: Cache
    workers: Workers
    progress: Progress
    strict: bool = False
    notes: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    def map(
        self,
        step: Callable[[Sequence[T]], list[R]],
        items: Iterable[T],
        doing: str,
        batch: int = 1,
        *,
        light: bool = False,
    ) -> Iterator[R]:
        """One answer for each item, in order, from a ``step`` that takes ``batch`` at a time.

        Items of unknown number are taken only as they are needed.
        """
        total, rest = len(items) if isinstance(items, Sized) else None, iter(items)
        batches = iter(lambda: list(islice(rest, batch)), [])
        replies = self.workers.map(step, batches if total is None else list(batches), light=light)
        for answer in self.progress.track(chain.from_iterable(replies), doing, total):
            self.cache.trim_if_due()
            yield answer

    def note(self, message: str) -> None:
        """Say something now, and keep it for the report."""
        self.notes.append(message)
        self.progress.say(message)

    def skip(self, picture: str, reason: str) -> None:
        """Pass over a picture that cannot be read, or stop if the job is strict."""
        if self.strict:
            raise PictureError(f"{reason}. Without --strict it would be skipped.", picture)
        self.skipped.append(Skipped(picture, reason))
        if len(self.skipped) <= MOST_SKIPS_SHOWN:
            self.progress.warn(f"Skipped {picture}: {reason}.")

    def note_pictures(self, notes: Mapping[str, Sequence[str]]) -> None:
        """Say each note on how pictures were read once, with the first of their names."""
        for note, names in notes.items():
            self.note(f"{names[0]}: {note} ({counted(len(names), 'picture')} in all).")

    def nothing_read(self) -> WhatwhereError:
        """The error for a job that skipped every picture."""
        first = self.skipped[0]
        return WhatwhereError(f"No picture could be read. {first.picture}: {first.reason}.")


@dataclass(frozen=True)
class RunOptions:
    """The options that all jobs share. ``whatwhere.train`` explains them."""

    strict: bool = False
    jobs: int | None = None
    cluster: str | None = None
    cache: AnyPath | None = None
    progress: Progress | None = None

    @contextmanager
    def start(self, writes: Writes = Writes.ALWAYS) -> Iterator[Run]:
        """Open the cache and the workers. At the end, the skipped pictures are counted."""
        if self.jobs is not None and self.jobs < 1:
            raise UsageError(f"--jobs is a number of cores, from 1, not {self.jobs}.")
        cache = Cache.at(self.cache, writes)
        with self._workers(cache) as workers:
            run = Run(cache, workers, self.progress or Progress(), self.strict)
            yield run
        cache.trim_if_due()
        if len(run.skipped) > 1:
            rest = " With -o, skipped.csv lists them all." * (len(run.skipped) > MOST_SKIPS_SHOWN)
            run.progress.warn(f"Skipped {counted(len(run.skipped), 'picture')} in all.{rest}")

    def _workers(self, cache: Cache) -> AbstractContextManager[Workers]:
        cores = usable_cores()
        jobs = min(self.jobs or cores, 4 * cores)
        if self.cluster is None:
            return nullcontext(Workers(jobs))
        from whatwhere.runtime.cluster import connect

        return connect(self.cluster, jobs, cache.folder if cache.writes is Writes.ALWAYS else None)
