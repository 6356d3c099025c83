"""How a job tells its caller how far it has come."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Says nothing. The command line overrides it with bars and messages on stderr."""

    def track(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
        """Pass ``items`` through, counting them under the heading ``doing``."""
        return items

    def say(self, message: str) -> None:
        """Tell the user something, as plain text."""
