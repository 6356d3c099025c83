"""Precision, recall and F1 with their intervals, from how many objects are right and missed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Floats, Ints


class Interval(NamedTuple):
    """The likeliest value, and the limits that hold the true one 19 times in 20. NaN for none."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """From draws of a posterior. It is NaN if most of them are."""
        if 2 * len(defined := draws[~np.isnan(draws)]) < len(draws):
            return cls(math.nan, math.nan, math.nan)
        return cls(*np.quantile(defined, [0.5, 0.025, 0.975]).tolist())

    @property
    def margin(self) -> float:
        """Half its width, or 0 if there is nothing to measure."""
        return 0.0 if math.isnan(self.value) else (self.high - self.low) / 2


class Draws(NamedTuple):
    """What may be true of a job, given the answers so far.

    Attributes:
        found: (classes,) objects.
        right, missed: (draws, classes) those of them that are right, and the other true objects.
    """

    found: Ints
    right: Ints | Floats
    missed: Ints | Floats

    def precision(self) -> Floats:
        """(draws,) the share of all objects found that are right."""
        return _ratio(self.right.sum(axis=1), self.found.sum())

    def recall(self) -> Floats:
        """(draws,) the share of all true objects that are found."""
        return _ratio(self.right.sum(axis=1), (self.right + self.missed).sum(axis=1))

    def f1(self) -> Floats:
        """(draws,) the mean over the classes that have true objects, as in ``evaluate``."""
        true = self.right + self.missed
        by_class = np.where(true > 0, _ratio(2 * self.right, self.found + true), 0)
        return _ratio(by_class.sum(axis=1), (true > 0).sum(axis=1))

    def of_class(self, label: int) -> "Draws":
        return Draws(self.found[[label]], self.right[:, [label]], self.missed[:, [label]])


class Scores(NamedTuple):
    """Of one class, or of all."""

    precision: Interval
    recall: Interval
    f1: Interval

    @classmethod
    def of(cls, draws: Draws, right: int, wrong: int, missed: int) -> Self:
        """The counts are of the answers. What was never seen may not happen at all."""
        precision, recall, f1 = map(Interval.of, (draws.precision(), draws.recall(), draws.f1()))
        return cls(
            _opened(precision, not right, not wrong),
            _opened(recall, not right, not missed),
            _opened(f1, not right, not wrong + missed),
        )


@dataclass(frozen=True)
class Measurement:
    """How good the objects are.

    Attributes:
        objects, places: How many answers it rests on. Both are 0 if it comes from true boxes.
        unsure: The questions that the person could not answer, which are left out.
    """

    total: Scores
    classes: dict[str, Scores]
    objects: int = 0
    places: int = 0
    unsure: int = 0

    @classmethod
    def of(cls, classes: Sequence[str], draws: Draws, seen: Ints, **counts: int) -> Self:
        """``seen`` is (classes, 3): the objects that were answered right, wrong and missed."""
        by_class = {
            label: Scores.of(draws.of_class(at), *seen[at]) for at, label in enumerate(classes)
        }
        return cls(Scores.of(draws, *seen.sum(axis=0)), by_class, **counts)

    @property
    def weakest(self) -> str | None:
        """The class with the lowest F1, if there are several."""
        f1 = {label: own.f1.value for label, own in self.classes.items()}
        f1 = {label: value for label, value in f1.items() if not math.isnan(value)}
        return min(f1, key=f1.__getitem__) if len(f1) > 1 else None


def _opened(interval: Interval, to_zero: bool, to_one: bool) -> Interval:
    if math.isnan(interval.value):
        return interval
    return Interval(interval.value, 0 if to_zero else interval.low, 1 if to_one else interval.high)


def _ratio(part: Ints | Floats, whole: Ints | Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(part / whole)
