"""One pass over a stream for several readers, each of which is written as a loop of its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from queue import Queue
from typing import Any, TypeVar

T = TypeVar("T")

PAGE = 256


def paged(items: Iterable[T], size: int = PAGE) -> Iterator[list[T]]:
    """The items, ``size`` at a time."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def in_step(items: Iterable[T], readers: Sequence[Callable[[Iterator[T]], Any]]) -> list[Any]:
    """What each reader returns for the items, which are made once and held a few pages at a time.

    ``itertools.tee`` would hold them all, as the first reader ends before the second begins.
    Threads let the readers take turns.
    """
    queues = [Queue[list[T]](1) for _ in readers]

    def read(reader: Callable[[Iterator[T]], Any], queue: Queue[list[T]]) -> Any:
        pages = iter(queue.get, [])
        try:
            return reader(chain.from_iterable(pages))
        finally:
            # One that stops early must not hold up the others.
            for _ in pages:
                pass

    with ThreadPoolExecutor(len(readers)) as pool:
        try:
            futures = [pool.submit(read, *pair) for pair in zip(readers, queues, strict=True)]
            for page in paged(items):
                for queue in queues:
                    queue.put(page)
        finally:
            for queue in queues:
                queue.put([])
    return [future.result() for future in futures]
