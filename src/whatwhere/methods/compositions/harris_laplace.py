"""Scale-invariant Harris points (Mikolajczyk and Schmid, IJCV 2004)."""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.runtime.kernel import kernel

SCALES = 2.0 ** (np.arange(5) / 2.5)
"""Integration scales in pixels, 1 to 3."""

DERIVATION = 0.7
"""The derivation scale over the integration scale, as in the detector's paper."""

EDGE_PENALTY = 0.04
"""Harris's α in det − α·trace²."""

MIN_CORNERNESS = 1e-11
"""About a right angle with a contrast of three grey levels in 255. Below it lies rounding noise."""


def harris_laplace(grey: Floats, most: int) -> tuple[Floats, Floats]:
    """The strongest corners of a picture, each at its characteristic scale.

    A point is a spatial maximum of the scale-adapted Harris measure, at a scale where the
    normalised Laplacian is no weaker than at the neighbouring scales.

    Args:
        grey: (height, width) float32 in [0, 1].
        most: How many points to keep at most.

    Returns:
        Positions (points, 2) as x, y, and scales (points,) from ``SCALES``, strongest first.
    """
    laplacians = np.stack([_laplacian(grey, scale) for scale in SCALES])
    found = []
    for level, scale in enumerate(SCALES):
        cornerness = _cornerness(grey, scale)
        peaks = (cornerness >= cv2.dilate(cornerness, None)) & (cornerness > MIN_CORNERNESS)
        y, x = np.divmod(np.flatnonzero(peaks), grey.shape[1])
        nearby = laplacians[max(level - 1, 0) : level + 2, y, x]
        characteristic = laplacians[level, y, x] >= nearby.max(axis=0)
        points = np.column_stack([x, y, np.full(len(x), scale), cornerness[y, x]])
        found.append(points[characteristic])
    points = np.concatenate(found, dtype=np.float32)
    points = points[np.argsort(-points[:, 3], kind="stable")[:most]]
    return points[:, :2], points[:, 2]


@kernel
def spaced_out(positions: Floats, gap: float) -> Ints:
    """The indices of the points that lie at least ``gap`` from every earlier one that is kept."""
    kept = np.ones(len(positions), np.bool_)
    for point in range(len(positions)):
        if kept[point]:
            x, y = positions[point]
            for later in range(point + 1, len(positions)):
                dx, dy = positions[later, 0] - x, positions[later, 1] - y
                kept[later] &= dx * dx + dy * dy >= gap * gap
    return np.flatnonzero(kept)


def _blur(plane: Floats, scale: float) -> Floats:
    size = 2 * int(3 * scale) + 1
    blurred: Floats = cv2.GaussianBlur(plane, (size, size), scale)
    return blurred


def _laplacian(grey: Floats, scale: float) -> Floats:
    """σ²·|Lxx + Lyy|."""
    strength: Floats = np.abs(cv2.Laplacian(_blur(grey, scale), -1, scale=scale**2))
    return strength


def _cornerness(grey: Floats, scale: float) -> Floats:
    """Harris's measure of the second moment matrix of scale-normalised derivatives."""
    smooth = _blur(grey, DERIVATION * scale)
    dx = cv2.Sobel(smooth, -1, 1, 0, ksize=1, scale=DERIVATION * scale / 2)
    dy = cv2.Sobel(smooth, -1, 0, 1, ksize=1, scale=DERIVATION * scale / 2)
    xx, xy, yy = _blur(dx * dx, scale), _blur(dx * dy, scale), _blur(dy * dy, scale)
    return xx * yy - xy * xy - EDGE_PENALTY * (xx + yy) ** 2
