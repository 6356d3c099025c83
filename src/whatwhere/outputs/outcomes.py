"""What became of labelled pictures under a model, and the kinds of error that are counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, get_args

import numpy as np

from whatwhere.arrays import Bools, Ints
from whatwhere.model.answers import pooled
from whatwhere.results import Disposition

DISPOSITIONS: tuple[Disposition, ...] = get_args(Disposition)
MISSED = "missed:"

_TITLES = {
    "bad_passed": "Bad pictures that pass",
    "good_not_passed": "Good pictures that fail or are held",
    "good_failed": "Good pictures that fail",
    "wrong_labels": "Pictures with a wrong label",
}


class Share(NamedTuple):
    """So many of so many."""

    part: int
    whole: int

    @classmethod
    def of(cls, marked: Bools) -> Self:
        return cls(int(marked.sum()), len(marked))

    @property
    def value(self) -> float:
        return self.part / self.whole

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        from scipy.stats import binomtest

        low, high = binomtest(self.part, self.whole).proportion_ci(0.95, "wilson")
        return low, high

    def __str__(self) -> str:
        return f"{self.part:,} of {self.whole:,}, {self.value:5.1%}"


class Errors(NamedTuple):
    """(rows,) which have an error of some kind, and which could have had one."""

    made: Bools
    among: Bools

    @property
    def share(self) -> Share:
        return Share.of(self.made[self.among])


@dataclass(frozen=True)
class Outcomes:
    """Rows are pictures, or bursts of them.

    Attributes:
        given, answered: (rows, classes), the user's labels and the model's.
        bad: (rows,) it has a label, if only one that is none of the classes.
        decisions: (rows,) places in ``DISPOSITIONS``.
    """

    classes: Sequence[str]
    given: Bools
    answered: Bools
    bad: Bools
    decisions: Ints

    def by_burst(self, bags: Ints) -> Self:
        """A burst has every label of its pictures, and the gravest of their decisions."""
        labels = (pooled(own, bags) for own in (self.given, self.answered, self.bad))
        given, answered, bad = labels
        return type(self)(self.classes, given, answered, bad, pooled(self.decisions, bags))

    def errors(self) -> dict[str, Errors]:
        """By name, each kind that some row could have."""
        passed, failed = (self.decisions == DISPOSITIONS.index(one) for one in ("pass", "fail"))
        labels = np.full(len(self.bad), bool(self.classes))
        kinds = {
            "bad_passed": (passed, self.bad),
            "good_not_passed": (~passed, ~self.bad),
            "good_failed": (failed, ~self.bad & labels),
            "wrong_labels": ((self.given != self.answered).any(axis=1), labels),
        }
        for at, label in enumerate(self.classes):
            kinds[MISSED + label] = ~self.answered[:, at], self.given[:, at]
        errors = {name: Errors(made & among, among) for name, (made, among) in kinds.items()}
        return {name: each for name, each in errors.items() if each.among.any()}


def title_of(name: str) -> str:
    """Of a kind of error."""
    return _TITLES.get(name) or f"Pictures of {name.removeprefix(MISSED)} without that label"


def in_percent(shares: Sequence[float]) -> list[float]:
    """As JSON has them."""
    return [round(100 * float(share), 6) for share in shares]
