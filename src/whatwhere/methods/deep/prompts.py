"""Where to ask the segmenter: round each colour outline, and at points all over a class's map."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.methods.deep.proposals import Proposal
from whatwhere.segmenters.segmenter import Prompt

POINTS = 10
ON_THE_MAP = 0.4

MOST_BOXES = 60
"""Any further outlines of a class keep their colour edges."""

SMALL = 12
"""An outline of fewer tokens is too coarse for its box to be trusted, and gets a point too."""

SAME = 0.7
"""Outlines of this IoU share a prompt."""

STEPS = 128
"""Boxes are rounded to so many steps of a side, so that a like model finds its answers cached."""


def prompts_for(outlines: Sequence[Proposal], probability: Floats, points: int) -> list[Prompt]:
    """From colour outlines, best first, and the (rows, columns) map that they follow."""
    distinct: list[Proposal] = []
    for outline in outlines:
        if len(distinct) < MOST_BOXES and not any(
            _same(outline.inside, o.inside) for o in distinct
        ):
            distinct.append(outline)
    prompts = [box_prompt(outline.box) for outline in distinct]
    for inside in (outline.inside for outline in distinct):
        if np.count_nonzero(inside) < SMALL * inside.size / probability.size:
            prompts += spread_points(inside, 1)
    prompts += spread_points(probability > ON_THE_MAP, points)
    return list(dict.fromkeys(prompts))


def box_prompt(box: Floats) -> Prompt:
    """From a box in shares of the picture."""
    x0, y0, x1, y1 = (np.rint(box.clip(0, 1) * STEPS) / STEPS).tolist()
    return Prompt(box=(x0, y0, x1, y1))


def spread_points(inside: Bools, count: int) -> Iterator[Prompt]:
    """Up to ``count`` cells of a mask, each deep inside it and far from those before."""
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    rows, columns = np.nonzero(inside)
    depths, free = np.sqrt(depth[rows, columns]), np.ones(len(rows))
    reach = 1.5 * max(round(np.sqrt(len(rows) / count)), 2)
    for _ in range(count):
        if (worth := depths * free).max(initial=0) < 0.3:
            return
        row, column = int(rows[worth.argmax()]), int(columns[worth.argmax()])
        yield Prompt((((column + 0.5) / inside.shape[1], (row + 0.5) / inside.shape[0]),))
        apart = (np.hypot(rows - row, columns - column) - 1) / reach
        free = np.minimum(free, apart.clip(0, 1) ** 2)


def _same(first: Bools, second: Bools) -> bool:
    return bool(np.count_nonzero(first & second) >= SAME * np.count_nonzero(first | second))
