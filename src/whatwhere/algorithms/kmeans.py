"""Flat k-means: the words, the prototypes of compositions, and the nearest of either."""

import numpy as np
from scipy.sparse import csr_array

from whatwhere.arrays import Floats, Ints

_BATCH = 1024


def kmeans(points: Floats, most: int, rng: np.random.Generator, rounds: int = 10) -> Floats:
    """At most ``most`` centres by Lloyd's rounds from random points. Empty clusters are dropped.

    A fixed, small number of rounds is enough for quantising, and costs one product each.
    """
    centres = points[rng.permutation(len(points))[:most]]
    ones, each = np.ones(len(points), points.dtype), np.arange(len(points))
    for _ in range(rounds):
        members = csr_array((ones, (nearest(points, centres), each)))
        sizes = members.sum(axis=1)
        centres = (members @ points)[sizes > 0] / sizes[sizes > 0, None]
    return centres


def nearest(points: Floats, centres: Floats) -> Ints:
    """(points,) the index of each point's nearest centre."""
    found = np.empty(len(points), np.intp)
    half_norms = np.square(centres).sum(axis=1) / 2
    for start in range(0, len(points), _BATCH):
        closeness = points[start : start + _BATCH] @ centres.T
        closeness -= half_norms
        found[start : start + _BATCH] = closeness.argmax(axis=1)
    return found
