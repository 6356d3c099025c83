"""Folds that hold each class in equal shares, and never part pictures that belong together."""

from collections.abc import Hashable, Sequence

import numpy as np

from whatwhere.arrays import Bools, Ints
from whatwhere.evaluation.near_duplicates import joined

FOLDS = 5


def lumps(*groupings: Sequence[Hashable | None]) -> Ints:
    """(pictures,) numbers from 0, equal where any grouping has the same value. None joins none."""
    count = len(groupings[0])
    firsts: dict[tuple[int, Hashable], int] = {}
    links = [
        (picture, firsts.setdefault((kind, value), picture))
        for kind, grouping in enumerate(groupings)
        for picture, value in enumerate(grouping)
        if value is not None
    ]
    first, second = np.array(links, np.intp).reshape(-1, 2).T
    return joined(count, first, second)


def assign_folds(targets: Bools, lump: Ints, rng: np.random.Generator, folds: int = FOLDS) -> Ints:
    """(pictures,) fold numbers from 0. No fold is empty, so few lumps make fewer folds.

    From the lump that weighs most in any class, each goes to the fold that has least of its
    classes. Negative pictures count as a class.
    """
    outcomes = np.column_stack([targets, ~targets.any(axis=1)])
    shares = np.zeros((lump.max() + 1, outcomes.shape[1]), np.float32)
    pictures, labels = np.nonzero(outcomes)
    np.add.at(shares, (lump[pictures], labels), 1 / outcomes.sum(axis=0)[labels])
    sizes = np.bincount(lump)
    folds = min(folds, len(shares))
    held, fold_sizes = np.zeros((folds, outcomes.shape[1])), np.zeros(folds)
    fold_of = np.empty(len(shares), np.intp)
    for index in np.lexsort((rng.random(len(shares)), -shares.max(axis=1))):
        fold = np.lexsort((fold_sizes, held @ shares[index]))[0]
        held[fold] += shares[index]
        fold_sizes[fold] += sizes[index]
        fold_of[index] = fold
    return fold_of[lump]


def learnable_elsewhere(targets: Bools, folds: Ints) -> Bools:
    """(pictures,) whether the other folds show all of a picture's classes, or negatives if it is.

    Where they do not, a held-out score says nothing about the model or about the label.
    """
    outcomes = np.column_stack([targets, ~targets.any(axis=1)])
    elsewhere = np.stack([outcomes[folds != fold].any(axis=0) for fold in range(folds.max() + 1)])
    return np.asarray((elsewhere[folds] | ~outcomes).all(axis=1))
