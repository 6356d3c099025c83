"""Small operations on maps and masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Ints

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


def without_specks(inside: Bools, share: float) -> Bools:
    """A mask without the pieces that have less than a share of its largest piece's pixels."""
    count, pieces = cv2.connectedComponents(inside.view(np.uint8))
    if count <= 2:
        return inside
    own, kept = pieces[inside], np.zeros_like(inside)
    areas = np.bincount(own)
    kept[inside] = (areas >= share * areas.max()).take(own)
    return kept


def depth_of(inside: Bools) -> Floats:
    """Each pixel's distance from the outside of a mask, or from the array's edge."""
    padded = cv2.copyMakeBorder(inside.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    distances: Floats = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
    return distances


def shared_pixels(masks: Sequence[Bools]) -> Ints:
    """(masks, masks): how many each two of one shape have in common."""
    bits = np.stack([np.packbits(one) for one in masks])
    words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64)
    return np.array([np.bitwise_count(words & row).sum(1, np.uint32) for row in words])
