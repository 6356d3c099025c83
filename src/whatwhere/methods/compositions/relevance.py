"""Which compositions are worth keeping (Ommer and Buhmann, section 2.3)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from whatwhere.algorithms.kmeans import kmeans, nearest
from whatwhere.algorithms.nkda.discriminants import fit_discriminants
from whatwhere.arrays import Bools, Floats, Ints

FEWEST_KEPT = 5
"""Compositions that a picture keeps, however irrelevant."""

MOST_CLUSTERED = 40_000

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
    samples = [rows[rng.permutation(len(rows))[:quota]] for rows in classes]
    pooled = np.concatenate(samples)
    prototypes = kmeans(pooled, min(most, len(pooled) // FEWEST_PER_PROTOTYPE + 1), rng, rounds=6)
    shares = [
        np.bincount(nearest(rows, prototypes), minlength=len(prototypes)) / len(rows)
        for rows in classes
    ]
    posteriors = fit_discriminants(
        samples,
        rng,
        landmarks=_POSTERIOR_LANDMARKS,
        gamma=_POSTERIOR_GAMMA,
        alpha=_POSTERIOR_ALPHA,
        threads=threads,
    ).posteriors(prototypes)
    return prototypes, np.stack(shares, axis=1, dtype=np.float32), entr(posteriors).sum(axis=1)


def prototype_costs(priors: Floats, entropies: Floats, weight: float) -> Floats:
    """Eq. 6: −P(π) + λ·H(P_π), with each term first scaled to [0, 1]."""
    return -_unit_range(priors) + weight * _unit_range(entropies)


def retain(ranks: Ints, relevant: float) -> Bools:
    """The candidates whose prototype ranks below ``relevant`` in cost, and always the best few."""
    kept = ranks < relevant
    kept[np.argsort(ranks, kind="stable")[:FEWEST_KEPT]] = True
    return kept


def _unit_range(values: Floats) -> Floats:
    scaled: Floats = (values - values.min()) / (np.ptp(values) or 1)
    return scaled
