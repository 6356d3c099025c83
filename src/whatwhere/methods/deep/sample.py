"""The bounded part of a training set that is held in memory."""

import numpy as np

from whatwhere.arrays import Bools, Ints


def balanced_sample(targets: Bools, size: int, rng: np.random.Generator) -> Ints:
    """Sorted picture indices, taken from each class in turn. Negative pictures count as a class.

    Every class has at least one, whatever the size.
    """
    outcomes = np.column_stack([targets, ~targets.any(axis=1)])
    order = rng.permutation(len(targets))
    turn = np.full(len(targets), len(targets))
    for shows in outcomes.T:
        pictures = order[shows[order]]
        turn[pictures] = np.minimum(turn[pictures], np.arange(len(pictures)))
    chosen = order[np.argsort(turn[order], kind="stable")]
    return np.sort(chosen[: max(size, int((turn == 0).sum()))])
