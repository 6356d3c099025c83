"""What is known of how good a job is: of its labels, and of its objects."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from whatwhere.model.answers import pooled
from whatwhere.outputs.audit.measurement import Measurement
from whatwhere.outputs.audit.stored import against_truth, audit_of
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.label_record import LabelRecord
from whatwhere.outputs.store import Store
from whatwhere.outputs.survey import Survey

FEWEST_CHECKED = 10
"""From so many, a class's checked objects say more of its outlines than its labels do."""


@dataclass(frozen=True)
class Counts:
    """The objects of one class, or of all.

    Attributes:
        vouched: On pictures that a person drew or approved. With ``unchecked``, they are those of
            counts.csv.
        unchecked: On the other pictures.
        doubtful: Weighed there and not found, so that no file or page shows them.
        expected: The sum of the unchecked ones' scores, for classes that were learned.
        labels: On pictures that nobody has reviewed, where a burst counts once.
        unoutlined: Those of the labels that have no object.
        found, right, true: As in ``Tally``, on the pictures that a person drew or reviewed.
    """

    vouched: int = 0
    unchecked: int = 0
    doubtful: int = 0
    expected: float = 0.0
    labels: int = 0
    unoutlined: int = 0
    found: int = 0
    right: int = 0
    true: int = 0

    @classmethod
    def total(cls, counts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, counts), strict=True)))

    @property
    def objects(self) -> int:
        return self.vouched + self.unchecked

    @property
    def estimate(self) -> float:
        """The share of the unchecked objects that are right, if scores are probabilities."""
        return self.expected / self.unchecked if self.unchecked else math.nan


@dataclass(frozen=True)
class Assessment:
    """A job's objects, by class and in all, and what is known of them.

    Attributes:
        record: Of the job's own labelled pictures, or else the one that its model has kept.
        unlearned: The classes whose labels the model tells no better than chance, unless enough of
            their outlines were checked.
        measured: By true boxes or by an audit. Nothing else measures.
        audit_begun: Questions were answered, though they may be too few or of other objects.
        audit_ended: The audit has seen enough.
    """

    survey: Survey
    classes: dict[str, Counts]
    total: Counts
    record: LabelRecord | None
    unlearned: tuple[str, ...]
    measured: Measurement | None
    audit_begun: bool
    audit_ended: bool

    @classmethod
    def of(
        cls, store: Store, decisions: Mapping[str, Decision], survey: Survey | None = None
    ) -> Self:
        """``survey`` is the store's, if it has been made already."""
        survey = survey or Survey(store, decisions)
        names, answers = survey.job.classes, survey.answers
        record = LabelRecord.of(answers) if answers else store.model.record if store.model else None
        unlearned = np.zeros(len(names), bool)
        if answers:
            unlearned = answers.unlearned | answers.learned_nothing
        unlearned &= np.array([survey.checked[name].found < FEWEST_CHECKED for name in names], bool)
        objects = survey.objects
        vouched = survey.vouched[objects["picture"]]
        counted = [
            np.bincount(objects["label"][chosen], minlength=len(names))
            for chosen in (vouched, ~vouched)
        ]
        scores = objects["score"] * ~vouched
        expected = np.bincount(objects["label"], scores, len(names)) * ~unlearned
        reviewed = pooled((survey.vouched | survey.rejected)[:, None], survey.bags)
        labels = (pooled(survey.labels, survey.bags) & ~reviewed).sum(axis=0)
        columns = (*counted, survey.doubtful, expected, labels, survey.without_object().sum(axis=0))
        classes = {
            name: Counts(*row, **survey.checked[name]._asdict())
            for name, *row in zip(names, *(column.tolist() for column in columns), strict=True)
        }
        audit = audit_of(store, decisions)
        return cls(
            survey,
            classes,
            Counts.total(classes.values()),
            record,
            tuple(name for name, failed in zip(names, unlearned, strict=True) if failed),
            against_truth(store) or (audit.measurement if audit else None),
            audit_begun=audit is not None,
            audit_ended=audit is not None and not audit.next_round(),
        )

    @property
    def learned_nothing(self) -> bool:
        """On pictures that it had not learned from, it is no better than chance at the labels."""
        return self.record is not None and self.record.like_chance

    @property
    def all_reviewed(self) -> bool:
        """A person has seen every picture, but for those that they called negative."""
        survey = self.survey
        negative = survey.known & ~survey.given.any(axis=1) & (survey.job.kind == "label")
        return bool(survey.vouched.any() and (survey.vouched | survey.rejected | negative).all())
