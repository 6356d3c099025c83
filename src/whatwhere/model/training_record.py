"""What a model remembers of its training pictures: no pixels and no names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.model.answers import bags_of
from whatwhere.model.held_out import HeldOut

MOST_PICTURES = 20_000
MOST_PROBABILITIES = 1_000_000
"""The held-out record keeps within both, and so within about five megabytes."""

FEWEST_PER_OUTCOME = 2
"""Whatever the limits, so many pictures of each class, and of none, are kept."""


@dataclass(frozen=True)
class TrainingRecord:
    """Which pictures were learned from, and how they were answered while they were held out.

    The rows are held-out pictures. Of a large job they are a sample, in which the commonest classes
    are thinned first.

    Attributes:
        digests: Sorted: the first 64 bits of the digests of each training picture's file and of
            its pixels. Either tells the picture again.
        labels: (rows, classes) the true ones.
        probabilities: (rows, classes), calibrated.
        ood_scores, anomaly_scores: (rows,) as in ``Scores``. The latter is NaN for none.
        bags: (rows,) numbers, equal within a burst.
        held_out: How many pictures were held out in all.
    """

    digests: NDArray[np.uint64]
    labels: Bools
    probabilities: Floats
    ood_scores: Floats
    anomaly_scores: Floats
    bags: Ints
    held_out: Ints

    @classmethod
    def of(
        cls, held_out: HeldOut, digests: Sequence[Sequence[str]], bursts: Sequence[str | None]
    ) -> Self:
        """From each picture of the job: its digests, or none if it is unlabelled, and its burst."""
        targets, bags = held_out.targets, bags_of(bursts)
        known = np.flatnonzero(targets.known)
        # Digests are as good as random, and keep nothing of the order of the files.
        own = _short(digests[index][0] for index in known.tolist())
        of_bag = np.full(len(bags), np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(of_bag, bags[known], own)
        order = known[np.lexsort((own, of_bag[bags[known]]))]
        most = min(MOST_PICTURES, MOST_PROBABILITIES // max(targets.classes, 1))
        rows = order[_thinned(targets.outcomes[order], most)]
        return cls(
            np.unique(_short(one for own in digests for one in own)),
            targets.matrix[rows],
            held_out.probabilities[rows].astype(np.float32),
            held_out.ood_scores[rows].astype(np.float32),
            held_out.anomaly_scores[rows].astype(np.float32),
            np.cumsum(np.diff(bags[rows], prepend=bags[rows[:1]]) != 0, dtype=np.int32),
            np.array(len(known), np.int64),
        )

    def has(self, *digests: str) -> bool:
        """Whether any of some hexadecimal digests is that of a training picture."""
        wanted = _short(filter(None, digests))
        first, after = (np.searchsorted(self.digests, wanted, side) for side in ("left", "right"))
        return bool((after > first).any())

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)


def _short(digests: Iterable[str]) -> NDArray[np.uint64]:
    return np.array([int(one[:16], 16) for one in digests], np.uint64)


def _thinned(outcomes: Bools, most: int) -> Bools:
    """(rows,) about ``most`` of the (rows, outcomes): the first so many of each outcome."""
    turns = np.where(outcomes, outcomes.cumsum(axis=0), len(outcomes)).min(axis=1)
    if len(turns) <= most:
        return np.ones(len(turns), bool)
    return np.asarray(turns <= max(np.sort(turns)[most] - 1, FEWEST_PER_OUTCOME))
