"""Answers an audit's questions from the true boxes, as a person who never errs would."""

from collections.abc import Iterable, Sequence

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.data.annotations import Annotation
from whatwhere.outputs.audit.questions import Answer, Miss, NamedBox, Question
from whatwhere.results import Object

MOST_MARKS = 10
"""With more misses in a place, the auditor asks for a part of it."""


class SimulatedAuditor:
    """Knows, by digest, each picture's true boxes and which of the model's boxes have them."""

    def __init__(self) -> None:
        self._right: dict[str, dict[NamedBox, bool]] = {}
        self._missed: dict[str, list[Miss]] = {}

    def see(
        self,
        content: str,
        found: Sequence[Object],
        doubtful: Sequence[Object],
        truth: Iterable[Annotation | Object],
    ) -> None:
        """An object is right if it has an IoU of ½ with a true box that no surer object took."""
        free, right = list(truth), dict[NamedBox, bool]()
        for objects in (found, doubtful):
            for each in objects:
                corners = np.array([one.box for one in free], float).reshape(-1, 4)
                ious = box_ious(np.array([each.box], float), corners)[0]
                ious *= [one.label == each.label for one in free]
                right.setdefault(NamedBox(each.label, each.box), ious.max(initial=0) >= 0.5)
                if ious.max(initial=0) >= 0.5:
                    del free[ious.argmax()]
            if objects is found:
                middles = (np.reshape(one.box, (2, 2)).mean(axis=0).tolist() for one in free)
                self._missed[content] = [
                    Miss(one.label, *middle) for one, middle in zip(free, middles, strict=True)
                ]
        self._right[content] = right

    def answer(self, question: Question) -> Answer:
        if question.place is None:
            own, *surer = question.boxes
            return Answer(bool(self._right[question.content][own]) and own not in surer)
        for halvings in range(12):
            x0, y0, x1, y1 = question.part(halvings)
            missed = [
                m for m in self._missed[question.content] if x0 <= m.x < x1 and y0 <= m.y < y1
            ]
            if len(missed) <= MOST_MARKS:
                break
        return Answer(not missed, tuple(missed), halvings)
