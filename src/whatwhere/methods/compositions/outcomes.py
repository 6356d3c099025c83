"""Label sets as the exclusive outcomes that NKDA tells apart, and back to each class's logit.

The outcomes are the classes, then "none of them" if there are negative pictures. A picture with
several labels is an example of each.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.methods.method import Fit, Parameters, Scores, TrainingSet
from whatwhere.runtime.parallel import one_thread

ParametersT = TypeVar("ParametersT", bound=Parameters)

MOST_PICTURES = 10_000
"""Held in memory, and shared equally among the outcomes."""

FEWEST_PER_OUTCOME = 60
"""What an outcome may always have of them, however many outcomes there are."""

ENOUGH_HELD_OUT = 600
"""Pictures after which no further fold is held out, since each fold costs a whole fit."""

Examples = list[list[Arrays]]
"""For each outcome, the signatures of one or more pictures."""


class Outcomes(NamedTuple):
    """The number of classes, and (outcomes,) which had pictures to be learned from."""

    classes: int
    learned: Bools

    def class_logits(self, log_posterior: Floats) -> Floats:
        """(classes,) from the learned outcomes' logs: against "none of them", or else their mean.

        An outcome that a fold left without pictures ranks below all others.
        """
        logs = np.full(len(self.learned), log_posterior.min() - 1, np.float64)
        logs[self.learned] = log_posterior
        base = logs[-1] if len(logs) > self.classes else logs.mean()
        return np.asarray(logs[: self.classes] - base)

    def position(self, label: int) -> int:
        """A class's place among the learned outcomes."""
        return int(self.learned[:label].sum())

    def to_arrays(self) -> Arrays:
        return {"learned": self.learned, "classes": np.array(self.classes)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(int(arrays["classes"]), arrays["learned"])


def learn_outcomes(
    training: TrainingSet,
    fit: Callable[[Examples, Outcomes], ParametersT],
    score: Callable[[Arrays, ParametersT], Scores],
    rng: np.random.Generator,
) -> Fit[ParametersT]:
    """Fit on a bounded sample, and again without each of the first folds to score those."""
    targets, folds = training.targets, training.folds
    shown = targets.outcomes if targets.negative.any() else targets.matrix
    quota = max(MOST_PICTURES // shown.shape[1], FEWEST_PER_OUTCOME)
    samples = [rng.permutation(np.flatnonzero(column))[:quota] for column in shown.T]
    read = {index: training.signatures[index] for index in np.unique(np.concatenate(samples))}

    def fit_without(fold: int | None) -> ParametersT:
        left = [[read[i] for i in sample if folds[i] != fold] for sample in samples]
        learned = np.array([bool(pictures) for pictures in left])
        return fit([pictures for pictures in left if pictures], Outcomes(targets.classes, learned))

    sizes = np.bincount(folds[targets.known])
    enough = np.searchsorted(np.cumsum(sizes), ENOUGH_HELD_OUT) + 1 if len(sizes) > 1 else 0
    out_of_fold = {}
    with one_thread():
        for fold in training.progress.track([*range(min(enough, len(sizes))), None], "Learning"):
            parameters = fit_without(fold)
            for index in np.flatnonzero(folds == fold).tolist():
                out_of_fold[index] = score(training.signatures[index], parameters)
    return Fit(parameters, out_of_fold)
