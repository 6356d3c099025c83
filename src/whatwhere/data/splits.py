"""Splits that hold each class in proportion, and never part pictures that belong together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from whatwhere.arrays import Bools, Ints
from whatwhere.data.near_duplicates import joined, most_copies
from whatwhere.data.targets import Targets

FOLDS = 5


def connected_groups(*groupings: Sequence[Hashable | None]) -> Ints:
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


def with_copies(groups: Ints, copies: Ints) -> Ints:
    """(pictures,) the groups, joined by the copies that they share, short of a long chain.

    A few look-alikes can link nearly all groups. The other folds could then teach nothing of them.
    """
    chained = connected_groups(groups.tolist(), copies.tolist())
    most = max(most_copies(len(groups)), len(groups) // FOLDS)
    is_short = np.bincount(chained)[chained] <= most
    return connected_groups(groups.tolist(), np.where(is_short, chained, -1 - groups).tolist())


@dataclass(frozen=True)
class GroupedSplitter:
    """Splits known pictures in whole ``groups``: (pictures,) numbers from 0.

    Negative pictures count as a class.
    """

    targets: Targets
    groups: Ints

    def folds(self, rng: np.random.Generator, folds: int = FOLDS) -> Ints:
        """(pictures,) fold numbers from 0. No fold is empty, so few groups make fewer folds.

        From the group that weighs most in any class, each goes to the fold that has least of its
        classes.
        """
        sizes, outcomes = np.bincount(self.groups), self.targets.outcomes
        shares = np.zeros((len(sizes), outcomes.shape[1]), np.float32)
        pictures, labels = np.nonzero(outcomes)
        np.add.at(shares, (self.groups[pictures], labels), 1 / outcomes.sum(axis=0)[labels])
        folds = min(folds, len(shares))
        held, fold_sizes = np.zeros((folds, outcomes.shape[1])), np.zeros(folds)
        fold_of = np.empty(len(shares), np.intp)
        for group in np.lexsort((rng.random(len(shares)), -shares.max(axis=1))):
            fold = np.lexsort((fold_sizes, held @ shares[group]))[0]
            held[fold] += shares[group]
            fold_sizes[fold] += sizes[group]
            fold_of[group] = fold
        return fold_of[self.groups]

    def hold_out(self, share: float, preferred: Bools, rng: np.random.Generator) -> Bools:
        """(pictures,) True for about ``share`` of them.

        Groups are tried by their share of preferred pictures. A first round takes those that bring
        the classes nearer to their quotas, and a second those that bring the total nearer. Every
        class keeps a group for training, so all may be False.
        """
        sizes, outcomes = np.bincount(self.groups), self.targets.outcomes
        contents = np.zeros((len(sizes), outcomes.shape[1]), np.int32)
        np.add.at(contents, self.groups, outcomes)
        totals = np.maximum(contents.sum(axis=0), 1)
        order = np.lexsort((rng.random(len(sizes)), -np.bincount(self.groups, preferred) / sizes))
        chosen, held, count = np.zeros(len(sizes), bool), np.zeros_like(totals), 0

        def can_be_spared(group: int) -> bool:
            return bool((held + contents[group] < totals).all())

        for by_class in (True, False):
            for group in order[~chosen[order]]:
                # Adding n to h brings it nearer to a quota q where h + n / 2 < q.
                if by_class:
                    excess = contents[group] @ ((held + contents[group] / 2) / totals - share)
                else:
                    excess = count + sizes[group] / 2 - share * len(self.groups)
                if excess < 0 and can_be_spared(group):
                    chosen[group] = True
                    count += sizes[group]
                    held += contents[group]
        if not count and (spare := list(filter(can_be_spared, order))):
            chosen[min(spare, key=sizes.__getitem__)] = True
        return chosen[self.groups]


def learnable_elsewhere(targets: Targets, folds: Ints) -> Bools:
    """(pictures,) whether the other folds show all of a picture's classes, or negatives if it is.

    Where they do not, a held-out score says nothing about the model or about the label.
    """
    outcomes = targets.outcomes
    elsewhere = np.stack([outcomes[folds != fold].any(axis=0) for fold in range(folds.max() + 1)])
    return np.asarray((elsewhere[folds] | ~outcomes).all(axis=1))
