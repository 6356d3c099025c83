"""What one job runs on, and what it has to tell the user."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias, TypeVar

from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted
from whatwhere.store.records import Skipped

T = TypeVar("T")
R = TypeVar("R")

Place: TypeAlias = str | os.PathLike[str]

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
        self, step: Callable[[Sequence[T]], list[R]], items: Sequence[T], doing: str, batch: int = 1
    ) -> Iterator[R]:
        """One answer for each item, in order, from a ``step`` that takes ``batch`` at a time."""
        batches = [items[first : first + batch] for first in range(0, len(items), batch)]
        answers = chain.from_iterable(self.workers.map(step, batches))
        for answer in self.progress.track(answers, doing, len(items)):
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

    def nothing_read(self) -> WhatwhereError:
        """The error for a job that skipped every picture."""
        first = self.skipped[0]
        return WhatwhereError(f"No picture could be read. {first.picture}: {first.reason}.")


@contextmanager
def start_run(
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: Place | None = None,
    strict: bool = False,
    progress: Progress | None = None,
) -> Iterator[Run]:
    """Take the options that all jobs share. At the end, the skipped pictures are counted."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs is a number of cores, from 1, not {jobs}.")
    cores, shelf = min(jobs or usable_cores(), 4 * usable_cores()), Cache.at(cache)
    with _workers(cores, cluster, shelf) as workers:
        run = Run(shelf, workers, progress or Progress(), strict)
        yield run
    run.cache.trim_if_due()
    if len(run.skipped) > 1:
        rest = " With -o, skipped.csv lists them all." * (len(run.skipped) > MOST_SKIPS_SHOWN)
        run.progress.warn(f"Skipped {counted(len(run.skipped), 'picture')} in all.{rest}")


def _workers(jobs: int, cluster: str | None, cache: Cache) -> AbstractContextManager[Workers]:
    if cluster is None:
        return nullcontext(Workers(jobs))
    from whatwhere.runtime.cluster import connect

    return connect(cluster, jobs, cache.folder)
