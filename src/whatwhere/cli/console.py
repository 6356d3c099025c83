"""Progress and messages, on stderr."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar

from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import duration

if TYPE_CHECKING:
    import rich.progress

T = TypeVar("T")

LOG_INTERVAL = 30
"""Seconds between lines of progress, where stderr is a file and cannot show a bar."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text in which a file's name cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class Terminal(Progress):
    """Bars on a terminal, and a line now and then in a log. ``quiet`` leaves only warnings."""

    def __init__(self, quiet: bool = False, *, bars: bool = True) -> None:
        self._quiet, self._live = quiet, bars and not quiet and sys.stderr.isatty()

    @cached_property
    def _bars(self) -> "rich.progress.Progress":
        from rich import console, progress

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        if self._live:
            self._bars.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._live:
            self._bars.stop()
        if kind is KeyboardInterrupt:
            self.warn("Stopped. No results are left half written, and the same command resumes.")

    def track(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
        if total is None and isinstance(items, Sized):
            total = len(items)
        return self._bar(items, doing, total) if self._live else self._log(items, doing, total)

    def say(self, message: str) -> None:
        if not self._quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        print(printable(message), file=sys.stderr, flush=True)

    def _bar(self, items: Iterable[T], doing: str, total: int | None) -> Iterator[T]:
        task = self._bars.add_task(doing, total=total)
        try:
            for item in items:
                yield item
                self._bars.advance(task)
        finally:
            self._bars.remove_task(task)

    def _log(self, items: Iterable[T], doing: str, total: int | None) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if done == 1:
                # The first item waits for workers to start and kernels to compile.
                started = said = now
            elif total and done < total and now - said > LOG_INTERVAL:
                said, left = now, (now - started) * (total - done) / (done - 1)
                self.say(f"{doing}: {done:,} of {total:,}, about {duration(left)} left.")
