"""How the model's answers compare with the given labels, as the report's tables and plots.

Arguments are (pictures, classes), of pictures that the model did not learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.data.targets import Targets

NONE = "none of them"
MOST_CONFUSED = 21
CALIBRATION_BINS = 10
THRESHOLDS = np.arange(1, 100) / 100


class Confusion(NamedTuple):
    """Given labels down, answers across. ``whole`` says that no class was left out."""

    names: list[str]
    counts: Ints
    totals: Ints
    whole: bool


class Bin(NamedTuple):
    """Answers of like confidence: its mean, the share that were right, and how many they are."""

    confidence: float
    right: float
    answers: int


class Tradeoff(NamedTuple):
    """At one threshold, the share of labels that are missed and of pictures with a false one."""

    threshold: float
    missed: float
    false_alarms: float


@dataclass(frozen=True)
class Mistakes:
    """``exact`` is the share of pictures that get just their labels, ``found`` that of labels."""

    pictures: int
    exact: float
    found: float
    confusion: Confusion
    calibration: list[Bin]
    tradeoff: list[Tradeoff]

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        given: Bools,
        answers: Bools,
        probabilities: Floats,
        *,
        exclusive: bool,
    ) -> Self:
        return cls(
            pictures=len(given),
            exact=(given == answers).all(axis=1).mean(),
            found=(given & answers).sum() / max(given.sum(), 1),
            confusion=confusion(classes, given, answers),
            calibration=calibration(given, probabilities, exclusive=exclusive),
            tradeoff=tradeoff(given, probabilities),
        )


def confusion(classes: Sequence[str], given: Bools, answers: Bools) -> Confusion:
    """A missed label is set against each false one of its picture, or else against none."""

    def or_none(labels: Bools) -> Floats:
        return Targets.all_known(labels).outcomes.astype(np.float32)

    counts = (or_none(given & ~answers).T @ or_none(answers & ~given)).astype(int)
    np.fill_diagonal(
        counts, [*(given & answers).sum(axis=0), (~(given | answers)).all(axis=1).sum()]
    )
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    used = np.flatnonzero(involved)
    shown = used
    if len(used) > MOST_CONFUSED:
        errors = counts * ~np.eye(len(counts), dtype=bool)
        worst = np.argsort(-errors, axis=None, kind="stable")[: np.count_nonzero(errors)]
        pairs = np.column_stack(np.unravel_index(worst, errors.shape)).ravel().tolist()
        shown = np.array(list(dict.fromkeys(pairs))[:MOST_CONFUSED], int)
    names = [[*classes, NONE][index] for index in shown]
    totals = counts.sum(axis=1)[shown]
    return Confusion(names, counts[np.ix_(shown, shown)], totals, len(shown) == len(used))


def calibration(given: Bools, probabilities: Floats, *, exclusive: bool = True) -> list[Bin]:
    """How often a class is a given one, by its probability: the likeliest, or else every one."""
    confidence, right = probabilities.ravel(), given.ravel()
    if exclusive:
        confidence = probabilities.max(axis=1)
        right = given[np.arange(len(given)), probabilities.argmax(axis=1)]
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return [
        Bin(confidence[bins == at].mean(), right[bins == at].mean(), int((bins == at).sum()))
        for at in np.unique(bins)
    ]


def tradeoff(given: Bools, probabilities: Floats) -> list[Tradeoff]:
    """What one threshold for all classes would cost, at each of ``THRESHOLDS``."""
    true = np.sort(probabilities[given])
    false = np.sort(np.where(given, 0, probabilities).max(axis=1))
    missed = np.searchsorted(true, THRESHOLDS) / max(len(true), 1)
    false_alarms = 1 - np.searchsorted(false, THRESHOLDS) / len(false)
    return list(map(Tradeoff, THRESHOLDS, missed, false_alarms))
