"""Normalized Cuts of a dense graph (Shi and Malik, 2000; Yu and Shi, 2003).

One embedding serves every number of segments: ``cut(embed(affinity, 6), q)`` for q up to 6.
"""

import numpy as np
from scipy.linalg import eigh, qr
from scipy.sparse.linalg import eigsh

from whatwhere.arrays import Floats, Ints
from whatwhere.runtime.kernel import kernel

DENSE_NODES = 250
"""Above this many nodes, Lanczos iteration is quicker than a dense decomposition."""

LEAK = 1e-4
"""The share of the mean degree spread over all pairs, so that no node is without an edge."""

MAX_ROTATIONS = 20


def embed(affinity: Floats, dimensions: int) -> Floats:
    """The leading eigenvectors of D^-½ W D^-½, as columns of (nodes, dimensions), leading first.

    ``affinity`` is W: (nodes, nodes), symmetric and non-negative. A graph of fewer nodes than
    ``dimensions`` gets one column a node.
    """
    normalised = _normalise(affinity)
    nodes = len(normalised)
    dimensions = min(dimensions, nodes)
    if nodes > max(DENSE_NODES, 4 * dimensions):
        start = np.random.default_rng(0).random(nodes, dtype=np.float32)
        _, vectors = eigsh(normalised, dimensions, which="LA", v0=start, tol=1e-5)
    else:
        leading = (nodes - dimensions, nodes - 1)
        _, vectors = eigh(normalised, subset_by_index=leading, driver="evx", check_finite=False)
    return np.ascontiguousarray(vectors[:, ::-1])


def re_embed(affinity: Floats, nearby: Floats) -> Floats:
    """``embed`` for a perturbed graph, by Rayleigh-Ritz round the embedding of the original.

    The search space is ``nearby`` and one step of the new graph from it, so the cost is two thin
    matrix products. The last columns are the least exact: embed a few more than the cuts need.
    """
    normalised = _normalise(affinity)
    basis, _ = qr(np.hstack([nearby, normalised @ nearby]), mode="economic", check_finite=False)
    _, vectors = np.linalg.eigh(basis.T @ (normalised @ basis))
    embedding: Floats = basis @ vectors[:, ::-1][:, : nearby.shape[1]]
    return embedding


def cut(embedding: Floats, segments: int) -> Ints:
    """Each node's segment, (nodes,), numbered from 0. No segment is empty.

    This is Yu and Shi's discretisation: the partition nearest to a rotation of the first
    ``segments`` columns. An embedding with fewer columns gives as many segments as it has.
    """
    return _discretise(np.array(embedding[:, :segments], dtype=np.float64, order="C"))


def _normalise(affinity: Floats) -> Floats:
    nodes = len(affinity)
    degrees = affinity.sum(axis=1, dtype=np.float32)
    leak = np.float32(LEAK * (degrees.mean() or 1.0) / nodes)
    scale = (degrees + nodes * leak) ** -0.5
    normalised: Floats = np.add(affinity, leak, dtype=np.float32)
    normalised *= scale
    normalised *= scale[:, None]
    return normalised


@kernel
def _discretise(rows: Floats) -> Ints:
    nodes, segments = rows.shape
    pivots = _pivots(rows)
    rows /= np.sqrt((rows * rows).sum(axis=1)).reshape(nodes, 1) + 1e-12
    sums = rows[pivots]
    labels = np.zeros(nodes, np.int64)
    for rotation in range(MAX_ROTATIONS):
        left, _, right = np.linalg.svd(sums)
        scores = rows @ (left @ right).T
        moved = np.empty(nodes, np.int64)
        for node in range(nodes):
            moved[node] = scores[node].argmax()
        if np.bincount(moved, minlength=segments).min() == 0:
            if rotation > 0:
                break
            moved[pivots] = np.arange(segments)
        if (moved == labels).all():
            break
        labels = moved
        sums[:] = 0.0
        for node in range(nodes):
            for axis in range(segments):
                sums[labels[node], axis] += rows[node, axis]
    return labels


@kernel
def _pivots(rows: Floats) -> Ints:
    """One node for each segment, by pivoted Gram-Schmidt: a start that needs no random numbers."""
    nodes, segments = rows.shape
    rest = rows.copy()
    pivots = np.empty(segments, np.int64)
    for segment in range(segments):
        squares = (rest * rest).sum(axis=1)
        squares[pivots[:segment]] = -1.0
        pivot = squares.argmax()
        pivots[segment] = pivot
        direction = rest[pivot] / (np.sqrt(squares[pivot]) + 1e-12)
        rest -= (rest @ direction).reshape(nodes, 1) * direction
    return pivots
