"""The thumbnails that are most like each one, however they are mirrored, turned, tilted or cropped.

Each thumbnail is described under every warp of a coarse grid, by its lowest cosine frequencies.
These descriptions are looked up among the unwarped ones of the others, in an inverted file. The
best are ranked again by tangent distance, which forgives a warp that falls between the grid's.

Within this module a warp is a (3, 3) matrix about the centre of a thumbnail.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Ints
from whatwhere.data.thumbnails import CENTRE, SIDE, Thumbnail, Warp, warped

_Vectors: TypeAlias = NDArray[np.float32]

FREQUENCIES = 8
TILTS = (0, -10, 10)
CROPS = (0.08, 0.16)
"""Degrees, and shares of a side. Warps up to about half a step beyond them are found too."""

SHORTLIST = 128
CELL = 1024
"""About so many thumbnails are compared with each description, however many there are."""

CLOSE = 0.03
"""Within this distance a better warp may change the order, as among a fixed camera's frames."""

_BATCH, _ROUNDS, _REFINEMENTS = 128, 4, 2
# Each moves the edge of a thumbnail by a quarter of a pixel, in one of the six affine ways.
_NUDGES = 0.25 * np.eye(6, 9).reshape(6, 3, 3) / (CENTRE, CENTRE, 1)
_TO_CENTRE = np.array([[1, 0, -CENTRE], [0, 1, -CENTRE], [0, 0, 1]])
_FROM_CENTRE = np.linalg.inv(_TO_CENTRE)


class LookAlikes(NamedTuple):
    """Other thumbnails, nearest first.

    Attributes:
        distances: About one less the cosine between the descriptions.
        warps: (others, 2, 3) from the pixels of each of them to this one's, roughly.
    """

    others: Ints
    distances: NDArray[np.float64]
    warps: Warp


def look_alikes(thumbnails: Sequence[Thumbnail]) -> Iterator[LookAlikes]:
    """Each thumbnail's, in order."""
    grid, of_grid, of_nudges = _describers()
    batches = [slice(start, start + _BATCH) for start in range(0, len(thumbnails), _BATCH)]
    tangents = np.concatenate([_described(thumbnails[batch], of_nudges) for batch in batches])
    tangents[:, 1:] -= tangents[:, :1]
    plain = tangents[:, 0]
    centres = _centres(plain)
    cells = _members(np.concatenate([_cell_of(plain[b], centres) for b in batches]), len(centres))
    for batch in batches:
        views = _described(thumbnails[batch], of_grid)
        for at, others in enumerate(_shortlists(views, plain, centres, cells), batch.start):
            own, others = views[at - batch.start], others[others != at]
            best = np.argmax(plain[others] @ own.T, axis=1)
            distances, warps = _fitted(own[best], tangents[others], grid[best])
            for _ in range(_REFINEMENTS):
                if len(close := np.flatnonzero(distances < CLOSE)) > 1:
                    anew = [warped(thumbnails[at], warp) for warp in _in_pixels(warps[close])]
                    distances[close], warps[close] = _fitted(
                        _described(anew, of_nudges[:, :1])[:, 0],
                        tangents[others[close]],
                        warps[close],
                    )
            order = np.argsort(distances)
            yield LookAlikes(others[order], distances[order], _in_pixels(warps[order]))


def _fitted(views: _Vectors, tangents: _Vectors, warps: Warp) -> tuple[NDArray[np.float64], Warp]:
    """Each view's distance from the span of its (7, features) tangents, and the better warp."""
    basis = tangents.astype(np.float64)
    weights = np.linalg.solve(basis @ basis.mT + 1e-9 * np.eye(7), basis @ views[..., None])[..., 0]
    rest = views - np.einsum("nk,nkf->nf", weights, basis)
    fits = weights[:, 0] > 0.5
    motions = np.tensordot(weights[fits, 1:] / weights[fits, :1], _NUDGES, 1)
    better = warps.copy()
    better[fits] = warps[fits] @ (np.eye(3) - motions + motions @ motions)
    return np.where(fits, np.square(rest).sum(axis=1) / 2, 0.5), better


def _in_pixels(warps: Warp) -> Warp:
    return np.asarray(_FROM_CENTRE @ warps @ _TO_CENTRE)[:, :2]


