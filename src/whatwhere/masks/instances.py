"""One class's pixels, parted into objects, each with a score for how far to trust it."""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats

SMALLEST_SHARE = 0.03
"""A piece with less than this share of the largest one's evidence is a speck."""


def instances(
    inside: Bools, probability: Floats, tokens: Floats | None
) -> list[tuple[float, Bools]]:
    """From (height, width) pixels, the (rows, columns) probability and its (tokens, width)."""
    count, pieces = cv2.connectedComponents(inside.view(np.uint8))
    if count == 1:
        return []
    fine = cv2.resize(probability, inside.shape[::-1])[inside]
    masses, areas = np.bincount(pieces[inside], fine), np.bincount(pieces[inside])
    kept = np.flatnonzero(masses > SMALLEST_SHARE * masses.max())
    return [(float(masses[k] ** 2 / masses.max() / areas[k]), pieces == k) for k in kept]
