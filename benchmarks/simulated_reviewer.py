"""A reviewer made of the true masks, who uses the same edits as the page.

A segment is added to the nearest object of its class. Selecting that object is not counted.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.data.annotations import VOID
from whatwhere.results import Mask
from whatwhere.review.edits import Draft

# People do not hit the exact middle: a click lands anywhere at least this deep in the mistake.
AIM = 0.6
MOST_KEYS = 3

Edit = dict[str, Any]


class Click(NamedTuple):
    """The edit, or None if the reviewer made none or undid it; the keys pressed; the IoU after."""

    edit: Edit | None
    keys: int
    iou: float


class Reviewer:
    """Corrects one class in one picture. ``truth`` holds each class's pixels, and the void."""

    def __init__(self, truth: Mapping[str, Mask], label: str, rng: np.random.Generator) -> None:
        self._label, self._rng = label, rng
        self._true = truth[label]
        self._nothing = Mask.from_array(np.zeros((self._true.height, self._true.width), bool))
        self._counted = Mask.from_array(~truth.get(VOID, self._nothing).to_array())

    def iou(self, draft: Draft) -> float:
        """Of the class's objects together, the void aside."""
        return self._found(draft).intersection(self._counted).iou(self._true)

    def clicks(self, draft: Draft, count: int, *, keys: bool) -> Iterator[Click]:
        """Click in the widest mistake, ``count`` times, changing ``draft``.

        With ``keys``, take the best segment within ``MOST_KEYS`` presses of [ or ], and undo the
        click if even that does harm. Without, take what comes.
        """
        for _ in range(count):
            before = self.iou(draft)
            if (aimed := self._aim(draft)) is None:
                yield Click(None, 0, before)
                continue
            ious = self._trials(draft, aimed) if keys else {0: before}
            best = aimed | {"size": max(ious, key=ious.__getitem__)}
            if max(ious.values()) < before:
                yield Click(None, 1, before)
                continue
            draft.apply(best)
            yield Click(best, abs(best["size"]), self.iou(draft))

    def _trials(self, draft: Draft, click: Edit) -> dict[int, float]:
        """The IoU at each size that the keys reach, fewest presses first."""
        labels, objects, ious = draft.labels, draft.objects, {}
        for size in sorted(range(-MOST_KEYS, MOST_KEYS + 1), key=abs):
            if size == 0 or draft.sizes[0] <= size <= draft.sizes[1]:
                draft.labels, draft.objects = list(labels), list(objects)
                draft.apply(click | {"size": size})
                ious[size] = self.iou(draft)
        draft.labels, draft.objects = labels, objects
        return ious

    def _aim(self, draft: Draft) -> Edit | None:
        found, true = self._found(draft).to_array(), self._true.to_array()
        mistakes = (true & ~found, found & ~true & self._counted.to_array())
        depth = max(map(_depth, mistakes), key=np.max)
        if not depth.any():
            return None
        _, parts = cv2.connectedComponents((depth >= AIM * depth.max()).view(np.uint8))
        row, column = self._rng.choice(np.argwhere(parts == parts.flat[depth.argmax()])).tolist()
        point = {"x": (column + 0.5) / depth.shape[1], "y": (row + 0.5) / depth.shape[0]}
        own = {n: o.mask.to_array() for n, o in enumerate(draft.objects) if o.label == self._label}
        if not own:
            return {"do": "add", "label": self._label} | point
        nearest = min(own, key=lambda n: _distance(own[n])[row, column] if len(own) > 1 else 0)
        return {"do": "click", "object": nearest} | point

    def _found(self, draft: Draft) -> Mask:
        masks = [found.mask for found in draft.objects if found.label == self._label]
        return Mask.union([self._nothing, *masks])


def _distance(inside: Bools) -> Floats:
    return cv2.distanceTransform(np.ascontiguousarray(~inside).view(np.uint8), cv2.DIST_L2, 3)


def _depth(inside: Bools) -> Floats:
    return _distance(~np.pad(inside, 1))[1:-1, 1:-1]
