"""Masks for boxes: the segmenter's where it has one that fits, drawn at the picture's size."""

from typing import NamedTuple

import cv2
import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.algorithms.masks import without_holes, without_specks
from whatwhere.arrays import Floats, Pixels
from whatwhere.geometry import Box, Mask
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.propose.edges import with_edges
from whatwhere.methods.deep.propose.prompts import SPECK, box_prompt, centre_prompt, readings
from whatwhere.segmenters.cached import CachedSegmenter

SMALLEST, SMALLEST_IN_A_CROWD, CROWD = 1 / 100, 1 / 20, 12
"""A box's mean side, as a share of the picture. Among more boxes, small ones are let be."""

NEARNESS, LEAST_IOU, LEAST_MERIT = 0.3, 0.1, 0.35
"""A mask's merit is how good it is, times this power of its IoU with the box.

The power is low, as the detector knows where a new thing is far better than how far it reaches.
"""

FEW, LARGE, CLOSE_IOU = 3, 0.4, 0.6
"""Among more boxes, or for a larger one, a mask must fit closely. Else it may join things that
touch, or be one part of a thing."""

LARGE_GRID = (48, 48)
"""The cells of the picture on which the masks of a large box are compared."""

LARGEST_WINDOW = 4_000_000
"""A box of more pixels is drawn at that size, and enlarged."""


class Sharp(NamedTuple):
    """One mask of the segmenter: as a candidate, as (height, width) logits, and its box's IoU."""

    mask: Candidates
    logits: Floats
    iou: float


def sharpened(
    objects: Candidates, pixels: Pixels, segmenter: CachedSegmenter | None, *, masked: bool = True
) -> list[Sharp | None]:
    """For each, the best answer to its box or to its centre, if one is good.

    Args:
        masked: Their own masks mean something. A large one's must then fit the segmenter's.
    """
    boxes = objects.boxes
    sides = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    asked = np.flatnonzero(sides >= (SMALLEST if len(boxes) <= CROWD else SMALLEST_IN_A_CROWD))
    found: list[Sharp | None] = [None] * len(boxes)
    if not (segmenter and len(asked)):
        return found
    close = (sides > LARGE) | (len(boxes) > FEW)
    answers = segmenter.segment(
        [ask(boxes[n]) for n in asked for ask in (box_prompt, centre_prompt)]
    )
    for place, number in enumerate(asked.tolist()):
        masks = with_edges(readings(own := answers[2 * place : 2 * place + 2]), pixels)
        ious, cues = box_ious(masks.boxes, boxes[[number]])[:, 0], masks.cues
        merits = cues["quality"] * np.sqrt(cues["edge"] / 2 + 0.5) * ious**NEARNESS
        merits *= ious > (CLOSE_IOU if close[number] else LEAST_IOU)
        if masked and sides[number] > LARGE:
            covers, cover = masks.covers(LARGE_GRID), objects[[number]].covers(LARGE_GRID)
            fits = np.minimum(covers, cover).sum((1, 2)) / np.maximum(covers, cover).sum((1, 2))
            merits = merits**NEARNESS * fits * (fits > CLOSE_IOU)
        if merits.max(initial=0) >= LEAST_MERIT:
            best = int(merits.argmax())
            logits = own[int(cues["prompt"][best])].logits[int(cues["reading"][best])]
            found[number] = Sharp(masks[[best]], logits, float(ious[best]))
    return found


def drawn(field: Floats, extent: Floats, box: Floats, width: int, height: int) -> Mask:
    """The pixels in a box where a field, which spans an ``extent``, is positive; or else all."""
    scale = min((LARGEST_WINDOW / np.prod((box[2:] - box[:2]) * (width, height) + 1)) ** 0.5, 1)
    size = np.ceil(np.array([width, height]) * scale).astype(int)
    near, far = np.reshape(Box.from_shares(box, *size), (2, 2))
    steps = field.shape[::-1] / ((extent[2:] - extent[:2]) * size + 1e-6)
    back = np.column_stack([np.diag(steps), (near + 0.5 - extent[:2] * size) * steps - 0.5])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    inside = cv2.warpAffine(field, back, (far - near).tolist(), flags=flags, borderMode=border) > 0
    inside = without_holes(without_specks(inside, SPECK), ~inside) if inside.any() else ~inside
    return Mask.from_window(inside, *near.tolist(), *size.tolist())
