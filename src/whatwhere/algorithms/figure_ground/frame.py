"""The plain frame round a picture: padding, letterbox bars or a scan's black border."""

import numpy as np

from whatwhere.arrays import Pixels
from whatwhere.geometry import Box

TOLERANCE = 12
"""Grey levels by which a frame's pixels may differ."""
PLAIN_SHARE = 0.95
BLEED = 3
"""Pixels over which compression and scaling smear a frame's inner edge."""
EDGE_STEP, EDGE_SHARE = 8, 0.7


def inside_frame(grey: Pixels) -> Box:
    """What the frame leaves of the picture; all of it where there is none.

    A plain margin is a frame only if it ends in a straight edge. So a clear sky, or the white
    round a cut-out object, stays part of the picture.
    """
    height, width = grey.shape
    if min(height, width) < 8 * BLEED:
        return Box(0, 0, width, height)
    # From the left, top, right and bottom: lines that run inwards, less the outer line's tone.
    views = (grey.T, grey, grey.T[::-1], grey[::-1])
    sides = [np.abs(view[: len(view) // 3 + BLEED] - np.median(view[0])) for view in views]
    margins = [int(np.argmin((s[:-BLEED] <= TOLERANCE).mean(axis=1) > PLAIN_SHARE)) for s in sides]
    depths = []
    for number, (side, margin) in enumerate(zip(sides, margins, strict=True)):
        before, after = margins[1 - number % 2 :: 2]
        line = side[margin + BLEED, before : side.shape[1] - after]
        depths.append(margin + BLEED if margin and (line > EDGE_STEP).mean() > EDGE_SHARE else 0)
    return Box(depths[0], depths[1], width - depths[2], height - depths[3])
