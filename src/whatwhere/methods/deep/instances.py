"""One class's pixels, parted into objects, each with a score for how far to trust it.

Pieces that do not touch are objects. A piece is cut again where a cheap normalized cut leaves two
halves that look alike: two cows do, but a cow's head and its body do not.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from whatwhere.algorithms.masks import resized
from whatwhere.algorithms.ncuts import embed
from whatwhere.arrays import Bools, Floats, Ints

SMALLEST_SHARE = 0.03
"""A piece with less than this share of the largest one's evidence is a speck."""

TEMPERATURE, REACH = 0.1, 4.0
"""Two tokens' affinity is exp((cosine − 1) / TEMPERATURE − distance² / 2 REACH²)."""

DEAREST_CUT = 1.05
"""The most that a cut may cost, times the root of the tokens, which makes it free of scale."""

MOST_UNLIKE = 0.105
"""The largest share of a piece's variance that may lie between its halves."""

FEWEST_TOKENS, MOST_TOKENS, DEEPEST = 12, 500, 3


def instances(
    inside: Bools, probability: Floats, tokens: Floats | None
) -> list[tuple[float, Bools]]:
    """Scored objects, from (height, width) pixels and the (rows, columns) map that they follow.

    ``tokens`` is (rows · columns, width) of unit length. With none, no piece is cut.
    """
    fine = cv2.resize(probability, inside.shape[::-1])
    _, pieces = cv2.connectedComponents(inside.view(np.uint8))
    masses = np.bincount(pieces[inside], fine[inside], minlength=1)
    objects = [pieces == piece for piece in np.flatnonzero(masses > SMALLEST_SHARE * masses.max())]
    if tokens is not None:
        objects = [part for piece in objects for part in _parts(piece, probability.shape, tokens)]
    evidence = [fine[one] for one in objects]
    largest = max((values.sum() for values in evidence), default=1)
    scores = (np.sqrt(values.sum() / largest) * values.mean() ** 2 for values in evidence)
    return [(float(score), one) for score, one in zip(scores, objects, strict=True)]


def _parts(piece: Bools, grid: tuple[int, ...], tokens: Floats) -> list[Bools]:
    cover = cv2.resize(piece.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA) > 0.5
    stride = max(math.ceil(math.sqrt(cover.sum() / MOST_TOKENS)), 1)
    places = np.argwhere(cover[::stride, ::stride])
    rows, columns = stride * places.T
    groups = list(_groups(tokens[rows * grid[1] + columns], places, np.arange(len(places))))
    if len(groups) == 1:
        return [piece]
    distances = np.ones((len(groups), *grid), np.uint8)
    for far, group in zip(distances, groups, strict=True):
        far[rows[group], columns[group]] = 0
    maps = np.stack([cv2.distanceTransform(far, cv2.DIST_L2, 3) for far in distances])
    nearest = resized(maps, *piece.shape).argmin(axis=0)
    return [part for number in range(len(groups)) if (part := piece & (nearest == number)).any()]


def _groups(tokens: Floats, places: Ints, members: Ints, depth: int = 0) -> Iterator[Ints]:
    if depth < DEEPEST and len(members) >= FEWEST_TOKENS:
        own = tokens[members]
        first, cost = cheapest_cut(own, places[members])
        if cost * math.sqrt(len(own)) < DEAREST_CUT and _between(own, first) < MOST_UNLIKE:
            for half in (first, ~first):
                yield from _groups(tokens, places, members[half], depth + 1)
            return
    yield members


def cheapest_cut(tokens: Floats, places: Ints) -> tuple[Bools, float]:
    """One half, and the normalized cut's cost, from a sweep along the second eigenvector."""
    count = len(tokens)
    apart = cdist(places, places, "sqeuclidean").astype(np.float32) / np.float32(2 * REACH**2)
    affinity = np.exp(np.maximum((tokens @ tokens.T - 1) / np.float32(TEMPERATURE) - apart, -16))
    np.fill_diagonal(affinity, 0)
    degrees = affinity.sum(axis=1, dtype=np.float64)
    order = np.argsort(embed(affinity, 2)[:, 1] / np.sqrt(degrees), kind="stable")
    rank = np.argsort(order)
    to_earlier = (affinity * (rank < rank[:, None])).sum(axis=1, dtype=np.float64)
    volumes = np.cumsum(degrees[order])[:-1]
    cuts = volumes - 2 * np.cumsum(to_earlier[order])[:-1]
    costs = cuts / volumes + cuts / (degrees.sum() - volumes)
    least = max(FEWEST_TOKENS // 3, count // 8)
    size = least + int(costs[least - 1 : count - least].argmin())
    return rank < size, float(costs[size - 1])


def _between(tokens: Floats, first: Bools) -> float:
    gap = tokens[first].mean(axis=0) - tokens[~first].mean(axis=0)
    return float(
        first.mean() * (1 - first.mean()) * (gap @ gap) / (tokens.var(axis=0).sum() + 1e-9)
    )
