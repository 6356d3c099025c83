"""All things in a picture that are like a few outlined ones, with no training.

As in PerSAM (Zhang et al., 2024), the backbone's tokens say where to prompt the segmenter. An
answer's score is the product of its predicted IoU, and of how like an exemplar it is in its tokens
and in its size. The limits were chosen on training pictures of cells, cards, leaves and screws.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from whatwhere.algorithms.masks import without_holes
from whatwhere.arrays import Bools, Floats, unit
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

MOST_SHARED = 0.5
"""Of a new thing's pixels, with those that are outlined already."""

MOST_PROMPTS = 400


class Exemplar(NamedTuple):
    """An outlined thing.

    Attributes:
        signature: (width,) the mean of its tokens, of length 1.
        ground: Its cosine with tokens that are unlike it.
        area: In its picture's pixels.
    """

    label: str
    signature: Floats
    ground: float
    area: int

    @classmethod
    def of(cls, found: Object, window: Window, tokens: Floats) -> Self:
        """From the (rows, columns, width) tokens of a window that holds it."""
        signature = _pooled(window.take(found.mask, window.shape(RANKING_PIXELS)), tokens)
        ground = float(np.quantile(tokens @ signature, GROUND))
        return cls(found.label, signature, ground, found.mask.area)


class _Answer(NamedTuple):
    score: float
    label: str
    inside: Bools
    logits: Floats


@dataclass(frozen=True)
class Search:
    """One search of a window, whose ``tokens`` are (rows, columns, width) and of length 1."""

    look: Look
    tokens: Floats
    exemplars: Sequence[Exemplar]

    def beside(self, taken: Sequence[Mask]) -> list[Object]:
        """The like things that are not among the ``taken`` ones, best first."""
        window, found = self.look.window, []
        covered = window.take(Mask.union([masks.empty(window), *taken]), self._shape)
        for answer in sorted(self._answers(covered.copy()), key=lambda each: -each.score):
            is_new = masks.area(answer.inside & covered) < MOST_SHARED * masks.area(answer.inside)
            if is_new and answer.score >= LEAST_SCORES[-1]:
                covered |= answer.inside
                found.append(Object(answer.label, answer.score, self._outline(answer)))
        return found

    def _answers(self, done: Bools) -> Iterator[_Answer]:
        """The best for each point that is tried, from the likest token down."""
        likeness = self._likeness(self.tokens)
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
            if best := max(self._read(point), key=lambda each: each.score, default=None):
                yield best
                if best.score >= OFFERED:
                    done |= cv2.erode(best.inside.view(np.uint8), None).view(np.bool_)

    def _read(self, point: Point) -> Iterator[_Answer]:
        """An answer has the class that it looks most like, whatever its size."""
        [found], cell = self.look.segment([Prompt((point,))]), self._cell(point)
        labels = np.array([each.label for each in self.exemplars], object)
        for logits, iou in zip(*found, strict=True):
            if (inside := masks.above_zero(logits, self._shape))[cell]:
                inside = masks.connected(inside, cell)
                likeness = self._likeness(_pooled(inside, self.tokens))
                fit = np.exp(-((np.log(inside.mean() / self._shares) / SIZE_SPREAD) ** 2) / 2)
                label = labels[likeness.argmax()]
                score = iou * (likeness * fit)[labels == label].max()
                yield _Answer(min(float(score), 1), label, inside, logits)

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
        _, signatures, grounds, _ = zip(*self.exemplars, strict=True)
        return np.array(signatures), np.array(grounds)

    @cached_property
    def _shares(self) -> Floats:
        """(exemplars,) of the window's area."""
        return np.array([each.area for each in self.exemplars]) / np.prod(self.look.window.size)


def _pooled(inside: Bools, tokens: Floats) -> Floats:
    weights = cv2.resize(inside.astype(np.float32), tokens.shape[1::-1], None, 0, 0, cv2.INTER_AREA)
    pooled: Floats = unit(np.tensordot(weights, tokens, 2))
    return pooled
