"""Numbers as people say them."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    """As in "1 picture" and "1,200 pictures"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    """In the unit that keeps the number small."""
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(max(round(seconds), 1), "second")


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first names, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
