"""Small operations on maps and masks."""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats

LARGEST_HOLE = 0.05
"""The share of a mask's pixels up to which a hole is filled."""


def resized(maps: Floats, height: int, width: int) -> Floats:
    """(maps, rows, columns) to (maps, height, width), bilinearly."""
    return np.stack([cv2.resize(one, (width, height)) for one in maps.astype(np.float32)])


def without_holes(inside: Bools, free: Bools, largest: float = LARGEST_HOLE) -> Bools:
    """A (height, width) mask with its small holes filled, as far as their pixels are ``free``."""
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    outside = np.pad(~inside[box], 1, constant_values=True)
    _, pieces = cv2.connectedComponents(outside.view(np.uint8), connectivity=4)
    small = np.bincount(pieces.ravel()) < largest * np.count_nonzero(inside)
    small[pieces[0, 0]] = False
    filled = inside.copy()
    if small[1:].any():
        filled[box] |= small.take(pieces[1:-1, 1:-1]) & free[box]
    return filled
