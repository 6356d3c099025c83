"""A model's labels beside the given ones. The terminal and the report take their figures here."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Bools, Floats, Ints

T = TypeVar("T", bound=np.generic)

LEAST_AUROC = 0.6
"""Under this, scores are too near to chance to be of use, however many pictures show it."""

CLEAR_AUROC = 0.8
"""From this, scores count as learned, however few pictures show it."""

SIGNIFICANT = 2.33
"""Standard errors above chance that scores between the two must reach: luck does 1 time in 100."""

MOST_ERROR = 0.17
"""Where luck alone moves the AUROC by more, as with four pictures a side, nothing is concluded."""


@dataclass(frozen=True)
class Answers:
    """Rows are pictures that the model did not learn from, or bursts of them.

    Attributes:
        given, answered: (rows, classes), the user's labels and the model's.
        probabilities: (rows, classes).
    """

    given: Bools
    answered: Bools
    probabilities: Floats

    @classmethod
    def of(cls, given: Bools, answered: Bools, probabilities: Floats, bags: Ints) -> Self:
        """From pictures. Those of one bag become one row, which shows what any of them shows."""
        return cls(pooled(given, bags), pooled(answered, bags), pooled(probabilities, bags))

    def __len__(self) -> int:
        return len(self.given)

    @cached_property
    def wrong(self) -> Bools:
        """(rows,) a label is missed, or a false one given."""
        return np.asarray((self.given != self.answered).any(axis=1))

    @cached_property
    def alarms(self) -> Bools:
        """(rows,) a false label is given."""
        return np.asarray((self.answered & ~self.given).any(axis=1))

    @property
    def exact(self) -> float:
        """The share of rows that get all their labels and no other."""
        return float(1 - self.wrong.mean())

    @property
    def found(self) -> float:
        """The share of the given labels that are answered; NaN if there are none."""
        return float(self.answered[self.given].mean()) if self.given.any() else np.nan

    @property
    def unlearned(self) -> Bools:
        """(classes,) the probability tells the class's rows from the rest no better than chance."""
        return _like_chance(*self._aurocs)

    @property
    def learned_nothing(self) -> bool:
        """The same of all the classes together, each weighted by how well it is measured."""
        aurocs, errors = self._aurocs
        if not (weights := errors**-2.0).any():
            return False
        return bool(_like_chance(float(np.average(aurocs, weights=weights)), weights.sum() ** -0.5))

    @cached_property
    def _aurocs(self) -> tuple[Floats, Floats]:
        """Each class's AUROC, and its standard error under chance, as in Mann and Whitney's test.

        A class that is in every row, or in none, has ½ and an infinite error.
        """
        shown = self.given.sum(axis=0).astype(float)
        pairs = shown * (len(self) - shown)
        columns = zip(self.probabilities.T, self.given.T, strict=True)
        from scipy.stats import rankdata

        ranks = np.array([rankdata(scores)[own].sum() for scores, own in columns])
        with np.errstate(divide="ignore", invalid="ignore"):
            aurocs = np.where(pairs > 0, (ranks - shown * (shown + 1) / 2) / pairs, 0.5)
            return aurocs, np.sqrt((len(self) + 1) / (12 * pairs))


def bags_of(bursts: Sequence[Hashable | None]) -> Ints:
    """A number for each picture, the same within a burst: the place of its first picture."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(b, at) if b else at for at, b in enumerate(bursts)], np.intp)


def pooled(values: NDArray[T], bags: Ints) -> NDArray[T]:
    """The highest of each bag's (pictures, classes) values, in the order of the bags' numbers."""
    order = np.argsort(bags, kind="stable")
    starts = np.unique(bags[order], return_index=True)[1]
    return np.maximum.reduceat(values[order], starts)


def _like_chance(auroc: Floats | float, error: Floats | float) -> Bools:
    needed = np.clip(0.5 + SIGNIFICANT * error, LEAST_AUROC, CLEAR_AUROC)
    return np.asarray((error <= MOST_ERROR) & (auroc < needed))
