"""How well a mask's edge shows in the pixels: whether one colour axis tells inside from outside."""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Ints, Pixels
from whatwhere.methods.deep.candidates import SIDE, Candidates
from whatwhere.runtime.kernel import kernel

SAMPLES = 24
"""Along each side of a box with its margin."""

MARGIN, LEAST_MARGIN = 0.2, 2.0
"""As a share of the box's side, and in pixels."""


def with_edges(candidates: Candidates, pixels: Pixels) -> Candidates:
    """With two cues: Youden's index ``edge``, and the contrast-to-noise ratio ``cnr``."""
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    boxes = candidates.boxes * (pixels.shape[1::-1] * 2)
    edge, cnr = _edges(colours, boxes.astype(np.float32), candidates.masks)
    return candidates.with_cues(edge=edge, cnr=cnr)


@kernel
def _edges(colours: Pixels, boxes: Floats, masks: Pixels) -> Floats:
    found = np.zeros((2, len(boxes)), np.float32)
    seen, sides = np.empty((SAMPLES**2, 3), np.float32), np.empty(SAMPLES**2, np.intp)
    for number in range(len(boxes)):
        count = _sample(colours, boxes[number], masks[number], seen, sides)
        sizes, means = np.zeros(2), np.zeros((2, 3))
        for at in range(count):
            sizes[sides[at]] += 1
            for channel in range(3):
                means[sides[at], channel] += seen[at, channel]
        if sizes.min() == 0:
            continue
        means /= sizes.reshape(2, 1)
        distance = np.sqrt(np.square(means[1] - means[0]).sum()) + 1e-6
        axis, beyond, squares = (means[1] - means[0]) / distance, np.zeros(2), np.zeros(2)
        for at in range(count):
            along = 0.0
            for channel in range(3):
                along += (seen[at, channel] - means[0, channel]) * axis[channel]
            beyond[sides[at]] += along > distance / 2
            squares[sides[at]] += (along - sides[at] * distance) ** 2
        found[0, number] = max(beyond[1] / sizes[1] - beyond[0] / sizes[0], 0)
        found[1, number] = distance / np.sqrt((squares / sizes).mean() + 1)
    return found


@kernel
def _sample(colours: Pixels, box: Floats, mask: Pixels, seen: Floats, sides: Ints) -> int:
    """Fill ``seen`` with colours, and ``sides`` with 1 for those in the mask. Returns how many."""
    width, height, count = box[2] - box[0], box[3] - box[1], 0
    across, down = max(MARGIN * width, LEAST_MARGIN), max(MARGIN * height, LEAST_MARGIN)
    for row in range(SAMPLES):
        y = np.floor(box[1] - down + (row + 0.5) / SAMPLES * (height + 2 * down))
        for column in range(SAMPLES):
            x = np.floor(box[0] - across + (column + 0.5) / SAMPLES * (width + 2 * across))
            if 0 <= y < colours.shape[0] and 0 <= x < colours.shape[1]:
                u, v = (x + 0.5 - box[0]) / width * SIDE, (y + 0.5 - box[1]) / height * SIDE
                sides[count] = 0 <= u < SIDE and 0 <= v < SIDE and mask[int(v), int(u)] > 127
                for channel in range(3):
                    seen[count, channel] = colours[int(y), int(x), channel]
                count += 1
    return count
