"""Operations on a picture's masks whose cost follows the outline, and not the picture."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.results import Box, Mask
from whatwhere.review.window import Window
from whatwhere.segmenters.segmenter import Point

OUTLINE_PIXELS = 700_000
"""The segmenter's masks are enlarged to at most this many pixels of a window."""

DRAWN_PIXELS = 4_000_000
"""Brush strokes and the outlines on the page are exact to the pixel in a box of up to this many."""

SPECK = 0.02
"""A piece with less than this share of the largest piece's pixels is noise."""

SLIVER = 2
_SUBPIXEL_BITS = 4


def empty(window: Window) -> Mask:
    """A mask of the window's picture with nothing in it."""
    width, height = window.width, window.height
    return Mask.from_rle({"size": [height, width], "counts": [width * height]})


def without(mask: Mask, other: Mask) -> Mask:
    """The pixels of ``mask`` that are not in ``other``."""
    runs = other.runs
    inverse = [0, *runs] if runs[0] else runs[1:]
    return mask.intersection(Mask.from_rle({"size": [mask.height, mask.width], "counts": inverse}))


def area(inside: Bools) -> int:
    """The number of pixels."""
    return int(np.count_nonzero(inside))


def mean(values: Pixels, inside: Bools) -> float:
    """Of 8-bit values over a mask, or 0 for an empty one. OpenCV's masked mean is far slower."""
    return float(cv2.sumElems(values * inside.view(np.uint8))[0]) / max(area(inside), 1)


def above_zero(field: Floats, shape: tuple[int, ...]) -> Bools:
    """Where a field is positive, once it is enlarged or shrunk to (rows, columns)."""
    inside: Bools = cv2.resize(field, shape[::-1]) > 0
    return inside


def connected(inside: Bools, cell: tuple[int, int]) -> Bools:
    """The part of a mask that holds a cell, which it is taken to hold."""
    filled = np.array(inside, np.uint8, order="C")
    filled[cell] = 1
    cv2.floodFill(filled, None, cell[::-1], 2, flags=8)
    piece: Bools = filled == 2
    return piece


def seamless(piece: Bools, within: Bools, scale: float = 1) -> Bools:
    """A piece of ``within``, grown so that taking it leaves no sliver and no seam.

    It takes the thin rest beside it, where an edge blends two colours, and then one pixel beyond
    ``within``, whose border lies a little differently at the original size. ``scale`` says how
    many times the piece was enlarged, and its blended edge with it.
    """
    square = np.ones((2 * math.ceil(SLIVER * scale / 2) + 1,) * 2, np.uint8)
    stout = cv2.morphologyEx((within & ~piece).view(np.uint8), cv2.MORPH_OPEN, square)
    near = cv2.dilate(piece.view(np.uint8), square, iterations=SLIVER)
    piece = within & (near > stout)
    grown: Bools = cv2.dilate(piece.view(np.uint8), None).view(np.bool_) & (piece | ~within)
    return grown


def stroke(whole: Window, points: Sequence[Point], radius: float) -> Mask:
    """The pixels within ``radius`` of a line through the points."""
    line = np.array([*points, points[-1]])
    size = whole.size
    low = np.clip(np.floor(line.min(axis=0) - radius), 0, np.subtract(size, 1))
    high = np.clip(np.ceil(line.max(axis=0) + radius), low + 1, size)
    window = Window(Box(*map(int, (*low, *high))), *size)
    drawn = np.zeros(window.shape(DRAWN_PIXELS), np.uint8)
    scale = drawn.shape[1] / window.size[0]
    centres = np.rint(((line - low) * scale - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    thickness = max(1, math.floor(2 * radius * scale))
    cv2.polylines(drawn, [centres], False, 1, thickness, shift=_SUBPIXEL_BITS)
    return window.put(drawn.view(np.bool_))


@lru_cache(maxsize=2048)
def svg_path(mask: Mask) -> str:
    """Path data along the pixels' edges, in the picture's own pixels, to be filled even-odd."""
    if not mask.area:
        return ""
    window = Window(mask.box, mask.width, mask.height)
    inside = window.take(mask, window.shape(DRAWN_PIXELS))
    # These are the corners of the pixels, and contours run through the middle of what they get.
    corners = cv2.dilate(np.pad(inside, ((0, 1), (0, 1))).view(np.uint8), np.ones((2, 2), np.uint8))
    rings, _ = cv2.findContours(corners, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    scale = np.divide(window.size, inside.shape[::-1])
    placed = (np.rint(ring[:, 0] * scale + window.box[:2]).astype(int) for ring in rings)
    return "".join(f"M{' '.join(map(str, ring.ravel().tolist()))}Z" for ring in placed)
