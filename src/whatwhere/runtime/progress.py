"""How a job tells its caller how far it has come."""

import warnings
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Only warns. The command line overrides it with bars and messages on stderr."""

    def track(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
        """Pass ``items`` through, counting them under the heading ``doing``."""
        return items

    def say(self, message: str) -> None:
        """Tell the user something, as plain text."""

    def warn(self, message: str) -> None:
        """Tell the user something that they must not miss, such as a skipped picture."""
        warnings.warn(message, stacklevel=2)
