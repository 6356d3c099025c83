"""All things in a picture that are like a few outlined ones, with no training.

As in PerSAM (Zhang et al., 2024), the backbone's tokens say where to prompt the segmenter with
points. Things that touch come back as one clump, so it is then given boxes of an exemplar's size in
all that it found. An answer's score is the product of its predicted IoU, and of how like an
exemplar it is in its tokens, its size, its solidity and its contrast with what lies round it.

The limits were chosen on training pictures of blood cells, nuclei and cards.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from whatwhere.algorithms.masks import without_holes
from whatwhere.arrays import Bools, Floats, Pixels, unit
from whatwhere.results import Mask, Object
from whatwhere.review import masks
from whatwhere.review.canvas import RANKING_PIXELS, Look
from whatwhere.review.window import Window
from whatwhere.segmenters.segmenter import Point, Prompt

LEAST_SCORES = (0.7, 0.6, 0.5, 0.4, 0.3, 0.2)
OFFERED = 0.4
"""Things are offered from this score, and a person can step to the others."""

LEAST_LIKENESS = 0.45
"""Of a token, for the segmenter to be prompted there."""

GROUND = 0.25
"""This share of an exemplar's own picture is taken to be unlike it, and sets a likeness of 0."""

SIZE_SPREAD = 1.2
"""The standard deviation of the logarithm of like things' areas."""

SOLIDITY_POWER, CONTRAST_POWER = 3, 0.25
"""Of an answer's share of an exemplar's. Clumps have less of the one, and halos of the other."""

FAINT = 5
"""A contrast of fewer 8-bit levels says nothing."""

LEAST_DEPTH, SPACING = 0.18, 0.5
"""How far within the found area a box's centre lies, and from the next, in sides of the box."""

MOST_SHARED = 0.3
"""Of a new thing's pixels, with those that are outlined already."""

MOST_PROMPTS = 300
"""Of points, and of one class's boxes."""


