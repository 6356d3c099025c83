"""An order of objects in which like ones are neighbours, worked out behind the page."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from whatwhere.arrays import Floats, Ints
from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.review.recent import Recent
from whatwhere.runtime.tensors import digest

BLOCK = 1000
"""So many objects are ordered together, so that the time grows with their number and no faster."""

MOST_FOR_OPTIMAL = 400
"""The optimal leaf ordering of Bar-Joseph et al. (2001) takes cubic time."""

KEPT_BLOCKS = 1000


def seriate(signatures: Floats) -> Ints:
    """The leaves of an average-linkage tree of (objects, width) signatures of length 1.

    It begins at the more typical end, so the odd ones come last.
    """
    if len(signatures) < 3:
        return np.arange(len(signatures))
    distances = np.maximum(1 - signatures @ signatures.T, 0)
    is_few = len(signatures) <= MOST_FOR_OPTIMAL
    tree = linkage(squareform(distances, checks=False), "average", optimal_ordering=is_few)
    order: Ints = leaves_list(tree)
    first, last = np.array_split(distances.mean(axis=1)[order], 2)
    return order if first.mean() <= last.mean() else order[::-1]


class Seriation:
    """Describes pictures' objects on a thread of its own, and orders those that it has done.

    Args:
        describe: Gives the signatures of a picture's objects, by their names.

    Attributes:
        fault: Why nothing can be described, if that is so.
    """

    def __init__(self, describe: Callable[[str], Mapping[str, Floats]]) -> None:
        self.fault: str | None = None
        self._describe, self._thread = describe, ThreadPoolExecutor(1)
        self._signatures: dict[str, Floats] = {}
        self._done, self._wanted, self._busy = set[str](), list[str](), False
        self._changed, self._orders = threading.Condition(), Recent[list[str]](KEPT_BLOCKS)

    def has(self, content: str) -> bool:
        """Whether nothing is left to do for a picture."""
        return content in self._done or self.fault is not None

    def want(self, contents: Iterable[str]) -> None:
        """Describe these pictures in turn, in place of those that were wanted before."""
        with self._changed:
            self._wanted = [each for each in dict.fromkeys(contents) if not self.has(each)][::-1]
            if not self._busy:
                self._go_on()

    def wait(self, contents: Sequence[str], seconds: float) -> None:
        """Until some wanted pictures are done, or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: all(map(self.has, contents)), seconds)

    def ordered(self, names: Sequence[str]) -> list[str]:
        """In each block, those that are not described yet come last, as they were given."""
        ordered: list[str] = []
        for start in range(0, len(names), BLOCK):
            block = names[start : start + BLOCK]
            alike = self._alike([name for name in block if name in self._signatures])
            ordered += dict.fromkeys([*alike, *block])
        return ordered

    def _alike(self, names: Sequence[str]) -> list[str]:
        def compute() -> list[str]:
            signatures = np.array([self._signatures[name] for name in names], np.float32)
            return [names[at] for at in seriate(signatures)]

        return self._orders.fetch(digest(names), compute)

    def _go_on(self) -> None:
        """One picture a task, so that the server can stop between two."""
        self._busy = bool(self._wanted) and not self.fault
        if self._busy:
            self._thread.submit(self._work, self._wanted.pop())

    def _work(self, content: str) -> None:
        try:
            if not self.has(content):
                self._signatures |= self._describe(content)
        except PictureError:
            pass  # Its tiles say why.
        except WhatwhereError as error:
            self.fault = str(error)
        finally:
            with self._changed:
                self._done.add(content)
                self._changed.notify_all()
                self._go_on()
