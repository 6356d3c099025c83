"""Bounded samples of a training set, in which no class is lost."""

import numpy as np

from whatwhere.arrays import Bools, Ints


def balanced_sample(targets: Bools, size: int, rng: np.random.Generator) -> Ints:
    """Sorted row indices, taken from each class in turn. Rows of no class count as a class.

    ``targets`` is (rows, classes). Every class has at least one row, whatever the size.
    """
    outcomes = np.column_stack([targets, ~targets.any(axis=1)])
    order = rng.permutation(len(targets))
    turn = np.full(len(targets), len(targets))
    for shows in outcomes.T:
        rows = order[shows[order]]
        turn[rows] = np.minimum(turn[rows], np.arange(len(rows)))
    chosen = order[np.argsort(turn[order], kind="stable")]
    return np.sort(chosen[: max(size, int((turn == 0).sum()))])
