"""Which compositions are worth keeping (Ommer and Buhmann, section 2.3)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from whatwhere.algorithms.kmeans import farthest_first, kmeans, nearest, random_points
from whatwhere.algorithms.nkda.discriminants import fit_discriminants
from whatwhere.arrays import Bools, Floats, Ints

FEWEST_KEPT = 5
"""Compositions that a picture keeps, however irrelevant."""

MOST_CLUSTERED = 40_000
ROUNDS = 6

FEWEST_PER_PROTOTYPE = 10
"""Small training sets get fewer prototypes, so that a prior is more than a count of one."""

# The posterior of eq. 4 is smooth, with few landmarks, and is read at prototypes and not at
# its training rows. Both keep the entropies from being flattered.
_POSTERIOR_LANDMARKS = 16
_POSTERIOR_GAMMA = 0.5
_POSTERIOR_ALPHA = 1e-3


def learn_prototypes(
    classes: Sequence[Floats], most: int, rng: np.random.Generator, threads: int = 1
) -> tuple[Floats, Floats, Floats]:
    """Cluster each class's (candidates, features) together, and judge the clusters.

    Returns:
        The (prototypes, features) π; (prototypes, classes) P(π | c); and the (prototypes,)
        entropies of P(c | π), which is eq. 5 of eq. 4.
    """
    quota = MOST_CLUSTERED // len(classes) + 1
    samples = [random_points(rows, quota, rng) for rows in classes]
    pooled = np.concatenate(samples)
    prototypes = kmeans(pooled, random_points(pooled, _affordable(most, pooled), rng), ROUNDS)
    shares = class_shares(classes, prototypes)
    return prototypes, shares, entropies(samples, prototypes, rng, threads)


def spread_prototypes(rows: Floats, most: int, rng: np.random.Generator) -> Floats:
    """K-means on all the rows, from starts that lie far apart.

    Rare compositions then get small clusters of their own, and are the ones that eq. 6 discards.
    From random starts the clusters are of a size, and it discards half of every kind.
    """
    starts = farthest_first(rows, _affordable(most, rows), int(rng.integers(len(rows))))
    return kmeans(rows, rows[starts], ROUNDS)


def class_shares(classes: Sequence[Floats], prototypes: Floats) -> Floats:
    """(prototypes, classes) P(π | c)."""
    shares = [
        np.bincount(nearest(rows, prototypes), minlength=len(prototypes)) / len(rows)
        for rows in classes
    ]
    return np.stack(shares, axis=1, dtype=np.float32)


def entropies(
    classes: Sequence[Floats], prototypes: Floats, rng: np.random.Generator, threads: int
) -> Floats:
    """(prototypes,) eq. 5, of the posterior of eq. 4 that the classes' candidates teach."""
    posteriors = fit_discriminants(
        classes,
        rng,
        landmarks=_POSTERIOR_LANDMARKS,
        gamma=_POSTERIOR_GAMMA,
        alpha=_POSTERIOR_ALPHA,
        threads=threads,
    ).posteriors(prototypes)
    return np.asarray(entr(posteriors).sum(axis=1))


def prototype_costs(priors: Floats, entropies: Floats, weight: float) -> Floats:
    """Eq. 6: −P(π) + λ·H(P_π), with each term first scaled to [0, 1]."""
    return -_unit_range(priors) + weight * _unit_range(entropies)


def ranks(priors: Floats, entropies: Floats, weight: float) -> Ints:
    """Each prototype's place by that cost, from 0 for the most relevant."""
    costs = prototype_costs(priors, entropies, weight)
    return np.argsort(np.argsort(costs, kind="stable")).astype(np.int32)


def retain(ranks: Ints, relevant: float) -> Bools:
    """The candidates whose prototype ranks below ``relevant`` in cost, and always the best few."""
    kept = ranks < relevant
    kept[np.argsort(ranks, kind="stable")[:FEWEST_KEPT]] = True
    return kept


def _affordable(most: int, rows: Floats) -> int:
    return min(most, len(rows) // FEWEST_PER_PROTOTYPE + 1)


def _unit_range(values: Floats) -> Floats:
    scaled: Floats = (values - values.min()) / (np.ptp(values) or 1)
    return scaled
