"""How the model's answers compare with the given labels, as the report's tables and plots.

Arguments are (pictures, classes), of pictures that the model did not learn from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.data.targets import Targets
from whatwhere.model.answers import pooled
from whatwhere.model.decision import DecisionRule
from whatwhere.model.operating_point import reach
from whatwhere.outputs.outcomes import Share
from whatwhere.outputs.survey import Survey

NONE = "none of them"
MOST_CONFUSED = 21
MOST_MIX_UPS = 8
CALIBRATION_BINS = 10
THRESHOLDS = np.arange(1, 100) / 100


class MixUp(NamedTuple):
    """A given label, the answer in its place, and how often."""

    given: str
    answer: str
    times: int


class Confusion(NamedTuple):
    """Given labels down, answers across. ``whole`` says that no class was left out."""

    names: list[str]
    counts: Ints
    totals: Ints
    whole: bool
    commonest: list[MixUp]


class Bin(NamedTuple):
    """Answers of like confidence: its mean, the share that were right, and how many they are."""

    confidence: float
    right: float
    answers: int


class Tradeoff(NamedTuple):
    """What a threshold costs.

    Attributes:
        missed: Of the given labels.
        false_alarms: The negative pictures that get a label, which on a line are the good parts
            that fail. Where there are none, the pictures with a false label, of all.
    """

    threshold: float
    missed: Share
    false_alarms: Share


@dataclass(frozen=True)
class Mistakes:
    """The tables and plots of some answers."""

    confusion: Confusion
    calibration: list[Bin]
    tradeoff: list[Tradeoff]
    now: Tradeoff

    @classmethod
    def of(cls, survey: Survey, rule: DecisionRule) -> Self | None:
        if (answers := survey.answers) is None:
            return None
        rows = survey.judged
        highest = highest_thresholds(survey.probabilities[rows], survey.answered[rows], rule)
        return cls(
            confusion=confusion(survey.job.classes, answers.given, answers.answered),
            calibration=calibration(answers.given, answers.probabilities, exclusive=rule.exclusive),
            tradeoff=tradeoff(answers.given, pooled(highest, survey.bags[rows])),
            now=tradeoff(answers.given, answers.answered.astype(float))[0],
        )


def highest_thresholds(probabilities: Floats, answered: Bools, rule: DecisionRule) -> Floats:
    """``reach``, but 0 in a picture that was refused as a stranger, or for its objects' size."""
    refused = rule.decide(probabilities).any(axis=1) & ~answered.any(axis=1)
    return np.where(np.reshape(refused, (-1, 1)), 0, reach(rule, probabilities))


def confusion(classes: Sequence[str], given: Bools, answers: Bools) -> Confusion:
    """A missed label is set against each false one of its picture, or else against none."""

    def or_none(labels: Bools) -> Floats:
        return Targets.all_known(labels).outcomes.astype(np.float32)

    counts = (or_none(given & ~answers).T @ or_none(answers & ~given)).astype(int)
    np.fill_diagonal(
        counts, [*(given & answers).sum(axis=0), (~(given | answers)).all(axis=1).sum()]
    )
    pairs = np.argwhere(counts * ~np.eye(len(counts), dtype=bool))
    pairs = pairs[np.argsort(-counts[*pairs.T], kind="stable")]
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    used = np.flatnonzero(involved)
    shown = used
    if len(used) > MOST_CONFUSED:
        shown = np.array(list(dict.fromkeys(pairs.ravel().tolist()))[:MOST_CONFUSED], int)
    names = [*classes, NONE]
    return Confusion(
        names=[names[index] for index in shown],
        counts=counts[np.ix_(shown, shown)],
        totals=counts.sum(axis=1)[shown],
        whole=len(shown) == len(used),
        commonest=[MixUp(names[a], names[b], counts[a, b]) for a, b in pairs[:MOST_MIX_UPS]],
    )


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


def tradeoff(given: Bools, highest: Floats) -> list[Tradeoff]:
    """What one threshold for all classes would cost, at each of ``THRESHOLDS``.

    Args:
        highest: From ``highest_thresholds``.
    """
    true, false = highest[given], np.where(given, 0, highest).max(axis=1)
    if (negative := ~given.any(axis=1)).any():
        false = false[negative]
    return [Tradeoff(at, Share.of(true < at), Share.of(false >= at)) for at in THRESHOLDS]
