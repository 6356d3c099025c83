"""Masks to one picture of class numbers."""

from collections.abc import Iterable, Mapping

import numpy as np

from whatwhere.arrays import Ints
from whatwhere.results import Object


def paint_classes(
    objects: Iterable[Object], numbers: Mapping[str, int], width: int, height: int
) -> Ints:
    """(height, width), 0 for the background. Where objects overlap, the higher score wins."""
    painted = np.zeros((height, width), np.uint16, order="F")
    for found in sorted(objects, key=lambda found: found.score):
        np.copyto(painted, numbers[found.label], where=found.mask.to_array())
    return painted
