"""A reviewer made of the truth, who has only the page's own edits, and a hand that is not exact.

Selecting an object is not counted as an action. The reviewer never zooms.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.algorithms.masks import depth_of
from whatwhere.arrays import Bools, Floats
from whatwhere.data.annotations import VOID, Annotation, Corners
from whatwhere.results import Mask
from whatwhere.review.draft import Draft
from whatwhere.review.edits import Edit, Editor
from whatwhere.review.masks import connected, empty

AIM = 0.6
"""People do not hit the exact middle: a click lands anywhere at least this deep in the mistake."""

SHAKE = 0.025
"""The standard deviation of each edge of a dragged box, as a share of the box's side."""

MOST_KEYS = 3
RIGHT = 0.5


class Action(NamedTuple):
    """The edit, or None if there was none or it was undone; the keys pressed; what came of it."""

    edit: Edit | None
    keys: int
    draft: Draft
    iou: float


class Reviewer:
    """Corrects one class in one picture. ``truth`` holds each class's pixels, and the void."""

    def __init__(
        self, editor: Editor, truth: Mapping[str, Mask], label: str, rng: np.random.Generator
    ) -> None:
        self.editor, self.label, self._rng = editor, label, rng
        self._true, self._nothing = truth[label], empty(editor.canvas.whole)
        self._counted = Mask.from_array(~truth.get(VOID, self._nothing).to_array())

    def iou(self, draft: Draft) -> float:
        """Of the class's objects together, the void aside."""
        return self._found(draft).intersection(self._counted).iou(self._true)

    def clicks(self, draft: Draft, count: int, *, keys: bool) -> Iterator[Action]:
        """Click in the widest mistake, ``count`` times.

        With ``keys``, take the best outline within ``MOST_KEYS`` presses of [ or ], and undo the
        click if even that does harm. Without, take what comes.
        """
        for _ in range(count):
            before = self.iou(draft)
            if (click := self.aim(draft)) is None:
                yield Action(None, 0, draft, before)
                continue
            trials = [self._try(draft, click, 0)]
            least, greatest = trials[0].draft.sizes if keys else (0, 0)
            sizes = range(max(least, -MOST_KEYS), min(greatest, MOST_KEYS) + 1)
            trials += [self._try(draft, click, size) for size in sorted(sizes, key=abs) if size]
            best = max(trials, key=lambda trial: trial.iou)
            action = Action(None, 1, draft, before) if keys and best.iou < before else best
            draft = action.draft
            yield action

    def aim(self, draft: Draft) -> Edit | None:
        """A missed part joins the nearest object that has some of the same thing, or is new."""
        found, true = self._found(draft).to_array(), self._true.to_array()
        mistakes = (true & ~found, found & ~true & self._counted.to_array())
        deep = max((depth_of(np.ascontiguousarray(each)) for each in mistakes), key=np.max)
        if not deep.any():
            return None
        _, parts = cv2.connectedComponents((deep >= AIM * deep.max()).view(np.uint8))
        row, column = self._rng.choice(np.argwhere(parts == parts.flat[deep.argmax()])).tolist()
        point = {"x": (column + 0.5) / deep.shape[1], "y": (row + 0.5) / deep.shape[0]}
        include = bool(true[row, column])
        thing = Mask.from_array(connected(true if include else found, (row, column)))
        own = {
            number: each.mask.to_array()
            for number, each in enumerate(draft.objects)
            if each.label == self.label and each.mask.intersection(thing).area
        }
        if not own:
            return {"do": "add", "label": self.label} | point
        nearest = min(own, key=lambda n: _distance(own[n])[row, column] if len(own) > 1 else 0)
        return {"do": "point", "object": nearest, "include": include} | point

    def box(self, draft: Draft, true: Annotation) -> float:
        """The IoU of the new object from one box round a true one, the void aside."""
        assert true.mask
        edit = {"do": "box", "label": self.label, "box": drag(true.box, draft, self._rng)}
        made = self.editor.apply(draft, edit).objects[-1]
        return made.mask.intersection(self._counted).iou(true.mask)

    def _try(self, draft: Draft, click: Edit, size: int) -> Action:
        after = self.editor.apply(draft, edit := {**click, "size": size})
        return Action(edit, abs(size), after, self.iou(after))

    def _found(self, draft: Draft) -> Mask:
        masks = [found.mask for found in draft.objects if found.label == self.label]
        return Mask.union([self._nothing, *masks])


def drag(box: Corners, draft: Draft, rng: np.random.Generator) -> list[float]:
    """A box as a hand would drag it, in shares of the picture."""
    sides = np.tile(np.subtract(box[2:], box[:2]), 2)
    size = [draft.shown.width, draft.shown.height] * 2
    return ((box + SHAKE * sides * rng.standard_normal(4)) / size).clip(0, 1).tolist()


def merged_pairs(draft: Draft, truth: Sequence[Annotation]) -> Iterator[tuple[int, list[Corners]]]:
    """Each object whose box holds most of exactly two true boxes of its class, and those boxes.

    It is no pair if each of the two has an object of its own already.
    """
    for index, found in enumerate(draft.objects):
        boxes = [each.box for each in truth if each.label == found.label and not each.difficult]
        held = [box for box in boxes if _share_within(box, found.box) > RIGHT]
        if len(held) == 2 and _unmatched(draft, range(len(draft.objects)), found.label, held):
            yield index, held


def part(
    editor: Editor, draft: Draft, index: int, pair: Sequence[Corners], rng: np.random.Generator
) -> int | None:
    """How many actions it takes until both of a pair have an object; None if over three.

    The first splits one off with a box. The others redraw, with a box, an object that is wrong.
    """
    label, own = draft.objects[index].label, (len(draft.objects), index)
    edit: Edit = {"do": "split", "object": index, "box": drag(pair[0], draft, rng)}
    for actions in (1, 2, 3):
        draft = editor.apply(draft, edit)
        wrong = [
            (n, b) for n, b in zip(own, pair, strict=True) if _unmatched(draft, [n], label, [b])
        ]
        if not wrong:
            return actions
        edit = {"do": "box", "object": wrong[0][0], "box": drag(wrong[0][1], draft, rng)}
    return None


def _unmatched(draft: Draft, among: Sequence[int], label: str, boxes: Sequence[Corners]) -> bool:
    """Whether some box lacks an object of its own."""
    found = [draft.objects[n].box for n in among if draft.objects[n].label == label]
    right = box_ious(np.array(found, float), np.array(boxes, float)) >= RIGHT
    return bool(not right.any(axis=0).all() or right.any(axis=1).sum() < len(boxes))


def _share_within(box: Corners, other: Corners) -> float:
    sides = np.minimum(box[2:], other[2:]) - np.maximum(box[:2], other[:2])
    return float(sides.clip(0).prod() / np.subtract(box[2:], box[:2]).prod())


def _distance(inside: Bools) -> Floats:
    return cv2.distanceTransform(np.ascontiguousarray(~inside).view(np.uint8), cv2.DIST_L2, 3)
