"""Label sets as the exclusive outcomes that NKDA tells apart, and back to each class's logit.

The outcomes are the classes, then "none of them" if there are negative pictures. A picture with
several labels is an example of each.
"""

from collections.abc import Callable

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.method import Evidence, Learned, TrainingSet
from whatwhere.runtime.parallel import one_thread

MOST_PICTURES = 10_000
"""Held in memory, and shared equally among the outcomes."""

FEWEST_PER_OUTCOME = 60
"""What an outcome may always have of them, however many outcomes there are."""

ENOUGH_HELD_OUT = 600
"""Pictures after which no further fold is held out, since each fold costs a whole fit."""

Examples = list[list[Arrays]]
"""For each outcome, the signatures of one or more pictures."""


def learn_outcomes(
    training: TrainingSet,
    fit: Callable[[Examples], Arrays],
    score: Callable[[Arrays, Arrays], Evidence],
    rng: np.random.Generator,
) -> Learned:
    """Fit on a bounded sample, and again without each of the first folds to score those."""
    classes, negative = training.targets.shape[1], ~training.targets.any(axis=1)
    shown = np.column_stack([training.targets, negative]) if negative.any() else training.targets
    quota = max(MOST_PICTURES // shown.shape[1], FEWEST_PER_OUTCOME)
    samples = [rng.permutation(np.flatnonzero(column))[:quota] for column in shown.T]
    read = {index: training.signatures[index] for index in np.unique(np.concatenate(samples))}

    def fit_without(fold: int) -> Arrays:
        left = [[read[i] for i in sample if training.folds[i] != fold] for sample in samples]
        return fit([pictures for pictures in left if pictures]) | {
            "learned": np.array([bool(pictures) for pictures in left]),
            "classes": np.array(classes),
        }

    sizes = np.bincount(training.folds)
    folds = np.searchsorted(np.cumsum(sizes), ENOUGH_HELD_OUT) + 1 if len(sizes) > 1 else 0
    held_out = {}
    with one_thread():
        for fold in training.progress.track([*range(min(folds, len(sizes))), -1], "Learning"):
            state = fit_without(fold)
            for index in np.flatnonzero(training.folds == fold).tolist():
                held_out[index] = score(training.signatures[index], state)
    return Learned(state, held_out)


def class_logits(log_posterior: Floats, state: Arrays) -> Floats:
    """(classes,) from the learned outcomes' logs: against "none of them", or else their mean.

    An outcome that a fold left without pictures ranks below all others.
    """
    learned, classes = state["learned"], int(state["classes"])
    logs = np.full(len(learned), log_posterior.min() - 1, np.float64)
    logs[learned] = log_posterior
    logits: Floats = logs[:classes] - (logs[-1] if len(logs) > classes else logs.mean())
    return logits


def outcome_of(label: int, state: Arrays) -> int:
    """A class's place among the learned outcomes."""
    return int(state["learned"][:label].sum())