class Appearance(NamedTuple):
    """A window's (rows, columns, width) ``tokens`` of length 1, and its ``colours`` in CIELAB."""

    window: Window
    tokens: Floats
    colours: Pixels

    @classmethod
    def of(cls, window: Window, pixels: Pixels, tokens: Floats) -> Self:
        small = cv2.resize(pixels, window.shape(RANKING_PIXELS)[::-1], None, 0, 0, cv2.INTER_AREA)
        return cls(window, tokens, cv2.cvtColor(small, cv2.COLOR_RGB2LAB))

    def signature(self, inside: Bools) -> Floats:
        """(width,) the mean token of a mask that spans the window, of length 1."""
        size = self.tokens.shape[1::-1]
        weights = cv2.resize(inside.astype(np.float32), size, None, 0, 0, cv2.INTER_AREA)
        pooled: Floats = unit(np.tensordot(weights, self.tokens, 2))
        return pooled

    def contrast(self, inside: Bools) -> Floats:
        """(3,) its mean colour less that of a ring round it, an eighth of its side wide."""
        own, width = inside.view(np.uint8), max(1, math.isqrt(masks.area(inside)) // 8)
        ring = cv2.dilate(own, None, iterations=width) - own
        within, around = (cv2.mean(self.colours, part)[:3] for part in (own, ring))
        return np.asarray(np.subtract(within, around))


class Exemplar(NamedTuple):
    """An outlined thing.

    Attributes:
        signature, contrast: As ``Appearance`` gives them.
        ground: Its cosine with tokens that are unlike it.
        area, side: In its picture's pixels. The side is that of a square as large as its box.
        solidity: The share of its convex hull that it fills.
    """

    label: str
    signature: Floats
    contrast: Floats
    ground: float
    area: int
    side: float
    solidity: float

    @classmethod
    def of(cls, found: Object, seen: Appearance) -> Self:
        """From a window that holds it."""
        inside = seen.window.take(found.mask, seen.window.shape(RANKING_PIXELS))
        signature, (x0, y0, x1, y1) = seen.signature(inside), found.mask.box
        ground = float(np.quantile(seen.tokens @ signature, GROUND))
        shape = found.mask.area, math.sqrt((x1 - x0) * (y1 - y0)), _solidity(inside)
        return cls(found.label, signature, seen.contrast(inside), ground, *shape)


class _Answer(NamedTuple):
    """``score`` is ``likeness``, less what its shape and its contrast cost."""

    score: float
    likeness: float
    label: str
    inside: Bools
    logits: Floats


@dataclass(frozen=True)
class Search:
    """One search of a window."""

    look: Look
    seen: Appearance
    exemplars: Sequence[Exemplar]

    def beside(self, taken: Sequence[Mask]) -> list[Object]:
        """The like things that are not among the ``taken`` ones, best first."""
        window, found = self.look.window, []
        covered = window.take(Mask.union([masks.empty(window), *taken]), self._shape)
        pointed = list(self._at_points(covered.copy()))
        answers = pointed.copy()
        for label in dict.fromkeys(each.label for each in pointed):
            answers += self._in_boxes([each for each in pointed if each.label == label], covered)
        for answer in sorted(answers, key=lambda each: -each.score):
            is_new = masks.area(answer.inside & covered) < MOST_SHARED * masks.area(answer.inside)
            if is_new and answer.score >= LEAST_SCORES[-1]:
                covered |= answer.inside
                found.append(Object(answer.label, answer.score, self._outline(answer)))
        return found

    def _at_points(self, done: Bools) -> Iterator[_Answer]:
        """From the likest token down, wherever nothing has been found yet."""
        likeness = self._likeness(self.seen.tokens)
        likest, (rows, columns), prompts = likeness.max(axis=2), likeness.shape[:2], 0
        for place in np.argsort(-likest, axis=None).tolist():
            row, column = divmod(place, columns)
            if likest[row, column] < LEAST_LIKENESS or prompts >= MOST_PROMPTS:
                return
            point = (column + 0.5) / columns, (row + 0.5) / rows
            if done[cell := self._cell(point)]:
                continue
            prompts += 1
            half = np.sqrt(self._shares[likeness[row, column].argmax()] * done.size) / 2
            cv2.circle(done.view(np.uint8), cell[::-1], int(half * 2 / 3), 1, cv2.FILLED)
            for best in self._best(Prompt((point,)), cell):
                yield best
                if best.likeness >= LEAST_SCORES[-2]:
                    done |= cv2.erode(best.inside.view(np.uint8), None).view(np.bool_)

    def _in_boxes(self, answers: Sequence[_Answer], covered: Bools) -> Iterator[_Answer]:
        """Within some answers of one class, from their deepest places on."""
        rows, columns = self._shape
        sides = [each.side for each in self.exemplars if each.label == answers[0].label]
        side = float(np.median(sides)) * columns / self.look.window.size[0]
        found = np.any([each.inside for each in answers], axis=0)
        depth = cv2.distanceTransform(found.view(np.uint8), cv2.DIST_L2, 3)
        depth = cv2.GaussianBlur(np.minimum(depth, side / 2), (0, 0), side / 10)
        sure = (each.inside for each in answers if each.score >= LEAST_SCORES[0])
        depth[np.any([covered, *sure], axis=0)] = 0
        for _ in range(MOST_PROMPTS):
            _, deepest, _, (x, y) = cv2.minMaxLoc(depth)
            if deepest <= LEAST_DEPTH * side:
                return
            cv2.circle(depth, (x, y), int(SPACING * side), 0, cv2.FILLED)
            corners = np.add([x, y, x, y], np.multiply([-1, -1, 1, 1], side / 2))
            x0, y0, x1, y1 = (corners / [columns, rows, columns, rows]).clip(0, 1).tolist()
            yield from self._best(Prompt(box=(x0, y0, x1, y1)), (y, x))

    def _best(self, prompt: Prompt, cell: tuple[int, int]) -> list[_Answer]:
        """The best of the readings that hold a cell, if any is at all like an exemplar."""
        [found], answers = self.look.segment([prompt]), []
        for logits, iou in zip(*found, strict=True):
            if (inside := masks.above_zero(logits, self._shape))[cell]:
                answers.append(self._weighed(masks.connected(inside, cell), logits, float(iou)))
        like = (each for each in answers if each.likeness >= LEAST_SCORES[-1])
        return sorted(like, key=lambda each: -each.score)[:1]

    def _weighed(self, inside: Bools, logits: Floats, iou: float) -> _Answer:
        """It has the class that it looks most like, whatever its size and shape."""
        looks = self._likeness(self.seen.signature(inside))
        label = self.exemplars[int(looks.argmax())].label
        fit = np.exp(-((np.log(inside.mean() / self._shares) / SIZE_SPREAD) ** 2) / 2)
        likeness = np.minimum(iou * looks * fit, 1) * [e.label == label for e in self.exemplars]
        solidities = np.divide(_solidity(inside), [each.solidity for each in self.exemplars])
        own = np.array([each.contrast for each in self.exemplars])
        contrasts = (own @ self.seen.contrast(inside) + FAINT**2) / ((own**2).sum(1) + FAINT**2)
        scores = likeness * solidities.clip(0, 1) ** SOLIDITY_POWER
        scores *= contrasts.clip(0, 1) ** CONTRAST_POWER
        return _Answer(float(scores.max()), float(likeness.max()), label, inside, logits)

    def _outline(self, answer: _Answer) -> Mask:
        """With edges as fine as the segmenter's."""
        shape = self.look.window.shape(masks.OUTLINE_PIXELS)
        near = cv2.resize(cv2.dilate(answer.inside.view(np.uint8), None), shape[::-1]) > 0
        inside = masks.above_zero(answer.logits, shape) & near
        return self.look.window.put(without_holes(inside, ~inside))

    def _likeness(self, signatures: Floats) -> Floats:
        """(..., exemplars) from (..., width): 1 for the exemplar itself, and 0 for its ground."""
        own, grounds = self._stacked
        return np.asarray((signatures @ own.T - grounds) / np.maximum(1 - grounds, 1e-3))

    def _cell(self, point: Point) -> tuple[int, int]:
        return int(point[1] * self._shape[0]), int(point[0] * self._shape[1])

    @property
    def _shape(self) -> tuple[int, int]:
        return self.look.window.shape(RANKING_PIXELS)

    @cached_property
    def _stacked(self) -> tuple[Floats, Floats]:
        _, signatures, _, grounds, *_ = zip(*self.exemplars, strict=True)
        return np.array(signatures), np.array(grounds)

    @cached_property
    def _shares(self) -> Floats:
        """(exemplars,) of the window's area."""
        return np.array([each.area / math.prod(self.look.window.size) for each in self.exemplars])


def _solidity(inside: Bools) -> float:
    if not inside.any():
        return 1
    corners = cv2.convexHull(cv2.findNonZero(inside.view(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros(inside.shape, np.uint8), corners, 1)
    return masks.area(inside) / masks.area(inside | (hull > 0))
