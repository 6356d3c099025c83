"""Which objects are found, under which names, and what they say of their picture.

An object i is real with probability sᵢ, and then of class c with probability qᵢc. As in MILSS, a
picture shows c unless none of its objects is one: P(c) = 1 − Πᵢ (1 − sᵢ qᵢc), the Noisy-OR.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.logits import expit, logit, softmax
from whatwhere.methods.deep.candidates import Candidates

FOUND = 0.35
"""An object is found from this probability. The F1 is highest where that is half of the F1."""

FAINTEST = 0.02
"""The best object of a label is found from this one. Any other candidate is dropped below it."""

STEEPNESS = 2.5
"""An object's odds follow this power of the detector's score."""

SUREST, STRONGEST = 0.99, 7.0
"""Bounds on an object's probability, and on the log-odds of a picture's class."""

MISSED, OTHER_CLASS = 0.05, 0.5
"""The chance that a label's object has no candidate, and the weight of names that are no label."""


@dataclass(frozen=True)
class Decision:
    """Each is (classes,).

    Attributes:
        levels: The detector's score at which an object is just found.
        loose: Whether a person draws its boxes otherwise than tight round the mask.
    """

    levels: Floats
    loose: Bools

    def calibrated(self, objects: Candidates) -> Candidates:
        """With probabilities in place of the detector's scores."""
        return calibrated(objects, names(objects) @ self.levels)


def calibrated(objects: Candidates, level: Floats | float) -> Candidates:
    """With probabilities, of which the detector's score ``level`` is just found."""
    above = np.log(objects.scores / level + 1e-9)
    scores = np.minimum(expit(STEEPNESS * above + logit(FOUND)), SUREST)
    return replace(objects, scores=scores.astype(np.float32))


def names(objects: Candidates) -> Floats:
    """(objects, classes) q."""
    return np.asarray(softmax(objects.cues["logits"], axis=1))


def evidence(objects: Candidates) -> Floats:
    """(classes,) log-odds. Probabilities are squared, so that many faint ones add up to little."""
    rates = -np.log1p(-np.square(objects.scores[:, None] * names(objects))).sum(axis=0)
    return np.asarray(np.log(np.expm1(rates.clip(np.exp(-STRONGEST), STRONGEST))), np.float32)


def named(objects: Candidates, labels: Sequence[int]) -> Candidates:
    """Best first, given that the picture shows some labels and no others. ``found`` is a cue.

    Each label must be on some object. So the odds that i is c are divided by the probability that
    c is there without i, and an object takes a name that no other can bear.
    """
    if not (len(objects) and len(labels)):
        return objects[:0].with_cues(found=np.zeros(0, np.float32))
    q = names(objects)
    own = q[:, labels] + 1e-6
    absent = np.log1p(-SUREST * objects.scores[:, None] * own)
    without = np.exp(absent.sum(axis=0) - absent) * (1 - MISSED / q.shape[1])
    odds = own / (1 - without)
    others = OTHER_CLASS * (1 - own.sum(axis=1)).clip(0)
    scores = objects.scores * odds.max(axis=1) / (odds.sum(axis=1) + others)
    ranked = replace(objects, labels=np.array(labels)[odds.argmax(axis=1)], scores=scores)
    ranked = ranked[scores >= FAINTEST].best_first()
    found = ranked.scores >= FOUND
    found[np.unique(ranked.labels, return_index=True)[1]] = True
    return ranked.with_cues(found=found.astype(np.float32))
