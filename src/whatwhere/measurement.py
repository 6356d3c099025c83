"""The length, width and area of an outline, as an inspector would take them.

The length runs from end to end without leaving the outline: the geodesic diameter. For a straight
or round thing that is the largest distance between two of its points, the Feret diameter, and for
a bent crack it follows the bends. The width is that of the widest place: the diameter of the
largest circle that fits inside. Neither depends on how the thing is turned.
"""

import math
from bisect import bisect_left
from typing import NamedTuple, Self

import cv2
import numpy as np
import scipy

from whatwhere.arrays import Bools, Ints
from whatwhere.geometry import Mask, sample_mask

PATH_PIXELS = 256 * 256
"""A larger outline is shrunk to this before a path is sought through it, which bounds the time."""

FINEST_STEPS = 4
WIDTH_PIXELS = 4_000_000
"""The width is taken in up to so many steps a pixel, as long as that makes no more than these."""

STRIP_PIXELS = 1_000_000


class Size(NamedTuple):
    """Of one object. The area is in the square of the lengths' unit."""

    length: float
    width: float
    area: float


class Measured(float):
    """A size in five significant figures. Fixed decimals would make 0 of a small area."""

    @classmethod
    def of(cls, value: float) -> Self:
        return cls(f"{value:.5g}")


def size_of(mask: Mask, pixel: float = 1.0) -> Size:
    """With a pixel's side taken as ``pixel``."""
    if not mask.area:
        return Size(0.0, 0.0, 0.0)
    inside = _cropped(mask)
    length = _length(inside)
    return Size(length * pixel, min(_width(inside), length) * pixel, mask.area * pixel**2)


def _cropped(mask: Mask) -> Bools:
    """The pixels in its box, with an empty border. The whole picture is never drawn."""
    x0, y0, x1, y1 = mask.box
    strips = np.array_split(np.arange(x0, x1), math.ceil((x1 - x0) * (y1 - y0) / STRIP_PIXELS))
    return np.pad(np.hstack([sample_mask(mask, own, np.arange(y0, y1)) for own in strips]), 1)


def _length(inside: Bools) -> float:
    """An outline in several pieces is as long as their span, or as the longest of them."""
    edges = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    span = scipy.spatial.distance.pdist(cv2.convexHull(np.concatenate(edges))[:, 0]).max(initial=0)
    step = math.ceil(math.sqrt(inside.size / PATH_PIXELS))
    for axis in (0, 1):
        inside = np.logical_or.reduceat(inside, np.arange(0, inside.shape[axis], step), axis)
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(inside, np.uint8))
    longest = 1 + np.hypot(boxes[1:, cv2.CC_STAT_WIDTH], boxes[1:, cv2.CC_STAT_HEIGHT]).argmax()
    # Both run between the centres of pixels, and half a pixel lies beyond each end.
    return float(max(span, step * _longest_path(pieces == longest))) + 1


def _longest_path(piece: Bools) -> float:
    """From the place furthest from any one, to the place furthest from that, pulled taut."""
    from skimage.graph import MCP_Geometric

    paths, end = MCP_Geometric(np.where(piece, 1.0, -1.0)), tuple(np.argwhere(piece)[0])
    for _ in range(2):
        distances, _ = paths.find_costs([end])
        end = np.unravel_index(np.where(piece, distances, -1).argmax(), piece.shape)
    # Steps between neighbours overstate a slanted line by up to 8%, so the path cuts its corners.
    near = cv2.dilate(piece.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    path, length = np.array(paths.traceback(end)), 0.0
    while len(path) > 1:
        last = bisect_left(path, True, key=lambda point: _hidden(path[0], point, near)) - 1
        length, path = length + math.dist(path[0], path[last]), path[last:]
    return length


def _hidden(start: Ints, end: Ints, inside: Bools) -> bool:
    """Whether the straight line between two pixels leaves ``inside``."""
    line = np.linspace(start, end, np.abs(end - start).max() + 1).round().astype(int)
    return not inside[*line.T].all()


def _width(inside: Bools) -> float:
    """The edge is smoothed first, as the corners of pixels would narrow a slanted line."""
    steps = max(min(math.isqrt(WIDTH_PIXELS // inside.size), FINEST_STEPS), 1)
    fine = cv2.resize(inside.view(np.uint8) * 255, None, fx=steps, fy=steps) > 127
    depths = cv2.distanceTransform(fine.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return 2 * float(depths.max()) / steps
