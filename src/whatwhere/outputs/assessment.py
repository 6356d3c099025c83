"""How many of a job's objects are right: measured where a person has looked, or else estimated."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import binomtest

from whatwhere.model.answers import pooled
from whatwhere.outputs.survey import Survey

FEWEST_CHECKED = 10
"""The number of checked objects from which a measurement counts for more than an estimate."""


class Share(NamedTuple):
    """So many of so many."""

    part: int
    whole: int

    @property
    def value(self) -> float:
        """NaN for a share of nothing."""
        return self.part / self.whole if self.whole else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        low, high = binomtest(self.part, self.whole).proportion_ci(0.95, "wilson")
        return low, high


@dataclass(frozen=True)
class Counts:
    """The objects of one class, or of all.

    Attributes:
        vouched: Drawn or approved by a person. With ``unchecked``, they are those of counts.csv.
        unchecked: Found by the model, on pictures that nobody has reviewed.
        doubtful: Weighed there and not found, so that no file or page shows them.
        expected: The sum of the unchecked ones' scores, for classes that were learned.
        labels: On pictures that nobody has reviewed, where a burst counts once.
        unoutlined: Those of the labels that have no object.
        found, right, true: As in ``Tally``.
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

    @property
    def outlined(self) -> Share:
        """The labels that have an object."""
        return Share(self.labels - self.unoutlined, self.labels)

    @property
    def precision(self) -> Share:
        """On checked pictures, the model's objects that were right."""
        return Share(self.right, self.found)

    @property
    def recall(self) -> Share:
        """On checked pictures, the true objects that were found."""
        return Share(self.right, self.true)


@dataclass(frozen=True)
class Assessment:
    """A job's objects, by class and in all.

    Attributes:
        learned_nothing: On pictures that it had not learned from, the model is no better than
            chance at the labels.
        unlearned: The classes of which that holds, unless enough of their outlines were checked.
        probable: Scores may be read as probabilities of being right.
    """

    classes: dict[str, Counts]
    total: Counts
    learned_nothing: bool
    unlearned: tuple[str, ...]
    probable: bool

    @classmethod
    def of(cls, survey: Survey) -> Self:
        names, objects, answers = survey.job.classes, survey.objects, survey.answers
        nothing = answers is not None and answers.learned_nothing
        unlearned = answers.unlearned | nothing if answers else np.zeros(len(names), bool)
        # Where outlines were checked, that says more of them than the labels do.
        unlearned &= np.array([survey.checked[name].found < FEWEST_CHECKED for name in names], bool)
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
        return cls(
            classes,
            Counts.total(classes.values()),
            nothing,
            tuple(name for name, failed in zip(names, unlearned, strict=True) if failed),
            survey.job.calibrated and not nothing,
        )
