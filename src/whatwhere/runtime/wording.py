"""Numbers as people say them."""

import re
from collections.abc import Sequence

from whatwhere.errors import UsageError

_BYTES = {"T": 10**12, "G": 10**9, "M": 10**6, "K": 10**3, "": 1}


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


def size(count: int) -> str:
    """Bytes, in decimal units."""
    prefix = next((prefix for prefix, unit in _BYTES.items() if count >= unit), "")
    return f"{count / _BYTES[prefix]:.1f}".removesuffix(".0") + f" {prefix}B"


def parse_size(text: str) -> int:
    """The bytes in "500MB" or "1.5 G". A bare number other than 0 has no clear meaning."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([TGMK]?)(B?)", text.strip().upper())
    if not match or (float(match[1]) and not match[2] + match[3]):
        raise UsageError(f"{text} is not a size. Write it like 500MB or 20GB.")
    return round(float(match[1]) * _BYTES[match[2]])
