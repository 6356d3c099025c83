"""Runs one job at a time, in a process of its own, and knows how far it has come."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whatwhere.errors import UsageError
from whatwhere.runtime.wording import duration
from whatwhere.workspace.worker import Stage

# -P keeps a file in the working folder from standing in for a library.
COMMAND = (sys.executable, "-P", "-m", "whatwhere.workspace.worker")
PATIENCE = 10
"""Seconds that a job has to stop by itself."""

RUNNING, STOPPING, STOPPED, DONE, FAILED = "running", "stopping", "stopped", "done", "failed"


@dataclass
class Order:
    """One of ``TASKS``, and what has come of it.

    Attributes:
        back: The page that it was started from.
        said: Each message, and whether it is a warning.
        watcher: Is called whenever the state or the stage may have changed.
    """

    task: str
    title: str
    out: Path
    arguments: Mapping[str, Any]
    back: str = ""
    watcher: Callable[["Order"], None] = lambda _: None
    state: str = RUNNING
    stage: Stage = field(default_factory=Stage)
    said: list[tuple[str, bool]] = field(default_factory=list)
    error: str = "The job ended early. The window that whatwhere runs in may say why."
    started: float = field(default_factory=time.monotonic)

    @property
    def is_under_way(self) -> bool:
        return self.state in (RUNNING, STOPPING)

    @property
    def warnings(self) -> list[str]:
        return [text for text, is_warning in self.said if is_warning]

    @property
    def doing(self) -> str:
        """The stage, in words."""
        doing, done, total, *_ = self.stage
        if self.state == STOPPING:
            return "Stopping"
        if not doing:
            return "Working" if self.said else "Starting"
        return f"{doing}: {done:,} of {total:,}" if total else doing

    @property
    def forecast(self) -> str:
        so_far = f"{duration(time.monotonic() - self.started)} so far."
        if self.stage.left is None or self.state != RUNNING:
            return so_far
        part = "in all" if self.stage.is_whole else "in this step"
        return f"About {duration(self.stage.left)} left {part}. {so_far}"


class Runner:
    """A job that is stopped leaves earlier results as they were.

    Attributes:
        latest: The job that is running, or that ran last.
    """

    def __init__(self, root: Path) -> None:
        self.latest: Order | None = None
        self._root, self._lock = root, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def under_way(self) -> Order | None:
        order = self.latest
        return order if order and order.is_under_way else None

    def start(self, order: Order) -> None:
        sent = {"task": order.task, "root": self._root, "out": order.out}
        text = json.dumps(sent | {"arguments": order.arguments}, default=str)
        with self._lock:
            if other := self.under_way:
                raise UsageError(f"{other.title} is still under way. Wait for it, or stop it.")
            process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self.latest, self._process = order, process
        order.watcher(order)
        threading.Thread(target=self._follow, args=(order, process, text), daemon=True).start()

    def stop(self, *, wait: bool = False) -> None:
        """Nothing happens if no job is running."""
        with self._lock:
            if not ((order := self.under_way) and (process := self._process)):
                return
            order.state = STOPPING
        ending = threading.Thread(target=_end, args=(process,), daemon=True)
        ending.start()
        if wait:
            ending.join()

    def _follow(self, order: Order, process: "subprocess.Popen[bytes]", text: str) -> None:
        assert process.stdin and process.stdout
        with suppress(OSError), process.stdin:
            process.stdin.write(text.encode())
        with process.stdout:
            for line in process.stdout:
                if order.state == STOPPING:
                    break
                with suppress(ValueError):
                    _hear(order, json.loads(line))
                order.watcher(order)
        is_done = process.wait() == 0
        with self._lock:
            order.state = DONE if is_done else STOPPED if order.state == STOPPING else FAILED
            order.watcher(order)


def _hear(order: Order, message: object) -> None:
    match message:
        case {"stage": list(stage)}:
            order.stage = Stage(*stage)
        case {"say": str(text)}:
            order.said.append((text, False))
        case {"warn": str(text)}:
            order.said.append((text, True))
        case {"error": str(text)}:
            order.error = text


def _end(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.wait(PATIENCE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
