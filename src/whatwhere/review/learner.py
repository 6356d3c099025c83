"""Learns from the decisions in a process of its own, so that the page stays quick.

Run as a module, this is that process. It tells the server how it is doing in lines of JSON.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from whatwhere.errors import WhatwhereError
from whatwhere.jobs.relearn import relearn
from whatwhere.runtime.parallel import usable_cores
from whatwhere.runtime.progress import Progress

T = TypeVar("T")

NICENESS = 5
IDLE, RUNNING, DONE, FAILED = "idle", "running", "done", "failed"


class Learner:
    """Runs one job at a time. A job that is stopped leaves the results as they were.

    Attributes:
        status: Its ``state``, and a ``message`` for the user.
    """

    def __init__(self, out: Path) -> None:
        self.status = {"state": IDLE, "message": ""}
        self._out, self._lock = out.absolute(), threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Nothing happens if a job is running."""
        with self._lock:
            if self._process is None:
                # -P keeps a file in the working folder from standing in for a library.
                command = [sys.executable, "-P", "-m", __name__, str(self._out)]
                self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
                self.status = {"state": RUNNING, "message": "Starting."}
                threading.Thread(target=self._follow, args=(self._process,), daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            if process := self._process:
                self._process, self.status = None, {"state": IDLE, "message": ""}
                process.terminate()

    def _follow(self, process: "subprocess.Popen[bytes]") -> None:
        last = self.status
        with process:
            for line in process.stdout or ():
                with suppress(ValueError), self._lock:
                    last = json.loads(line)
                    if process is self._process and last["state"] == RUNNING:
                        self.status = last
        if last["state"] == RUNNING:
            last = {"state": FAILED, "message": "The job ended early. The terminal may say why."}
        with self._lock:
            if process is self._process:
                self._process, self.status = None, last


class _Lines(Progress):
    """Keeps the warnings, which are told at the end."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def track(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
        for done, item in enumerate(items, 1):
            self.say(f"{doing}: {done:,} of {total:,}" if total else doing)
            yield item

    def say(self, message: str) -> None:
        _tell(RUNNING, message)

    def warn(self, message: str) -> None:
        self.warnings.append(message)


def _tell(state: str, message: str) -> None:
    print(json.dumps({"state": state, "message": message}), flush=True)


def _main(out: Path) -> None:
    if sys.platform != "win32":
        os.nice(NICENESS)
    lines = _Lines()
    try:
        # One core is left to the clicks.
        relearn(out, max(usable_cores() - 1, 1), lines)
    except (WhatwhereError, OSError, MemoryError) as error:
        _tell(FAILED, str(error) or "Out of memory.")
    else:
        _tell(DONE, " ".join(lines.warnings[-3:]))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _main(Path(sys.argv[1]))
