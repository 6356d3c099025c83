"""Thin defects, such as cracks, are narrower than a token.

Their mask keeps only the pixels whose colour differs from the surroundings.
"""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Pixels
from whatwhere.methods.deep.proposals import Origin

THINNEST_KEPT = 1.6
"""An outline that holds a disc of this radius, in tokens, is left as it is, but for a speck."""

SPECK_CONTRAST, SPECK_AREA = 15.0, 0.5
"""Tokens see a stark speck from afar. It has this contrast, and at most this area in tokens."""

LEAST_CONTRAST = 2.5
"""In standard deviations of the background's own noise."""

SHARE_OF_PEAK = 0.4


def trim(inside: Bools, pixels: Pixels, token: float) -> tuple[Bools, Origin]:
    """A coarse (height, width) outline cut down to what stands out, and what that made of it.

    ``token`` is in pixels. The background is the running median over a few tokens, which a thin
    thing does not move.
    """
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    margin = round(2 * token) + 1
    window = np.s_[
        max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin
    ]
    coarse = inside[window].astype(np.uint8)
    if coarse.all():
        return inside, Origin.OUTLINE
    patch = np.ascontiguousarray(pixels[window])
    background = cv2.medianBlur(patch, min(2 * round(1.5 * token) + 1, 255))
    residual = cv2.GaussianBlur(patch.astype(np.float32) - background, (0, 0), max(token / 16, 0.6))
    within = coarse.view(bool)
    # The colour in which the thing differs: the mean residual, with the strongest weighing most.
    direction = np.linalg.norm(residual[within], axis=1) ** 2 @ residual[within]
    contrast = residual @ (direction / (np.linalg.norm(direction) or 1))
    noise = 1.4826 * np.median(np.abs(contrast[~within])) + 0.5
    peak = contrast[within].max()
    area = np.count_nonzero(contrast[within] > SHARE_OF_PEAK * peak)
    is_speck = peak >= SPECK_CONTRAST * noise and area <= SPECK_AREA * token**2
    if not is_speck:
        peak = np.quantile(contrast[within], 0.99)
        depth = cv2.distanceTransform(np.pad(coarse, 1), cv2.DIST_L2, 3).max()
        if depth > THINNEST_KEPT * token or peak < 1.5 * LEAST_CONTRAST * noise:
            return inside, Origin.OUTLINE
    near = cv2.dilate(coarse, _disc(token / 3)).view(bool)
    stands_out = near & (contrast > max(LEAST_CONTRAST * noise, SHARE_OF_PEAK * peak))
    _, pieces = cv2.connectedComponents(stands_out.view(np.uint8))
    strong = np.unique(pieces[stands_out & (contrast > 0.7 * peak)])
    kept = np.isin(pieces, strong).view(np.uint8)
    trimmed = np.zeros_like(inside)
    trimmed[window] = cv2.morphologyEx(kept, cv2.MORPH_CLOSE, _disc(token / 4))
    return trimmed, Origin.SPECK if is_speck else Origin.TRIMMING


def _disc(radius: float) -> Pixels:
    side = 2 * max(round(radius), 1) + 1
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
