"""Flat k-means, and the nearest of its centres."""

import warnings

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from whatwhere.arrays import Floats, Ints

_BATCH = 1024


def kmeans(points: Floats, starts: Floats, rounds: int) -> Floats:
    """The distinct centres after some of Lloyd's rounds from ``starts``, by scikit-learn."""
    # Workers only look centres up, and are spared loading it.
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    fitter = KMeans(len(starts), init=starts, n_init=1, max_iter=rounds, tol=0)
    # Its sums depend on the threads, and a limit set before the import misses its OpenMP.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        centres: Floats = np.unique(fitter.fit(points).cluster_centers_, axis=0)
    return centres


def small_kmeans(points: Floats, starts: Floats, rounds: int) -> Floats:
    """``kmeans`` for many small sets, where scikit-learn's set-up costs more than the rounds."""
    centres, ones, each = starts, np.ones(len(points), points.dtype), np.arange(len(points))
    for _ in range(rounds):
        members = csr_array((ones, (nearest(points, centres), each)))
        sizes = members.sum(axis=1)
        centres = (members @ points)[sizes > 0] / sizes[sizes > 0, None]
    return centres


def random_points(points: Floats, most: int, rng: np.random.Generator) -> Floats:
    """At most ``most`` of the points."""
    return points[rng.permutation(len(points))[:most]]


def farthest_first(points: Floats, most: int, first: int) -> Ints:
    """From a first point on, always the one farthest from those taken. None is taken twice."""
    gaps, norms, taken = np.full(len(points), np.inf), np.square(points).sum(axis=1), [first]
    while len(taken) < most:
        gaps = np.minimum(gaps, norms + norms[taken[-1]] - 2 * (points @ points[taken[-1]]))
        gaps[taken[-1]] = 0
        if gaps.max() <= 0:
            break
        taken.append(int(gaps.argmax()))
    return np.array(taken)


def nearest(points: Floats, centres: Floats) -> Ints:
    """(points,) the index of each point's nearest centre."""
    found = np.empty(len(points), np.intp)
    half_norms = np.square(centres).sum(axis=1) / 2
    for start in range(0, len(points), _BATCH):
        closeness = points[start : start + _BATCH] @ centres.T
        closeness -= half_norms
        found[start : start + _BATCH] = closeness.argmax(axis=1)
    return found
