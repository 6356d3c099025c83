"""A picture's salient parts: Harris points and their localized histograms, at two sizes."""

import cv2
import numpy as np

from whatwhere.arrays import Arrays, Floats, Pixels
from whatwhere.methods.compositions.harris_laplace import SCALES, harris_laplace, spaced_out
from whatwhere.methods.compositions.localized_histograms import (
    COLOURS,
    LENGTH,
    STRENGTHS,
    localized_histograms,
)

AREA = 72_000
"""Pixels at the working size: those of a typical Caltech-101 picture, 300 by 240."""

MOST_PARTS = 1000
LARGEST_PATCH = 20
SPACING = 9
"""Pixels between sparse parts, at which a composition has the paper's 57 of them."""
GRID_STEP, GRID_PATCH = 4, 16
"""In pixels of the half-size picture."""

_WEIGHTS = np.ones(LENGTH, np.float32)
_WEIGHTS[STRENGTHS] = _WEIGHTS[COLOURS] = 0.3


def salient_parts(
    pixels: Pixels,
    smallest_patch: int,
    *,
    sparse: bool = False,
    grid: bool = False,
    saturation: float = 1.0,
) -> Arrays:
    """Describe a picture at the working size (level 0) and at half of it (level 1).

    Each level has at least one part: a picture without corners is described at its middle.
    A patch's side grows with its point's scale, from ``smallest_patch`` to 20 pixels.

    Args:
        sparse: Drop the points that lie near a stronger one.
        grid: Describe level 1 everywhere, and not only at its corners.
        saturation: As for ``localized_histograms``.

    Returns:
        ``size``: width and height at the working size. And for every part, ``levels``;
        ``positions`` as x, y at the working size; ``extents``, from 0 for the smallest scale of
        its level to 1 for the largest; and ``roots``, 255 times the root of its 40 numbers.
    """
    height, width = pixels.shape[:2]
    factor = (AREA / (width * height)) ** 0.5
    size = np.clip(np.rint([width * factor, height * factor]), 2, AREA // 2).astype(np.int32)
    blend = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    full = cv2.resize(pixels, size.tolist(), interpolation=blend).astype(np.float32) / 255
    half = cv2.resize(full, (size // 2).tolist(), interpolation=cv2.INTER_AREA)
    spacing = SPACING if sparse else 0
    coarse = _grid(half) if grid else _corners(half, smallest_patch, spacing / 2)
    levels = [
        _describe(full, 0, saturation, *_corners(full, smallest_patch, spacing)),
        _describe(half, 1, saturation, *coarse),
    ]
    return {"size": size} | {name: np.concatenate([p[name] for p in levels]) for name in levels[0]}


def descriptors(parts: Arrays, level: int, *, plain: bool = False) -> Floats:
    """(parts of a level, 40) e_i: the ``plain`` histograms, or their roots, each kind weighted.

    Euclidean distance between roots is Hellinger's.
    """
    roots = parts["roots"][parts["levels"] == level]
    weighted: Floats = roots * (_WEIGHTS / 255)
    return weighted * roots / 255 if plain else weighted


def _corners(rgb: Floats, smallest_patch: int, spacing: float) -> tuple[Floats, Floats, Floats]:
    """Positions, extents, and the sides of their patches."""
    positions, scales = harris_laplace(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), MOST_PARTS)
    kept = spaced_out(positions, float(spacing))
    positions, scales = positions[kept], scales[kept]
    if not len(positions):
        positions, scales = np.array([rgb.shape[1::-1]]) // 2, SCALES[-1:]
    extents = np.interp(scales, SCALES[[0, -1]], [0, 1])
    return positions, extents, np.interp(extents, [0, 1], [smallest_patch, LARGEST_PATCH])


def _grid(rgb: Floats) -> tuple[Floats, Floats, Floats]:
    axes = (np.arange((side - 1) % GRID_STEP // 2, side, GRID_STEP) for side in rgb.shape[1::-1])
    positions = np.stack(np.meshgrid(*axes), axis=-1, dtype=np.float32).reshape(-1, 2)
    return positions, np.zeros(len(positions)), np.full(len(positions), float(GRID_PATCH))


def _describe(
    rgb: Floats, level: int, saturation: float, positions: Floats, extents: Floats, sides: Floats
) -> Arrays:
    histograms = localized_histograms(rgb, positions, sides, saturation)
    return {
        "levels": np.full(len(positions), level, np.uint8),
        "positions": (positions * 2**level).astype(np.uint16),
        "extents": extents.astype(np.float16),
        "roots": np.rint(255 * np.sqrt(np.maximum(histograms, 0))).astype(np.uint8),
    }
