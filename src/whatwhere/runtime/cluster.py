"""The parallel map on a Dask cluster."""

import asyncio
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.runtime.atomic import PARTIAL, check_writable, unwritable
from whatwhere.runtime.parallel import AHEAD, Workers, in_order
from whatwhere.version import __version__

try:
    import cloudpickle
    import distributed
except ImportError:
    raise WhatwhereError("--cluster needs an extra: pip install 'whatwhere[cluster]'") from None

T = TypeVar("T")
R = TypeVar("R")

SCHEDULER_WAIT = 5
"""Seconds that a scheduler has to answer."""

WORKER_WAIT = 30
"""Seconds for the first worker to join."""

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\w:.]+\]):(?P<port>\d{1,5})")


@dataclass(frozen=True)
class ClusterWorkers(Workers):
    """Maps on a cluster. ``jobs`` still counts the cores here, where learning happens."""

    client: Any = None

    @property
    def width(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def map(
        self, step: Callable[[T], R], items: Iterable[T], *, light: bool = False
    ) -> Iterator[R]:
        # As the result of a task, the step travels to each worker once and, unlike scattered
        # data, is made again if the workers that hold it die.
        shared = self.client.submit(cloudpickle.loads, cloudpickle.dumps(step), pure=False)
        try:
            yield from in_order(
                lambda item: self.client.submit(_run, shared, _Parcel(item), pure=False),
                items,
                AHEAD * self.width,
            )
        except distributed.KilledWorker as error:
            raise WhatwhereError(
                "Several workers died on the same picture, most likely for want of memory. "
                "Give them more and run the same command: it resumes from the cache."
            ) from error
        except distributed.CancelledError as error:
            raise WhatwhereError(
                "The scheduler was lost. Start it again and run the same command: "
                "it resumes from the cache."
            ) from error


class _Parcel:
    """Keeps Dask from searching an item's tuples and strings for tasks and keys."""

    def __init__(self, item: Any) -> None:
        self.item = item


@contextmanager
def connect(address: str, jobs: int, shared: Path | None) -> Iterator[ClusterWorkers]:
    """Join the cluster at ``address``, whose workers must all see any folder ``shared``."""
    if not (match := _ADDRESS.fullmatch(address)) or int(match["port"]) >= 2**16:
        raise UsageError(f"--cluster {address}: give an address like tcp://HOST:8786.")
    try:
        # In a thread, since a notebook's own is already running an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _greet(address)).result()
        client = distributed.Client(address, timeout=SCHEDULER_WAIT, set_as_default=False)
    except OSError as error:
        raise WhatwhereError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
            "and give --cluster the address that it prints."
        ) from error
    try:
        _check_workers(client, address)
        if shared is not None:
            _check_shared(client, shared)
        yield ClusterWorkers(jobs, client)
    finally:
        client.close()


async def _greet(address: str) -> None:
    """A client would wait for ever on a port that accepts and is silent, like a dashboard's."""
    security = distributed.Security().get_connection_args("client")
    async with asyncio.timeout(SCHEDULER_WAIT):
        await (await distributed.comm.connect(address, **security)).close()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT)
    except TimeoutError as error:
        raise WhatwhereError(
            f"The cluster has no workers. Start some with `dask worker {address}`."
        ) from error
    for worker, version in client.run(_version, on_error="return").items():
        if version != __version__ and not isinstance(version, OSError):
            raise WhatwhereError(
                f"The worker {worker} does not run whatwhere {__version__}. "
                "Install the same version on every machine."
            )


def _check_shared(client: Any, shared: Path) -> None:
    check_writable(shared)
    try:
        shared.mkdir(parents=True, exist_ok=True)
        probe = tempfile.NamedTemporaryFile(dir=shared, prefix=PARTIAL)  # noqa: SIM115
    except OSError as error:
        raise unwritable(shared, error) from error
    with probe:
        seen = client.run(Path.exists, shared / Path(probe.name).name, on_error="ignore")
    if blind := [worker for worker, found in seen.items() if not found]:
        raise WhatwhereError(
            f"The worker {blind[0]} cannot see the cache {shared}. Give --cache a folder that "
            "every machine has at the same path, as they must have the pictures."
        )


def _version() -> str:
    return __version__


def _run(step: Callable[[Any], R], parcel: _Parcel) -> R:
    _hold_to_one_thread()
    return step(parcel.item)


@cache
def _hold_to_one_thread() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)
