"""Upright SIFT descriptors (Lowe, 2004) at many places and sizes, from a gradient pyramid.

Each level shrinks the picture by √2, so that a descriptor always spans 4 × 4 cells of 3 pixels.
The level's orientation histograms are pooled once, after which a descriptor is 16 look-ups.
"""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Ints, Pixels
from whatwhere.runtime.kernel import kernel

CELLS = 4
CELL_PIXELS = 3
ORIENTATIONS = 8
LENGTH = CELLS * CELLS * ORIENTATIONS
SMALLEST_SIZE = CELLS * CELL_PIXELS
LEVEL_RATIO = 2**0.5

BLUR = 0.85
"""With the half pixel that a picture has already, a third of a cell: Lowe's magnification."""
POOLING = np.array([1, 3, 5, 5, 3, 1], np.float32) / 18
"""Linear interpolation between cell centres, which fall on the corners of pixels."""
MARGIN = 5
"""From a descriptor's central pixel to its farthest cell."""
CLIP = 0.2
FLAT = 0.25
"""Below this norm, in grey levels a pixel, a patch holds only noise and its descriptor is 0."""

_OFFSETS = np.arange(CELLS) - (CELLS - 1) / 2
WINDOW = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / (2 * (CELLS / 2) ** 2)).astype(np.float32)


def random_levels(grey: Pixels, count: int, rng: np.random.Generator, *, even: bool = True) -> Ints:
    """Levels from 12 pixels up to the picture's shorter side.

    They are drawn evenly, or in inverse proportion to their size, so that most descriptors see
    little beyond their own segment.
    """
    levels = max(0, int(np.log(min(grey.shape) / SMALLEST_SIZE) / np.log(LEVEL_RATIO))) + 1
    if even:
        return rng.integers(levels, size=count)
    shares = LEVEL_RATIO ** -np.arange(levels)
    return rng.choice(levels, count, p=shares / shares.sum())


def sift(grey: Pixels, points: Floats, levels: Ints) -> tuple[Pixels, Ints]:
    """Describe a square of 12 · √2 ** level pixels round each point.

    ``points`` is (n, 2): row and column as shares of the picture, in [0, 1). A point moves to the
    nearest pixel of its level, and points that meet there are described once. What lies beyond
    the picture has no gradient.

    Returns:
        The distinct descriptors, (m, 128) in OpenCV's order and scale, and each point's row.
    """
    picture = grey.astype(np.float32)
    descriptors, rows, described = [], np.empty(len(points), np.intp), 0
    for level in range(int(levels.max()) + 1):
        height, width = (max(1, round(side / LEVEL_RATIO**level)) for side in grey.shape)
        shrunk = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        places = _place(points, levels, level, height, width, described, rows)
        descriptors.append(_describe(_pooled_orientations(shrunk), places))
        described += len(places)
    return np.concatenate(descriptors), rows


def _pooled_orientations(picture: Floats) -> Floats:
    """(height + 2 margins, width + 2 margins, 8)."""
    smooth = cv2.GaussianBlur(picture, (5, 5), BLUR)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    up = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1, scale=-0.5)
    binned = _bin_orientations(*cv2.cartToPolar(across, up))
    pooled: Floats = cv2.sepFilter2D(binned, -1, POOLING, POOLING, borderType=cv2.BORDER_CONSTANT)
    return pooled


@kernel
def _bin_orientations(strength: Floats, angle: Floats) -> Floats:
    height, width = strength.shape
    binned = np.zeros((height + 2 * MARGIN, width + 2 * MARGIN, ORIENTATIONS), np.float32)
    for row in range(height):
        for column in range(width):
            position = angle[row, column] * (ORIENTATIONS / (2 * np.pi))
            lower = int(position)
            share = strength[row, column] * (position - lower)
            y, x = row + MARGIN, column + MARGIN
            binned[y, x, lower % ORIENTATIONS] = strength[row, column] - share
            binned[y, x, (lower + 1) % ORIENTATIONS] = share
    return binned


@kernel
def _place(
    points: Floats, levels: Ints, level: int, height: int, width: int, first_row: int, rows: Ints
) -> Ints:
    """The distinct pixels, (m, 2), under this level's points, whose ``rows`` are filled in."""
    chosen = np.flatnonzero(levels == level)
    numbers = np.zeros(height * width, np.int32)
    for point in chosen:
        y = min(int(points[point, 0] * height), height - 1)
        x = min(int(points[point, 1] * width), width - 1)
        rows[point] = y * width + x
        numbers[y * width + x] = 1
    # In raster order, neighbouring descriptors find their cells in the cache.
    pixels = np.flatnonzero(numbers)
    numbers[pixels] = np.arange(len(pixels))
    for point in chosen:
        rows[point] = first_row + numbers[rows[point]]
    return np.stack((pixels // width, pixels % width), axis=1)


@kernel
def _describe(pooled: Floats, places: Ints) -> Pixels:
    descriptors = np.zeros((len(places), LENGTH), np.uint8)
    flat, width = pooled.ravel(), pooled.shape[1]
    window = np.repeat(WINDOW.ravel(), ORIENTATIONS)
    vector = np.empty(LENGTH, np.float32)
    for place in range(len(places)):
        for cell in range(CELLS * CELLS):
            y = places[place, 0] + 1 + cell // CELLS * CELL_PIXELS
            x = places[place, 1] + 1 + cell % CELLS * CELL_PIXELS
            start = np.uint64((y * width + x) * ORIENTATIONS)
            for orientation in range(ORIENTATIONS):
                vector[cell * ORIENTATIONS + orientation] = flat[start + np.uint64(orientation)]
        square = np.float32(0)
        for entry in range(LENGTH):
            vector[entry] *= window[entry]
            square += vector[entry] * vector[entry]
        if square < FLAT * FLAT:
            continue
        ceiling, square = np.float32(CLIP) * np.sqrt(square), np.float32(0)
        for entry in range(LENGTH):
            vector[entry] = min(vector[entry], ceiling)
            square += vector[entry] * vector[entry]
        scale = np.float32(512) / np.sqrt(square)
        for entry in range(LENGTH):
            descriptors[place, entry] = np.int32(min(vector[entry] * scale, np.float32(255)))
    return descriptors
