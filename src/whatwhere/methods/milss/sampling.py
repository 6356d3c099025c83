"""Random points in overlapping segments, shared wherever the segments overlap."""

from dataclasses import dataclass

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Pool:
    """Points, and which of them each region takes.

    Attributes:
        points: (points, 2), row and column as shares of the picture, in [0, 1).
        by_segment: (segments, samples), indices of points.
        by_superpixel: (superpixels, samples), likewise.
    """

    points: Floats
    by_segment: Ints
    by_superpixel: Ints


def sample_regions(
    nodes: Ints, segments: Bools, per_segment: int, per_superpixel: int, rng: np.random.Generator
) -> Pool:
    """Uniform points in each of the (segments, superpixels) ``segments``, and in each superpixel.

    A segment's points are spread over its superpixels by area. Each superpixel draws as many as
    the most demanding segment needs, and every segment takes the first of those.
    """
    areas = np.bincount(nodes.ravel())
    covered = np.cumsum(segments * areas, axis=1)
    quotas = np.diff(covered * per_segment // covered[:, -1:], axis=1, prepend=0)
    drawn = np.maximum(quotas.max(axis=0), per_superpixel)

    owners = np.repeat(np.arange(len(areas)), drawn)
    ranks = _starts(areas)[owners] + (rng.random(len(owners)) * areas[owners]).astype(np.intp)
    pixels = np.argsort(nodes, axis=None, kind="stable")[ranks]
    corners = np.column_stack(np.divmod(pixels, nodes.shape[1]))
    points = (corners + rng.random(corners.shape)) / nodes.shape

    firsts = _starts(drawn)
    shifts = np.tile(firsts, len(segments)) - _starts(quotas.ravel())
    taken = np.repeat(shifts, quotas.ravel()) + np.arange(len(segments) * per_segment)
    return Pool(points, taken.reshape(-1, per_segment), firsts[:, None] + np.arange(per_superpixel))


def _starts(sizes: Ints) -> Ints:
    return np.cumsum(sizes) - sizes
