"""Where to ask the segmenter: round each colour outline, and at points all over a class's map.

Its answers are cached, and cost more than all else in a second run. So a model that is a little
different must ask mostly the same: boxes are rounded, and points are taken in a fixed order.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from whatwhere.algorithms.masks import depth_of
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

STEPS, STEPS_A_SIDE = 128, 12
"""A box is rounded to about the second of these steps of its side, and at most to the first."""

R2 = np.array([0.5698402910, 0.7548776662])
"""The steps of Roberts's dither, whose lowest values lie evenly over any part of a grid."""

AT_THE_EDGE, APART = 4.0, 1.5
"""A token at a map's edge is so many times less likely to get a point. Points are tokens apart."""


class Prompting(NamedTuple):
    """The rules for a box, for the point of a small outline, and for the points of a map."""

    box: Callable[[Floats], Prompt]
    middle: Callable[[Bools], Iterator[Prompt]]
    points: Callable[[Bools, int], Iterator[Prompt]]

    def prompts(
        self, outlines: Sequence[Proposal], probability: Floats, points: int
    ) -> list[Prompt]:
        """From colour outlines, best first, and the (rows, columns) map that they follow."""
        distinct: list[Proposal] = []
        for outline in outlines:
            if len(distinct) < MOST_BOXES and not any(
                _same(outline.inside, o.inside) for o in distinct
            ):
                distinct.append(outline)
        prompts = [self.box(outline.box) for outline in distinct]
        for inside in (outline.inside for outline in distinct):
            if np.count_nonzero(inside) < SMALL * inside.size / probability.size:
                prompts += self.middle(inside)
        prompts += self.points(probability > ON_THE_MAP, points)
        return list(dict.fromkeys(prompts))


def box_prompt(box: Floats, steps: Floats | int = STEPS) -> Prompt:
    """From a box in shares of the picture, rounded to so many steps of the picture's sides."""
    x0, y0, x1, y1 = (np.rint(box.clip(0, 1) * steps) / steps).tolist()
    return Prompt(box=(x0, y0, x1, y1))


def coarse_box_prompt(box: Floats) -> Prompt:
    """Steps are powers of two, so that boxes of a like size share them."""
    steps = np.exp2(np.rint(np.log2(STEPS_A_SIDE / (box[2:] - box[:2]))))
    return box_prompt(box, np.tile(np.minimum(steps, STEPS), 2))


def middle_point(inside: Bools) -> Iterator[Prompt]:
    """Of the cells that are deep in a mask, the first in the fixed order."""
    depth = depth_of(inside)
    return dithered_points(depth > 0.6 * depth.max(), 1)


def dithered_points(inside: Bools, count: int) -> Iterator[Prompt]:
    """Up to ``count`` cells of a mask, in an order that is the same for every mask."""
    cells = np.argwhere(inside)
    ranks = (cells @ R2 + 0.5) % 1 * np.where(depth_of(inside)[inside] < 1.2, AT_THE_EDGE, 1)
    cells = cells[np.argsort(ranks, kind="stable")]
    for _ in range(count):
        if len(cells):
            row, column = cells[0].tolist()
            yield _point(row, column, inside.shape)
            cells = cells[np.hypot(*(cells - cells[0]).T) > APART]


def spread_points(inside: Bools, count: int = 1) -> Iterator[Prompt]:
    """Up to ``count`` cells of a mask, each deep inside it and far from those before."""
    rows, columns = np.nonzero(inside)
    depths, free = np.sqrt(depth_of(inside)[rows, columns]), np.ones(len(rows))
    reach = 1.5 * max(round(np.sqrt(len(rows) / count)), 2)
    for _ in range(count):
        if (worth := depths * free).max(initial=0) < 0.3:
            return
        row, column = int(rows[worth.argmax()]), int(columns[worth.argmax()])
        yield _point(row, column, inside.shape)
        apart = (np.hypot(rows - row, columns - column) - 1) / reach
        free = np.minimum(free, apart.clip(0, 1) ** 2)


STEADY = Prompting(coarse_box_prompt, middle_point, dithered_points)
AS_IN_FORMAT_2 = Prompting(box_prompt, spread_points, spread_points)


def _point(row: int, column: int, shape: tuple[int, ...]) -> Prompt:
    return Prompt((((column + 0.5) / shape[1], (row + 0.5) / shape[0]),))


def _same(first: Bools, second: Bools) -> bool:
    return bool(np.count_nonzero(first & second) >= SAME * np.count_nonzero(first | second))