def _shortlists(
    views: _Vectors, plain: _Vectors, centres: _Vectors, cells: Sequence[Ints]
) -> Iterator[Ints]:
    """For each thumbnail's (warps, features), the nearest ``plain`` ones in their cells."""
    flat = views.reshape(-1, views.shape[2])
    found: list[list[tuple[Ints, _Vectors]]] = [[] for _ in views]
    for rows, members in zip(_members(_cell_of(flat, centres), len(cells)), cells, strict=True):
        owners, starts = np.unique(rows // views.shape[1], return_index=True)
        theirs = plain[members].T
        for owner, own in zip(owners.tolist(), np.split(rows, starts[1:]), strict=False):
            found[owner].append((members, np.max(flat[own] @ theirs, axis=0)))
    for pieces in found:
        others, cosines = map(np.concatenate, zip(*pieces, strict=True))
        yield others[np.argpartition(-cosines, min(SHORTLIST, len(others)) - 1)[:SHORTLIST]]


def _centres(plain: _Vectors) -> _Vectors:
    """(cells, features), by spherical k-means on a sample."""
    sample = np.random.default_rng(0).permutation(plain)[: 1 + len(plain) // 16]
    centres = sample[: 1 + len(plain) // CELL]
    for _ in range(_ROUNDS):
        sums = np.zeros_like(centres)
        np.add.at(sums, _cell_of(sample, centres), sample)
        centres = _unit(sums)
    return centres


def _cell_of(vectors: _Vectors, centres: _Vectors) -> Ints:
    return np.asarray(np.argmax(vectors @ centres.T, axis=1))


def _members(cell_of: Ints, count: int) -> list[Ints]:
    ends = np.cumsum(np.bincount(cell_of, minlength=count))
    return np.split(np.argsort(cell_of, kind="stable"), ends[:-1])


def _described(thumbnails: Sequence[Thumbnail], describer: _Vectors) -> _Vectors:
    """(thumbnails, warps, features) of unit length, or zero for a blank thumbnail."""
    grey = np.array(thumbnails, np.float32)
    rows = grey[:, ::2] + grey[:, 1::2]
    halved = (rows[..., ::2] + rows[..., 1::2]).reshape(len(grey), -1)
    return _unit(np.tensordot(halved - halved.mean(axis=1, keepdims=True), describer, 1))


def _unit(vectors: _Vectors) -> _Vectors:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


@cache
def _describers() -> tuple[Warp, _Vectors, _Vectors]:
    """The grid's warps, their describer, and that of the identity and the nudges."""
    places = [(0, 0), *product((-1, 1), repeat=2)]
    windows = [(0.0, (0, 0)), *product(CROPS, places)]
    grid = []
    for quarter, mirror, tilt, (crop, (x, y)) in product(range(4), (1, -1), TILTS, windows):
        cos, sin = (1 - crop) * np.sin(np.radians(90 * quarter + tilt + np.array([90, 0])))
        shift = 0.4 * crop * SIDE
        grid.append([[mirror * cos, -sin, x * shift], [mirror * sin, cos, y * shift], [0, 0, 1]])
    nudged = np.array([np.eye(3), *(np.eye(3) + _NUDGES)])
    return np.array(grid), _describer(np.array(grid)), _describer(nudged)


def _describer(warps: Warp) -> _Vectors:
    """(pixels of a halved thumbnail, warps, features).

    The cosines lie in a soft disc, which a tilt leaves filled. Each is weighted by its frequency,
    since the lowest are by far the strongest in most pictures.
    """
    places = 2 * np.indices((SIDE // 2, SIDE // 2))[::-1].reshape(2, -1) + 0.5 - CENTRE
    sources = np.linalg.solve(warps[:, :2, :2], places - warps[:, :2, 2:]).astype(np.float32)
    x, y = sources.transpose(1, 2, 0)[..., None] / np.float32(0.42 * SIDE)
    disc = np.cos(np.pi / 2 * np.clip((np.hypot(x, y) - 0.6) / 0.45, 0, 1)) ** 2
    orders = np.arange(FREQUENCIES + 1, dtype=np.float32)
    frequency = np.hypot(*np.meshgrid(orders, orders))
    across, down = np.nonzero((frequency > 0) & (frequency <= FREQUENCIES))
    of_x, of_y = (np.cos(np.pi / 2 * orders * (place + 1)) for place in (x, y))
    waves = of_x[..., across] * of_y[..., down] * frequency[across, down] * disc
    return np.ascontiguousarray(waves - disc * waves.sum(axis=0) / disc.sum(axis=0), np.float32)
