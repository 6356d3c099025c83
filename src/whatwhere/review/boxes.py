"""What a dragged box means, what a marking lies on, and how one outline is parted in two."""

import cv2
import numpy as np

from whatwhere.algorithms.boxes import box_in_shares, box_ious
from whatwhere.algorithms.masks import depth_of, without_specks
from whatwhere.arrays import Bools
from whatwhere.results import Box, Mask
from whatwhere.review import masks
from whatwhere.review.canvas import Look
from whatwhere.review.clicks import ALIKE
from whatwhere.segmenters.segmenter import Point, Prompt

SLACK = 0.05
"""An object may stand out of a dragged box by this share of the box's side."""

SHARPNESS = 4
"""The power of a reading's merit that is its weight in the mean of the readings."""

REMNANT = 0.3
"""After a split, a piece with less than this share of the largest piece's pixels is a scrap."""

LARGEST_PART = 0.85
"""What takes more of an outline than this has not split it."""

MARKING = 0.2
"""What has less than this share of a small thing's area may be only a marking on one."""

# The middle of a box, and points just beyond its corners.
_ROUND = np.array([(0.5, 0.5), (-0.1, -0.1), (1.1, -0.1), (-0.1, 1.1), (1.1, 1.1)])


def boxed(look: Look, box: Box) -> tuple[list[Mask], int]:
    """The distinct outlines in a box from small to large, and the place of the best.

    That is the mean of the segmenter's readings, each weighed by how well it fills out the box.
    The last is the box itself, for what has no outline.
    """
    window = look.window
    x0, y0, x1, y1 = shares = window.shares(box)
    [found] = look.segment([Prompt(box=shares)])
    fits = np.array([_box_iou(logits > 0, shares) for logits in found.logits])
    weights = (found.ious.clip(0) * fits) ** SHARPNESS + 1e-9
    rows, columns = shape = window.shape(masks.OUTLINE_PIXELS)
    across = np.abs((np.arange(columns) + 0.5) / columns - (x0 + x1) / 2) / (x1 - x0)
    down = np.abs((np.arange(rows) + 0.5) / rows - (y0 + y1) / 2) / (y1 - y0)
    allowed = (down < 0.5 + SLACK)[:, None] & (across < 0.5 + SLACK)
    outlines: list[Mask] = []
    for logits in (np.tensordot(weights / weights.sum(), found.logits, 1), *found.logits):
        outline = window.put(without_specks(masks.above_zero(logits, shape) & allowed, masks.SPECK))
        if outline.area and all(outline.iou(other) < ALIKE for other in outlines):
            outlines.append(outline)
    ordered = sorted(outlines, key=lambda outline: outline.area)
    best = ordered.index(outlines[0]) if outlines else 0
    return [*ordered, Mask.from_box(box, window.width, window.height)], best


def parts_at(look: Look, mask: Mask, point: Point, small: float) -> tuple[list[Mask], int]:
    """As ``boxed``, for the thing at a point in an outline that holds several.

    The best is the surest of those that leave a fair share of the outline. ``small`` is the
    area of a small thing of its kind.
    """
    window = look.window
    inside = window.take(mask, shape := window.shape(masks.OUTLINE_PIXELS))
    cell, here = window.cell(point, shape), window.share(point)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    remoteness = depth_of(inside) * np.hypot(rows - cell[0], columns - cell[1])
    y, x = np.unravel_index(remoteness.argmax(), shape)
    there = (float(x) + 0.5) / shape[1], (float(y) + 0.5) / shape[0]
    options = [(masks.connected(inside, cell), 1.0)]
    for found in look.segment([Prompt((here,)), Prompt((here,), (there,))]):
        options += [
            (masks.connected(masks.above_zero(logits, shape), cell), float(iou))
            for logits, iou in zip(*found, strict=True)
        ]
    likeliest, _ = max(options[1:], key=lambda option: option[1])
    if window.put(likeliest).area < MARKING * small:
        options += bearers(look, likeliest, point)
    merits: dict[Mask, float] = {}
    for part, iou in options:
        shared = masks.area(part & inside)
        share = shared / max(masks.area(inside), 1)
        if 0 < share < LARGEST_PART:
            purity = shared / masks.area(part)
            merits[window.put(part)] = iou * purity * (share * (1 - share)) ** 0.5
    distinct: list[Mask] = []
    for outline in sorted(merits, key=merits.__getitem__, reverse=True):
        if all(outline.iou(other) < ALIKE for other in distinct):
            distinct.append(outline)
    ordered = sorted(distinct, key=lambda outline: outline.area)
    return ordered, ordered.index(distinct[0]) if distinct else 0


def bearers(look: Look, marking: Bools, point: Point) -> list[tuple[Bools, float]]:
    """What a marking at a point may lie on, as a card under its pip, with the predicted IoUs.

    The segmenter is given points all round the marking, whose mask spans the window.
    """
    rows, columns = shape = marking.shape
    x, y, width, height = cv2.boundingRect(marking.view(np.uint8))
    ring = (np.array([x, y]) + _ROUND * [width, height]) / [columns, rows]
    around = [(across, down) for across, down in ring.clip(0, 1).tolist()]
    [found], cell = look.segment([Prompt(tuple(around))]), look.window.cell(point, shape)
    return [
        (masks.connected(masks.above_zero(logits, shape) | marking, cell), float(iou))
        for logits, iou in zip(*found, strict=True)
    ]


def rest_of(look: Look, mask: Mask, part: Mask) -> Mask:
    """An outline without a part, nor the fringe and scraps that this leaves."""
    window = look.window
    shape = window.shape(masks.OUTLINE_PIXELS)
    rest = window.take(mask, shape) & ~window.take(part, shape)
    depth = depth_of(rest)
    reach = REMNANT * depth.max()
    cores = without_specks(depth > reach, REMNANT)
    near = cv2.distanceTransform((~cores).view(np.uint8), cv2.DIST_L2, 3) <= 2 * reach + 1
    beside_part = cv2.dilate(window.take(part, shape).view(np.uint8), None, iterations=int(reach))
    return window.put(without_specks(rest & (near | (beside_part == 0)), REMNANT))


def _box_iou(inside: Bools, shares: tuple[float, ...]) -> float:
    return float(box_ious(box_in_shares(inside)[None], np.array([shares])).item())
