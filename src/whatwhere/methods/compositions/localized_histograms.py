"""Localized histograms (Ommer and Buhmann, section 2.1): 40 numbers for a small patch."""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.runtime.kernel import kernel

ORIENTATIONS = slice(0, 16)
STRENGTHS = slice(16, 32)
COLOURS = slice(32, 40)
LENGTH = 40

SMOOTHING = 0.7
"""Pixels of blur before the gradient, which quiets JPEG's blocks."""

WEAKEST_EDGE = 0.006
"""The centre of the first strength bin, as a share of white per pixel."""

STRENGTH_RATIO = 3.0
"""From the centre of one strength bin to that of the next."""


def localized_histograms(
    rgb: Floats, positions: Floats, sides: Floats, saturation: float = 1.0
) -> Floats:
    """Describe square patches. What lies outside the picture is not counted.

    Each quarter of a patch has four bins of edge orientation, in which a pixel counts by its
    gradient, and four of edge strength. The whole patch has eight of colour, one for each corner
    of the RGB cube. A pixel is shared linearly between neighbouring bins.

    Args:
        rgb: (height, width, 3) float32 in [0, 1].
        positions: (parts, 2) centres as x, y, inside the picture.
        sides: (parts,) in pixels.
        saturation: Multiplies a colour's distance from grey. Most colours in photographs are so
            near to grey that the cube's corners otherwise tell little but brightness.

    Returns:
        (parts, 40). ``ORIENTATIONS``, ``STRENGTHS`` and ``COLOURS`` each sum to 1, except that a
        flat patch has no orientation. The first two run by quarter, in reading order.
    """
    grey = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (0, 0), SMOOTHING)
    dx = cv2.Sobel(grey, -1, 1, 0, ksize=1, scale=0.5)
    dy = cv2.Sobel(grey, -1, 0, 1, ksize=1, scale=0.5)
    gradient = np.sqrt(dx * dx + dy * dy)
    orientation = (np.arctan2(dy, dx) + np.float32(np.pi)) * np.float32(4 / np.pi)
    strength = np.log(np.maximum(gradient / WEAKEST_EDGE, 1)) / np.float32(np.log(STRENGTH_RATIO))
    centres, halves = np.rint(positions).astype(np.intp), np.rint(sides / 2).astype(np.intp)
    vivid = cv2.transform(rgb, saturation * np.eye(3) + (1 - saturation) / 3).clip(0, 1)
    counts = _count(vivid, gradient, orientation, np.minimum(strength, 3), centres, halves)
    for block in ORIENTATIONS, STRENGTHS, COLOURS:
        counts[:, block] /= np.maximum(counts[:, block].sum(axis=1, keepdims=True), 1e-6)
    return counts


def edge_directions(histograms: Floats) -> Floats:
    """(parts,) the mean direction along each patch's edges, in radians from the x axis."""
    bins = histograms[:, ORIENTATIONS].reshape(-1, 4, 4).sum(axis=1)
    across: Floats = np.arctan2(bins[:, 1] - bins[:, 3], bins[:, 0] - bins[:, 2]) / 2
    return across + np.pi / 2


@kernel
def _count(
    rgb: Floats,
    gradient: Floats,
    orientation: Floats,
    strength: Floats,
    centres: Ints,
    halves: Ints,
) -> Floats:
    """``orientation`` and ``strength`` are in units of bins."""
    height, width = gradient.shape
    one = np.float32(1)
    counts = np.zeros((len(centres), LENGTH), np.float32)
    for part in range(len(centres)):
        cx, cy, half, bins = centres[part, 0], centres[part, 1], halves[part], counts[part]
        for y in range(max(cy - half, 0), min(cy + half, height)):
            for x in range(max(cx - half, 0), min(cx + half, width)):
                quarter = 8 * (y >= cy) + 4 * (x >= cx)
                low = int(orientation[y, x])
                share = orientation[y, x] - np.float32(low)
                bins[quarter + (low & 3)] += (one - share) * gradient[y, x]
                bins[quarter + ((low + 1) & 3)] += share * gradient[y, x]
                low = min(int(strength[y, x]), 2)
                share = strength[y, x] - np.float32(low)
                bins[16 + quarter + low] += one - share
                bins[17 + quarter + low] += share
                red, green, blue = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
                for corner in range(8):
                    bins[32 + corner] += (
                        (red if corner & 4 else one - red)
                        * (green if corner & 2 else one - green)
                        * (blue if corner & 1 else one - blue)
                    )
    return counts
