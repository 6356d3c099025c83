"""How a job tells its caller how far it has come."""

import time
import warnings
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Only warns. The command line overrides it with bars and messages on stderr."""

    _ends: float | None = None

    def expect(self, seconds: float) -> None:
        """The whole job will take about so much longer."""
        self._ends = time.monotonic() + seconds

    def remaining(self) -> float | None:
        """The seconds left of the whole job. None with no forecast, or one that ran out."""
        left = self._ends and self._ends - time.monotonic()
        return left if left and left > 0 else None

    def track(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
        """Pass ``items`` through, counting them under the heading ``doing``."""
        return items

    def say(self, message: str) -> None:
        """Tell the user something, as plain text."""

    def warn(self, message: str) -> None:
        """Tell the user something that they must not miss, such as a skipped picture."""
        warnings.warn(message, stacklevel=2)
