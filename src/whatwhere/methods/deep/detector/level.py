"""The detector's score from which an object is found, fitted to held-out detections.

There is no truth to go by. The evidence is that the first objects agree with right detections,
that every detection in a negative picture is false, and that every label is on some object.
"""

from itertools import product

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.data.targets import Targets
from whatwhere.logits import softmax
from whatwhere.methods.deep.classify.decision import FOUND, calibrated, named
from whatwhere.methods.deep.detector.lesson import Objects
from whatwhere.methods.deep.select.fusion import matches

LEVELS, USUAL_LEVEL = np.geomspace(0.18, 0.58, 9), 0.35
"""Those that are tried, and the one before anything is known."""

SAME_F1 = 0.01
"""Levels whose F1 is within about this of the best are averaged."""

UNKNOWN = 0.5
"""The chance that a detection is false, if the selector lacks it. That misses many things."""

NEARLY_AS_CLEAR = 0.75
"""An object with this share of a usual first one's score is found, unless negatives get such."""

PRIOR_OBJECTS = 8
"""A class's F1 shrinks to that of all, as by so many objects."""


def fit_level(detections: Objects, first: Objects, examples: Objects, targets: Targets) -> float:
    """From all pictures' detections, best first, and the labelled ones' ``first`` objects."""
    if examples:
        # What examples taught shares the detections' mistakes, so only its found objects count.
        found = {index: own[own.scores >= FOUND] for index, own in first.items()}
        return _agreed(detections, [one for one in (found, examples) if one], targets, 1)
    best = [own.scores[: len(targets.labels(index))] for index, own in detections.items()]
    usual = np.median(np.concatenate(best))
    agreed = min(_agreed(detections, [first], targets, UNKNOWN), NEARLY_AS_CLEAR * usual)
    return float(max(agreed, _above_negatives(detections, targets), LEVELS[0]))


def f1(objects: Objects, reference: Objects, targets: Targets, unknown: float = 1) -> Floats:
    """(classes,) of those that are found. To miss a doubtful one costs only its score.

    Args:
        unknown: The weight of one that the reference lacks.
    """
    right, total = np.zeros(targets.classes), np.zeros(targets.classes)
    for index, own in objects.items():
        ranked, true = named(own, targets.labels(index)), reference[index]
        found = ranked[ranked.cues["found"] > 0]
        pairs = matches(found, true, by_name=True)
        counted = (true.scores >= FOUND) | np.isin(range(len(true)), pairs)
        np.add.at(right, found.labels[pairs >= 0], 2)
        np.add.at(total, found.labels, np.where(pairs >= 0, 1, unknown))
        np.add.at(total, true.labels, np.where(counted, 1, true.scores))
    overall = (right.sum() + 1) / (total.sum() + 2)
    return np.asarray((right + PRIOR_OBJECTS * overall) / (total + PRIOR_OBJECTS))


def _agreed(
    detections: Objects, references: list[Objects], targets: Targets, unknown: float
) -> float:
    """The level of the best mean F1."""
    scores = 0 * LEVELS
    for (place, level), own in product(enumerate(LEVELS), references):
        found = {index: calibrated(detections[index], level) for index in own}
        scores[place] += f1(found, own, targets, unknown).mean() / len(references)
    return float(softmax(scores / SAME_F1) @ LEVELS)


def _above_negatives(detections: Objects, targets: Targets) -> float:
    """The level below which a negative gets half as many as a labelled picture gets further ones.

    A label's first object is found at any level, and so does not count.
    """
    further, false = list[Floats](), list[Floats]()
    for index, own in detections.items():
        labels = len(targets.labels(index))
        (further if labels else false).append((own.scores[labels:, None] >= LEVELS).sum(axis=0))
    if not false:
        return 0
    return float(LEVELS[np.argmax(np.mean(further, axis=0) - 2 * np.mean(false, axis=0))])
