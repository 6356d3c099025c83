"""The one parallel map: ordered, bounded and streaming, on this machine or on a cluster."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import cv2
import loky
from threadpoolctl import ThreadpoolController

from whatwhere.errors import WhatwhereError

T = TypeVar("T")
R = TypeVar("R")

FEW_ITEMS = 16
"""Fewer items than this are done sooner than a worker process has imported its libraries."""

AHEAD = 8
"""Items under way for each worker: enough to ride out a slow picture, few enough to hold."""

_ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ],
    "1",
)

_ROOM_FOR_NETWORKS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
"""A worker may load its networks long after its first item, which loky would take for a leak."""


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return int(loky.cpu_count())


@dataclass(frozen=True)
class Workers:
    """Runs a pure step on many items. Each item gets one thread, so answers never vary by jobs."""

    jobs: int = 1

    @property
    def width(self) -> int:
        """How many items are worked on at once."""
        return self.jobs

    def map(
        self, step: Callable[[T], R], items: Iterable[T], *, light: bool = False
    ) -> Iterator[R]:
        """``step`` of each item, in order, as the answers come.

        The step, with all that it holds, goes to each worker once. A ``light`` step runs on
        threads instead: it mostly waits for the disk, or for a library that frees the GIL.
        """
        if light and self.jobs > 1:
            return _map_in_threads(step, items, self.jobs)
        count = len(items) if isinstance(items, Sized) else FEW_ITEMS * self.jobs
        if self.jobs == 1 or count < FEW_ITEMS:
            return _map_here(step, items)
        return _map_in_processes(step, items, min(self.jobs, count // 4))


def in_order(submit: Callable[[T], "Future[R]"], items: Iterable[T], window: int) -> Iterator[R]:
    """The results of submitting each item, with at most ``window`` under way."""
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) >= window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _ThreadLimit:
    """The libraries' limits are the whole process's, so the last holder to leave lifts them."""

    lock = threading.Lock()
    holders = 0
    restore = ExitStack()


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS, OpenMP and OpenCV to one thread, as they are in a worker.

    Their sums depend on how many threads share them, and no answer may depend on ``--jobs``.
    """
    with _ThreadLimit.lock:
        if not _ThreadLimit.holders:
            _ThreadLimit.restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
            limit = _libraries(len(sys.modules)).limit(limits=1)
            _ThreadLimit.restore.enter_context(limit)
        _ThreadLimit.holders += 1
    try:
        yield
    finally:
        with _ThreadLimit.lock:
            _ThreadLimit.holders -= 1
            if not _ThreadLimit.holders:
                _ThreadLimit.restore.close()


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after more was imported."""
    return ThreadpoolController()


def _map_here(step: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    for item in items:
        with one_thread():
            result = step(item)
        yield result


def _map_in_threads(step: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    with one_thread(), ThreadPoolExecutor(jobs) as pool:
        yield from in_order(lambda item: pool.submit(step, item), items, AHEAD * jobs)


def _map_in_processes(step: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    # The processes end with the map, so their memory is free for the learning between maps.
    pool = loky.ProcessPoolExecutor(
        jobs,
        initializer=_start_worker,
        initargs=(step, os.getpid()),
        env=_ONE_THREAD | _ROOM_FOR_NETWORKS,
    )
    finished = False
    try:
        yield from in_order(lambda item: pool.submit(_run, item), items, AHEAD * jobs)
        finished = True
    except loky.BrokenProcessPool as error:
        raise WhatwhereError(
            "A worker process died, most likely for want of memory. Run the same command with "
            "fewer --jobs: it resumes from the cache."
        ) from error
    finally:
        pool.shutdown(kill_workers=not finished)


_step: Callable[[Any], Any]


def _start_worker(step: Callable[[Any], Any], parent: int) -> None:
    global _step
    _step = step
    # Ctrl-C reaches the whole process group; the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _run(item: Any) -> Any:
    return _step(item)
