"""Whether a frame is bad as a whole: dark, flat, blurred, or of something else.

The backbone was trained to overlook light and focus, and the anomaly score looks at a few tokens.
"""

from collections.abc import Iterable

import numpy as np

from whatwhere.arrays import Floats, Pixels

MARGINS = np.log([0.6, 0.6, 0.6, 0.5], dtype=np.float32)
"""A frame is bad if it has under these shares of the least that any negative picture has."""

BAD_FRAME = 100.0
"""Added to such a frame's anomaly score, which puts it past every other."""


def frame_checks(pixels: Pixels, distances: Floats) -> Floats:
    """(4,) logs: of brightness, contrast, sharpness, and nearness to the normal model.

    Args:
        distances: As in ``AnomalyMap``.
    """
    green = pixels[..., 1].astype(np.float32)
    steps = np.abs(np.diff(green, axis=0)).mean() + np.abs(np.diff(green, axis=1)).mean()
    contrast = green.std() + 1
    light = np.log([green.mean() + 1, contrast, (steps + 0.1) / contrast])
    return np.array([*light, -np.log(distances + 1e-3).mean()], np.float32)


def limits_of(negatives: Iterable[Floats]) -> Floats:
    """(4,) from the checks of good pictures, each while it was held out."""
    return np.asarray(np.min(list(negatives), axis=0) + MARGINS)
