"""A small cache in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """The values that were last used, by key. Threads may share it."""

    def __init__(self, most: int) -> None:
        self._most, self._lock, self._values = most, threading.Lock(), OrderedDict[str, T]()

    def get(self, key: str) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def keep(self, key: str, value: T) -> T:
        """The value that the key has by now, which is this one unless a thread was quicker."""
        with self._lock:
            kept = self._values.setdefault(key, value)
            if len(self._values) > self._most:
                self._values.popitem(last=False)
            return kept

    def fetch(self, key: str, compute: Callable[[], T]) -> T:
        """The value, which is computed and kept if there is none."""
        value = self.get(key)
        return self.keep(key, compute()) if value is None else value
