"""The process that runs one job. It tells the server how it is doing, in lines of JSON.

A line goes out at every beat, so it finds out when the server has stopped reading or has gone. It
then stops as it would at Ctrl-C, which also ends its own workers on every system.
"""

import _thread
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.progress import Progress

T = TypeVar("T")

BEAT = 0.25
FEWEST_TIMED, SHORTEST_TIMED = 3, 2.0
"""The items and the seconds that a stage's forecast needs."""


class Stage(NamedTuple):
    """Where a job is. ``left`` is in seconds, of the whole job or else of this stage."""

    doing: str = ""
    done: int = 0
    total: int | None = None
    left: float | None = None
    is_whole: bool = False


class Reporter(Progress):
    """Sends ``{"stage"}``, ``{"say"}``, ``{"warn"}`` and ``{"error"}`` to a file descriptor."""

    def __init__(self, pipe: int) -> None:
        super().__init__()
        self._pipe, self._sending, self._is_heard = pipe, threading.Lock(), True
        self._stage = Stage()

    def track(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
        if total is None and isinstance(items, Sized):
            total = len(items)
        self._stage = Stage(doing, 0, total)
        for done, item in enumerate(super().track(items, doing, total), 1):
            if done == 1:
                # The first item waits for workers to start and kernels to compile.
                first = time.monotonic()
            seconds, left = time.monotonic() - first, None
            if total and done >= FEWEST_TIMED and seconds >= SHORTEST_TIMED:
                left = seconds * (total - done) / (done - 1)
            self._stage = Stage(doing, done, total, left)
            yield item
        self._stage = Stage()

    def say(self, message: str) -> None:
        self.send(say=message)

    def warn(self, message: str) -> None:
        self.send(warn=message)

    def send(self, **message: Any) -> None:
        line = f"{json.dumps(message)}\n".encode()
        with self._sending:
            try:
                while line and self._is_heard:
                    line = line[os.write(self._pipe, line) :]
            except OSError:
                self._is_heard = False

    def beat(self) -> None:
        """Send the stage until nobody listens, and then interrupt the job."""
        while self._is_heard:
            left = self.remaining()
            self.send(stage=self._stage._replace(left=left, is_whole=True) if left else self._stage)
            time.sleep(BEAT)
        _thread.interrupt_main()


def main() -> None:
    """Reads ``{"task", "root", "out", "arguments"}`` from stdin. Exits with 0 if it was done."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # What a library prints must not pass for a line.
    reporter = Reporter(os.dup(1))
    os.dup2(2, 1)
    with suppress(KeyboardInterrupt):
        order = json.load(sys.stdin)
        threading.Thread(target=reporter.beat, daemon=True).start()
        from whatwhere.workspace.boundary import Boundary
        from whatwhere.workspace.tasks import TASKS

        try:
            boundary = Boundary(Path(order["root"]))
            TASKS[order["task"]](Path(order["out"]), boundary, reporter, **order["arguments"])
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            return
        except (WhatwhereError, OSError, MemoryError) as error:
            reporter.send(error=explained(error))
    sys.exit(1)


def explained(error: Exception) -> str:
    """An error that is the user's to mend, in words for a page."""
    if isinstance(error, OSError):
        return f"{error.filename or 'A file could not be used'}: {error.strerror or error}."
    return str(error) or "Out of memory. Close other programs, and start the job again."


if __name__ == "__main__":
    main()
