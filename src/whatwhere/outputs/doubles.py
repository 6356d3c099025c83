"""Two outlines of one thing."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco

from whatwhere.arrays import Bools, Floats
from whatwhere.results import Object

ONE_THING = 0.5
"""Two masks of one class with this IoU are of one thing. It is what a right outline needs."""

ONE_SPOT = 0.7
"""The same for two classes, where a rider may well cover half of a horse."""


def mask_ious(first: Sequence[Object], second: Sequence[Object]) -> Floats:
    """(first, second) for objects of one picture."""
    if not (first and second):
        return np.zeros((len(first), len(second)))
    own, others = ([each.mask.to_rle() for each in some] for some in (first, second))
    return np.asarray(coco.iou(own, others, [0] * len(others)))


def same_class(first: Sequence[Object], second: Sequence[Object]) -> Bools:
    """(first, second)."""
    own, others = (np.array([each.label for each in some], object) for some in (first, second))
    return np.asarray(own[:, None] == others, bool)


def doubles(first: Sequence[Object], second: Sequence[Object] | None = None) -> Bools:
    """(first, second) whether two are of one thing. Alone, no object is its own double."""
    if second is None:
        return doubles(first, first) & ~np.eye(len(first), dtype=bool)
    return mask_ious(first, second) >= np.where(same_class(first, second), ONE_THING, ONE_SPOT)
