"""The most anomalous region. Where it is thin, as round a crack, only what stands out is kept."""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Pixels

THINNEST_KEPT = 1.6
"""A region that holds a disc of this radius, in tokens, is left as it is."""

LEAST_CONTRAST, STARK, SHARE_OF_PEAK = 2.5, 15.0, 0.4
"""The first two are in deviations of the background's own noise."""


def anomalous_region(excess: Floats, pixels: Pixels) -> Bools:
    """The piece round the peak of a (rows, columns) map that has at least half of its height."""
    fine = cv2.resize(excess, pixels.shape[1::-1])
    _, pieces = cv2.connectedComponents((fine >= fine.max() / 2).view(np.uint8))
    return trim(pieces == pieces.flat[fine.argmax()], pixels, pixels.shape[1] / excess.shape[1])


def trim(inside: Bools, pixels: Pixels, token: float) -> Bools:
    """``token`` is in pixels. The background is a running median, which a thin thing leaves be."""
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    pad = round(2 * token) + 1
    window = np.s_[max(y - pad, 0) : y + height + pad, max(x - pad, 0) : x + width + pad]
    within, patch = np.ascontiguousarray(inside[window]), np.ascontiguousarray(pixels[window])
    depth = cv2.distanceTransform(np.pad(within.view(np.uint8), 1), cv2.DIST_L2, 3).max()
    if within.all() or depth > 2 * THINNEST_KEPT * token:
        return inside
    background = cv2.medianBlur(patch, min(2 * round(1.5 * token) + 1, 255))
    residual = cv2.GaussianBlur(patch.astype(np.float32) - background, (0, 0), max(token / 16, 0.6))
    # The colour in which the thing differs: the mean residual, with the strongest weighing most.
    direction = np.linalg.norm(residual[within], axis=1) ** 2 @ residual[within]
    contrast = residual @ (direction / (np.linalg.norm(direction) or 1))
    noise, peak = 1.4826 * np.median(np.abs(contrast[~within])) + 0.5, contrast[within].max()
    if peak < noise * (STARK if depth > THINNEST_KEPT * token else 2 * LEAST_CONTRAST):
        return inside
    stands_out = contrast > max(LEAST_CONTRAST * noise, SHARE_OF_PEAK * peak)
    _, pieces = cv2.connectedComponents(stands_out.view(np.uint8))
    trimmed = np.zeros_like(inside)
    trimmed[window] = np.isin(pieces, np.unique(pieces[within & (contrast > 0.7 * peak)]))
    return trimmed
