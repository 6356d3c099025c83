"""Asking the segmenter: where, and what its answers are as candidates.

Its answers are cached, and cost more than all else in a second run. So a model that is a little
different must ask mostly the same: boxes are rounded, and points are taken in a fixed order.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from whatwhere.algorithms.masks import depth_of, without_specks
from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.deep.candidates import Candidates, local_mask
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.extractor import identify
from whatwhere.methods.method import WorkingPicture
from whatwhere.segmenters.cached import CachedSegmenter
from whatwhere.segmenters.loading import NONE, load_segmenter
from whatwhere.segmenters.segmenter import Masks, Prompt

SEGMENTER_PIXELS = 350_000
"""A picture is decoded again for the segmenter, at a little more than the size that it sees."""

STEPS, STEPS_A_SIDE = 128, 12
"""Boxes snap to about 1/12 of their side, and never finer than 1/128 of the picture."""

R2 = np.array([0.5698402910, 0.7548776662])
"""The steps of Roberts's dither, whose lowest values lie evenly over any part of a grid."""

AT_THE_EDGE, APART = 4.0, 1.5
"""A token at a map's edge is so many times less likely to get a point. Points are tokens apart."""

LEAST_IOU, SPECK = 0.15, 0.1
"""A mask that the segmenter expects less of is dropped, and so is this share of its best piece."""


def segmenter_for(picture: WorkingPicture, settings: DeepSettings) -> CachedSegmenter | None:
    """The segmenter that the settings name, at work on a picture."""
    if settings.segmenter == NONE:
        return None
    segmenter = load_segmenter(settings.segmenter, settings.device, settings.segmenter_side**2)
    return CachedSegmenter(
        segmenter, lambda: picture.with_at_least(SEGMENTER_PIXELS), identify(picture), picture.cache
    )


def box_prompt(box: Floats) -> Prompt:
    """Steps are powers of two, so that boxes of a like size share them."""
    steps = np.exp2(np.rint(np.log2(STEPS_A_SIDE / (box[2:] - box[:2] + 1e-6))))
    steps = np.tile(np.minimum(steps, STEPS), 2)
    x0, y0, x1, y1 = (np.rint(box.clip(0, 1) * steps) / steps).tolist()
    return Prompt(box=(x0, y0, x1, y1))


def centre_prompt(box: Floats) -> Prompt:
    x, y = (np.rint((box[:2] + box[2:]) * STEPS) / (2 * STEPS)).tolist()
    return Prompt(((x, y),))


def dithered_points(inside: Bools, count: int) -> Iterator[Prompt]:
    """Up to ``count`` cells of a mask, in an order that is the same for every mask."""
    cells = np.argwhere(inside)
    ranks = (cells @ R2 + 0.5) % 1 * np.where(depth_of(inside)[inside] < 1.2, AT_THE_EDGE, 1)
    cells = cells[np.argsort(ranks, kind="stable")]
    for _ in range(count):
        if len(cells):
            y, x = ((cells[0] + 0.5) / inside.shape).tolist()
            yield Prompt(((x, y),))
            cells = cells[np.hypot(*(cells - cells[0]).T) > APART]


def readings(answers: Sequence[Masks]) -> Candidates:
    """Every mask of some answers. Its cues are its ``prompt``, its ``reading`` and its ``quality``.

    The quality is the IoU that the segmenter expects, times the mask's stability.
    """
    regions, cues = [], []
    for prompt, (all_logits, ious) in enumerate(answers):
        for reading, (logits, iou) in enumerate(zip(all_logits, ious.tolist(), strict=True)):
            if iou >= LEAST_IOU and logits.max() > 1:
                stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
                regions.append(_region(logits))
                cues.append((prompt, reading, iou * stability))
    prompts, numbers, qualities = np.reshape(cues, (-1, 3)).T
    return Candidates.of(regions, prompt=prompts, reading=numbers, quality=qualities)


def _region(logits: Floats) -> tuple[Floats, Pixels]:
    """A small mask is enlarged first, as the logits place its edge within a cell."""
    x, y, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    left, top, times = max(x - 1, 0), max(y - 1, 0), min(48 // max(width, height) + 1, 5)
    window = logits[top : y + height + 1, left : x + width + 1]
    inside = without_specks(cv2.resize(window, None, fx=times, fy=times) > 0, SPECK)
    if not inside.any():
        inside, times = window > 0, 1
    size = logits.shape[1] * times, logits.shape[0] * times
    return local_mask(inside, (left * times, top * times), size)
