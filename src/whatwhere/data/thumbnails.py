"""Tiny grey pictures, and how far two of them are from showing the very same thing.

A warp is a (2, 3) affine map from the pixels of one thumbnail to those of another.
"""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Pixels

Thumbnail: TypeAlias = NDArray[np.uint8]
Warp: TypeAlias = NDArray[np.float64]
_Grey: TypeAlias = NDArray[Any]

SIDE = 48
CENTRE = (SIDE - 1) / 2

WINDOW = 7
"""The side, in a thumbnail's pixels, of the windows in which two are compared."""

FAINT, NOISE = 0.1, 1.5
"""Detail counts for little below this share of a thumbnail's contrast, or these grey levels."""

_BLUR = 0.75
"""In a thumbnail's pixels. With less, a shift by part of a pixel changes it (aliasing)."""

_STEPS, _SETTLED = 10, 0.03
"""Aligning ends after so many steps, or with one that moves no pixel further than this."""

_REACH = SIDE / 4
"""An alignment that takes a corner further than this from the guess has found something else."""

_Y, _X = np.indices((SIDE, SIDE), np.float32) - np.float32(CENTRE)
# A tilted copy has blank corners, and so only its disc is compared.
_DISC = (np.hypot(_X, _Y) < CENTRE - 2).astype(np.float32)
_SQUARE = np.pad(np.ones((SIDE - 4, SIDE - 4), np.float32), 2)
_TILT = 0.01


def thumbnail(pixels: Pixels) -> Thumbnail:
    """(SIDE, SIDE) grey levels, whatever the picture's shape."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    fine = cv2.resize(grey, (3 * SIDE, 3 * SIDE), interpolation=cv2.INTER_AREA)
    return np.array(cv2.GaussianBlur(fine, (0, 0), 3 * _BLUR)[1::3, 1::3], np.uint8)


def mismatch(first: Thumbnail, second: Thumbnail, guess: Warp) -> float:
    """From 0 for copies to 1: the share of detail that they do not share, where they differ most.

    After aligning them, each window of one is fitted to the other with its own gain and offset,
    which forgives a change of colour. An animal that only one of them shows is not forgiven.
    """
    a, b = first.astype(np.float32), second.astype(np.float32)
    if (warp := _aligned(_detail(a), _detail(b), guess)) is None:
        return 1.0
    b, shared = warped(b, warp), _shared(warp)
    if 2 * shared.sum() < _DISC.sum():
        return 1.0
    a, b = (grey - grey[shared > 0].mean() for grey in (a, b))
    contrasts = [float(grey[shared > 0].std()) + 1e-3 for grey in (a, b)]
    a, b = a / contrasts[0], b / contrasts[1]
    sums = cv2.blur(
        np.dstack([np.ones_like(a), a, b, a * a, b * b, a * b]) * shared[..., None],
        (WINDOW, WINDOW),
        borderType=cv2.BORDER_CONSTANT,
    )
    sums = sums[sums[..., 0] > 0.5]
    mean_a, mean_b, aa, bb, ab = sums[:, 1:].T / sums[:, 0]
    weaker, stronger = np.sort([aa - mean_a**2, bb - mean_b**2], axis=0)
    unexplained = stronger - (ab - mean_a * mean_b) ** 2 / (weaker + 1e-4)
    floor = max(FAINT, NOISE / min(contrasts)) ** 2
    # Blank thumbnails differ nowhere, yet share nothing.
    overall = (unexplained.sum() + 1e-3) / (stronger.sum() + 1e-3)
    return float(max(np.max(unexplained / (stronger + floor)), overall))


def peak_difference(first: Thumbnail, second: Thumbnail, warp: Warp) -> float:
    """A quick stand-in for ``mismatch``, for a warp that is right already."""
    shared = _shared(warp) > 0
    if not shared.any():
        return np.inf
    a, b = first[shared].astype(np.float32), warped(second, warp)[shared].astype(np.float32)
    a, b = a - a.mean(), b - b.mean()
    return float(np.abs(a - b * (a @ b) / (b @ b + 1)).max())


def _shared(warp: Warp) -> _Grey:
    """1 where both thumbnails show the picture, and else 0."""
    own = _DISC if np.sort(np.abs(warp[:, :2]), axis=None)[1] > _TILT else _SQUARE
    return np.asarray(own * warped(own, warp, cv2.INTER_NEAREST))


def _aligned(a: _Grey, b: _Grey, guess: Warp) -> Warp | None:
    """The warp under which ``b`` is a multiple of ``a``, by inverse compositional Lucas-Kanade."""
    dy, dx = np.gradient(a)
    jacobian = np.stack([dx * _X, dx * _Y, dx, dy * _X, dy * _Y, dy, a]).reshape(7, -1)
    warp = np.vstack([guess, [0, 0, 1]])
    for _ in range(_STEPS):
        weighted = jacobian * (_DISC * warped(_DISC, warp, cv2.INTER_LINEAR)).ravel()
        target = warped(b, warp).ravel()
        *motion, gain = np.linalg.solve(weighted @ jacobian.T + 1e-3 * np.eye(7), weighted @ target)
        if gain <= 0:
            return None
        step = np.reshape([*motion, 0, 0, 0], (3, 3)) / gain
        furthest = np.abs(step * (CENTRE, CENTRE, 1)).max()
        step[:, 2] -= step[:, :2] @ (CENTRE, CENTRE)
        warp = warp @ np.linalg.pinv(np.eye(3) + step)
        if furthest < _SETTLED:
            break
    corners = (SIDE - 1) * np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    strayed = np.abs((warp[:2] - guess) @ np.vstack([corners, np.ones(4)])).max()
    return warp[:2] if strayed < _REACH else None


def _detail(grey: _Grey) -> _Grey:
    """Without uneven light, and with strong edges toned down, since both would mislead aligning."""
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 3)
    power = detail * detail
    return np.asarray(detail / np.sqrt(cv2.GaussianBlur(power, (0, 0), 3) + np.median(power) + 0.1))


def warped(grey: _Grey, warp: Warp, interpolation: int = cv2.INTER_CUBIC) -> _Grey:
    """What the warp leads to from each pixel. Beyond the edge, the edge goes on."""
    flags, size = interpolation | cv2.WARP_INVERSE_MAP, (SIDE, SIDE)
    moved = cv2.warpAffine(grey, warp[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(moved)
