"""The soft codebook (Ommer and Buhmann, eq. 1 and 2): a part as a distribution over words."""

from collections.abc import Sequence

import numpy as np

from whatwhere.algorithms.kmeans import kmeans, nearest, random_points
from whatwhere.arrays import Bools, Floats

ROUNDS = 10
"""Of k-means, which is enough for quantising."""

_LEAST_TEMPERATURE = 1e-4
_LEAST_EXPONENT = -40.0
"""Far below anything that counts, and far above float32's slow subnormal numbers."""


def fit_words(
    descriptors: Floats, most: int, softness: float, rng: np.random.Generator
) -> tuple[Floats, float]:
    """The (words, features) centroids a_ν, and the temperature T.

    T is ``softness`` times the median squared distance from a descriptor to its nearest word.
    """
    words = kmeans(descriptors, random_points(descriptors, most, rng), ROUNDS)
    errors = np.square(descriptors - words[nearest(descriptors, words)]).sum(axis=1)
    return words, max(softness * float(np.median(errors)), _LEAST_TEMPERATURE)


def gibbs(descriptors: Floats, words: Floats, temperature: float) -> Floats:
    """(descriptors, words): P(ν | e) ∝ exp(−‖e − a_ν‖² / T)."""
    energy = descriptors @ (words.T * (2 / temperature))
    energy -= np.square(words).sum(axis=1) / temperature
    energy -= energy.max(axis=1, keepdims=True)
    shares: Floats = np.exp(np.maximum(energy, _LEAST_EXPONENT, out=energy), out=energy)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def mixtures(members: Bools, assignments: Sequence[Floats]) -> Floats:
    """Eq. 3 for each group, as square roots, which make Euclidean distance Hellinger's.

    Args:
        members: (groups, parts), the parts of one codebook after those of the other.
        assignments: For each codebook, its parts' (parts, words) distributions.

    Returns:
        (groups, all words). A group without parts from a codebook has zeros for its words.
    """
    bags, start = [], 0
    for shares in assignments:
        weights = members[:, start : start + len(shares)].astype(shares.dtype)
        bags.append(np.sqrt(weights @ shares / np.maximum(weights.sum(axis=1, keepdims=True), 1)))
        start += len(shares)
    return np.hstack(bags)
