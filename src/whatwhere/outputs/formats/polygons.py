"""A mask as one polygon that holds exactly its pixels' centres, holes and pieces included."""

import numpy as np
import scipy
from skimage.measure import find_contours

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.results import Mask

INSET = 0.05
"""Pixels. Ultralytics rounds corners down and fills the outline too, so a corner right on a
pixel's far edge would add a row or column."""


def to_polygon(mask: Mask) -> Floats:
    """(corners, 2) as x, y, where a pixel's centre is at its index plus ½.

    The outline passes just inside the middles of the pixels' outer edges. Holes and further pieces
    hang from it by bridges that are walked there and back, and so enclose nothing.
    """
    x0, y0, x1, y1 = mask.box
    padded = np.pad(mask.to_array()[y0:y1, x0:x1], 1)
    rows, columns = _telling(padded), _telling(padded.T)
    rings = []
    for ring in find_contours(padded[np.ix_(rows, columns)], 0.5 + INSET, "high"):
        y = np.interp(ring[:-1, 0], np.arange(len(rows)), rows)
        x = np.interp(ring[:-1, 1], np.arange(len(columns)), columns)
        rings.append(_corners(np.column_stack([x, y])))
    polygon, *others = sorted(rings, key=len, reverse=True)
    for ring in others:
        distances, nearest = scipy.spatial.KDTree(polygon).query(ring)
        start = distances.argmin()
        at = nearest[start]
        detour = ring[start:], ring[: start + 1]
        polygon = np.concatenate([polygon[: at + 1], *detour, polygon[at:]])
    placed: Floats = polygon + np.array([x0 - 0.5, y0 - 0.5])
    return placed


def _telling(inside: Bools) -> Ints:
    """The rows that differ from a neighbour. Between them the outline runs straight.

    A mask that was scaled up to a large picture has few, so it is traced at a small size.
    """
    changes = np.flatnonzero((inside[1:] != inside[:-1]).any(axis=1))
    return np.union1d(changes, changes + 1)


def _corners(ring: Floats) -> Floats:
    """A closed ring without the points that lie on a straight line."""
    (dx, dy), (ex, ey) = (ring - np.roll(ring, 1, 0)).T, (np.roll(ring, -1, 0) - ring).T
    corners: Floats = ring[np.abs(dx * ey - dy * ex) > 1e-6]
    return corners
