"""What a new model has changed, and whether that is for the better.

Two audits would each have their own luck, and most of a small gain would be lost in it. But the
true objects are the same for both models, and so are most of those found. So only the objects that
came and went are asked about.
"""

from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Ints
from whatwhere.outputs.audit.audit import Audit
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.measurement import Draws, Interval
from whatwhere.outputs.audit.object_sample import ObjectSample, draw_right
from whatwhere.outputs.audit.questions import AnswerBook, Question, lot, same_boxes

ANSWERS = 30
"""On the objects that came, and as many on those that went."""


class Gains(NamedTuple):
    """The new model's figures, less the earlier one's."""

    precision: Interval
    recall: Interval
    f1: Interval


class Comparison:
    """Of the pictures that both inventories have. An object that has moved both went and came.

    Attributes:
        came, went: The objects that only the new model has, and only the earlier one.
        stayed: How many both have.
        changed: The pictures with a change, the most changed first, by their places in ``now`` and
            in ``earlier``.
    """

    def __init__(self, now: Inventory, earlier: Inventory, seed: int = 0) -> None:
        self.now, self.earlier, self._seed = now, earlier, seed
        places = {content: place for place, content in enumerate(earlier.contents)}
        came, went, changes, self.stayed = list[int](), list[int](), {}, 0
        for own, content in enumerate(now.contents):
            if (other := places.get(content)) is None:
                continue
            rows = now.found_in(own), earlier.found_in(other)
            new, gone = _unmatched(now, earlier, *rows)
            came += new
            went += gone
            self.stayed += len(rows[0]) - len(new)
            if new or gone:
                changes[own, other] = len(new) + len(gone)
        self.changed = sorted(changes, key=changes.__getitem__, reverse=True)
        self.came = ObjectSample(now, np.array(came, int), seed)
        self.went = ObjectSample(earlier, np.array(went, int), seed)

    def questions(self, book: AnswerBook) -> list[Question]:
        """Those that are open, shuffled, so that nobody can tell which model an object is of."""
        both = (*self.came.open_questions(book, ANSWERS), *self.went.open_questions(book, ANSWERS))
        return sorted(both, key=lambda question: lot(self._seed, question))

    def gains(self, audit: Audit) -> Gains | None:
        """None until the ``questions`` are answered, and the new model has been measured."""
        if self.questions(audit.book) or not audit.measurement:
            return None
        now, rng = audit.draws, np.random.default_rng(3)
        came, went = (
            draw_right(sample.counts, sample.tally(audit.book), rng).sum(axis=2)
            for sample in (self.came, self.went)
        )
        # (earlier classes, classes now). The objects of a class that is gone count for none.
        same = np.array(self.earlier.classes, object)[:, None] == np.array(self.now.classes, object)
        found = now.found - self.came.counts.sum(axis=1) + self.went.counts.sum(axis=1) @ same
        true, gained = now.right + now.missed, came - went @ same
        # The two samples are independent, so a draw of one may not fit a draw of the other.
        right = np.clip(now.right, gained, None).clip(None, found + gained)
        true = np.maximum(true, np.maximum(right, right - gained))
        after, before = (
            Draws(own_found, own_right, true - own_right)
            for own_found, own_right in ((now.found, right), (found, right - gained))
        )
        figures = Draws.precision, Draws.recall, Draws.f1
        return Gains(*(Interval.of(figure(after) - figure(before)) for figure in figures))


def _unmatched(
    now: Inventory, earlier: Inventory, own: Ints, other: Ints
) -> tuple[list[int], list[int]]:
    """Of one picture's rows in each, those that raise no question that the other raises."""
    rivals = now.doubles(own, own).sum(axis=1), earlier.doubles(other, other).sum(axis=1)
    same = same_boxes(now.named(own), earlier.named(other)) & (rivals[0][:, None] == rivals[1])
    return own[~same.any(axis=1)].tolist(), other[~same.any(axis=0)].tolist()
