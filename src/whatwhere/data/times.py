"""A table's dates and times, as spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from dateutil import parser

_YEAR_FIRST = re.compile(r"^(\d{4})[:/.](\d\d)[:/.](\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d")
# Excel's days, with enough decimals to hold the seconds.
_SERIAL, _FIRST_DAY = re.compile(r"\d{5}[.,]\d{5,}"), datetime(1899, 12, 30)
_MONTHS = 12


def read_time(text: str, day_first: bool | None = None) -> datetime | None:
    """None without the seconds, which a spreadsheet may drop, or if the date has two readings."""
    if _SERIAL.fullmatch(text):
        return _FIRST_DAY + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    text = _YEAR_FIRST.sub(r"\1-\2-\3", text)
    if text.count(":") < 2 or not re.search(r"\d{4}|\d[-/.]\w+[-/.]\d", text):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if _YEAR_LAST.match(text) and day_first is None and (day_first := day_is_first([text])) is None:
        return None
    with suppress(ValueError, OverflowError):
        return parser.parse(text, dayfirst=bool(day_first and _YEAR_LAST.match(text)))
    return None


def day_is_first(texts: Iterable[str]) -> bool | None:
    """Whether dates such as 04/05/2025 begin with the day, if any of them shows it."""
    for match in filter(None, map(_YEAR_LAST.match, texts)):
        if match[2] == "." or int(match[1]) > _MONTHS:
            return True
        if int(match[3]) > _MONTHS:
            return False
    return None
