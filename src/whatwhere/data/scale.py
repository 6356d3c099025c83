"""Which values are black and white in pictures of more than eight bits."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

Range: TypeAlias = tuple[float, float]
Scale: TypeAlias = Mapping[str, Range]
"""Black and white by kind of sample: ``integer`` or ``float``, and after that a channel's number
where the channels are stains and no colours."""

INTEGER, FLOAT = "integer", "float"

# The bit depths of sensors, whatever the depth of the file that holds their data.
_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
# Data that fills less of its range than this, as a thermal camera's does, is stretched.
_LEAST_SPAN = 1 / 16
# A fitted range ends so much of its span, up to twice that, beyond the job's values. It ends on
# round numbers, so that a few more pictures seldom change it, and the cache stays valid.
_ROOM = 1 / 8
# So many of a class's pictures may be faulty. They widen the range by at most so many spans.
_FAULTY_SHARE, _MOST_WIDENING = 0.1, 6


def scale_from_json(stored: Mapping[str, Sequence[float]]) -> dict[str, Range]:
    """A scale as it was before it was saved."""
    scale = {kind: (float(black), float(white)) for kind, (black, white) in stored.items()}
    if not all(-math.inf < black < white < math.inf for black, white in scale.values()):
        raise ValueError("A scale's white is not above its black.")
    return scale


def white_of(high: float, kind: str) -> float:
    """The top of the least bit depth that holds a value. For floats that may be 1."""
    if high <= 1 and kind.startswith(FLOAT):
        return 1
    return next((white for white in _WHITES if high <= white), high)


def own_range(low: float, high: float, kind: str) -> Range:
    """Black and white for one picture by itself, from its lowest and highest values."""
    white = white_of(high, kind)
    narrow = high - low < _LEAST_SPAN * white and not is_ordinary((0, white), kind)
    return (low, high) if high > low and (low < 0 or narrow) else (0, white)


def is_ordinary(ends: Range, kind: str) -> bool:
    """Whether a range is that of an 8-bit picture, held in another type."""
    return tuple(ends) == (0, 1 if kind.startswith(FLOAT) else 255)


def fit_scale(pictures: Iterable[tuple[Hashable, Scale]]) -> dict[str, Range]:
    """One scale for pictures, each given by its class and by its lowest and highest values."""
    by_kind: dict[str, dict[Hashable, list[Range]]] = defaultdict(lambda: defaultdict(list))
    for label, extremes in pictures:
        for kind, ends in extremes.items():
            by_kind[kind][label].append(ends)
    return {
        kind: _job_range(*_extremes(list(classes.values())), kind)
        for kind, classes in sorted(by_kind.items())
    }


def _extremes(classes: Sequence[Sequence[Range]]) -> Range:
    """Each class counts by itself, since a rare one may be all that is warm."""
    lows, highs = ([np.array(own)[:, end] for own in classes] for end in (0, 1))
    low = min(np.quantile(own, _FAULTY_SHARE, method="nearest") for own in lows)
    high = max(np.quantile(own, 1 - _FAULTY_SHARE, method="nearest") for own in highs)
    reach = _MOST_WIDENING * (high - low) or math.inf
    values = np.concatenate(lows + highs)
    kept = values[(values >= low - reach) & (values <= high + reach)]
    return float(kept.min()), float(kept.max())


def _job_range(low: float, high: float, kind: str) -> Range:
    white = white_of(high, kind)
    if high <= low or (low >= 0 and white == 255 and kind.startswith(INTEGER)):
        return 0.0, float(white)
    if low >= 0 and high - low >= _LEAST_SPAN * (white if white == 1 else min(white, 2 * high)):
        # Values that have only just passed a bit depth would all be dark in the next.
        if white == 1 or (2 * high > white and white in _WHITES):
            return 0.0, float(white)
        return 0.0, _widened(0, high)[1]
    return _widened(low, high)


def _widened(low: float, high: float) -> Range:
    room = _ROOM * (high - low)
    step = 2.0 ** math.floor(math.log2(room))
    return math.floor((low - room) / step) * step, math.ceil((high + room) / step) * step
