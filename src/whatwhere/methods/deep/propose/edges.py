"""How well a mask's edge shows in the pixels: whether one colour axis tells inside from outside."""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Pixels
from whatwhere.methods.deep.candidates import SIDE, Candidates

SAMPLES = 24
"""Along each side of a box with its margin."""

MARGIN, LEAST_MARGIN = 0.2, 2.0
"""As a share of the box's side, and in pixels."""


def with_edges(candidates: Candidates, pixels: Pixels) -> Candidates:
    """With two cues: Youden's index ``edge``, and the contrast-to-noise ratio ``cnr``."""
    if not len(candidates):
        return candidates.with_defaults({"edge": 0, "cnr": 0})
    colours, sides = _sampled(candidates, pixels)
    counts = sides.sum(axis=2, keepdims=True)
    shares, has_both = sides / counts.clip(1), counts.all(axis=(1, 2))
    outside, inside = (shares @ colours).swapaxes(0, 1)
    distance = np.linalg.norm(inside - outside, axis=1)[:, None] + 1e-6
    axis = ((inside - outside) / distance)[:, :, None]
    along = (colours @ axis - outside[:, None] @ axis).swapaxes(1, 2)
    beyond = (shares * (along > distance[:, None] / 2)).sum(axis=2)
    means = np.stack([0 * distance, distance], axis=1)
    spread = (shares * np.square(along - means)).sum(axis=2)
    return candidates.with_cues(
        edge=has_both * (beyond[:, 1] - beyond[:, 0]).clip(0),
        cnr=has_both * distance[:, 0] / np.sqrt(spread.mean(axis=1) + 1),
    )


def _sampled(candidates: Candidates, pixels: Pixels) -> tuple[Floats, Floats]:
    """(n, samples, 3) colours, and (n, 2, samples) 1 for those outside the mask, and in it."""
    count, size = len(candidates), np.array(pixels.shape[1::-1])[:, None]
    near, far = candidates.boxes.reshape(count, 2, 2, 1).swapaxes(0, 1) * size
    margins = np.maximum(MARGIN * (far - near), LEAST_MARGIN)
    steps = (np.arange(SAMPLES) + 0.5) / SAMPLES
    places = np.floor(near - margins + steps * (far - near + 2 * margins))
    cells = np.floor((places + 0.5 - near) / (far - near + 1e-9) * SIDE)
    (x, y), (u, v) = (
        one.clip(0, end - 1).astype(np.intp).swapaxes(0, 1)
        for one, end in ((places, size), (cells, SIDE))
    )
    in_picture, in_box = (
        own[:, 1, :, None] & own[:, 0, None]
        for own in ((places >= 0) & (places < size), (cells >= 0) & (cells < SIDE))
    )
    covers = candidates.masks[np.arange(count)[:, None, None], v[:, :, None], u[:, None]]
    inside = in_box & (covers > 127)
    sides = np.stack([in_picture & ~inside, in_picture & inside], axis=1)
    seen = pixels.reshape(-1, 3).take(y[:, :, None] * size[0, 0] + x[:, None], axis=0)
    colours = cv2.cvtColor(seen.reshape(count, -1, 3), cv2.COLOR_RGB2YCrCb)
    return colours.astype(np.float32), sides.reshape(count, 2, -1).astype(np.float32)
