"""From scores on segments or superpixels to the outlines of objects.

A region is a row of booleans, one for each superpixel.
"""

import cv2
import numpy as np

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.objectness import Layout
from whatwhere.arrays import Bools, Floats, Ints

SMOOTHING = 4.0
LEVEL = 0.6
"""The height, between a picture's lowest and highest score, at which an outline runs."""
LEVEL_PLAY = 0.1
RISE = 0.27
"""How far from the mean of an object's surroundings to its peak a local level lies."""
SURROUNDINGS = 1.25
"""Their sides, over those of the object's box."""
ZOOMS = 3
SMALLEST_PEAK = 0.25
"""The least share of the heaviest peak's weight that makes another object."""


def disjoint_segments(segments: Bools, order: Ints, most: int) -> list[int]:
    """The first ``most`` segments of ``order`` that overlap no earlier choice."""
    taken = np.zeros(segments.shape[1], np.bool_)
    chosen: list[int] = []
    for segment in order.tolist():
        if len(chosen) < most and not (taken & segments[segment]).any():
            chosen.append(segment)
            taken |= segments[segment]
    return chosen


def overlaps(regions: Bools, covered: Floats, areas: Floats) -> Floats:
    """Each region's IoU with a mask that covers the given share of each superpixel."""
    shared = regions @ (covered * areas)
    ious: Floats = shared / (regions @ areas + covered @ areas - shared)
    return ious


def smoothed_scores(layout: Layout, scores: Floats) -> Floats:
    """(superpixels, classes) ``scores`` smoothed up to edges and stretched to [0, 1]; frames get 0.

    The smoothed u minimises Σ (u − score)² + λ Σ bond · (u − u′)².
    """
    bonds = np.zeros((len(scores), len(scores)))
    bonds[*layout.pairs] = SMOOTHING * layout.bonds
    bonds += bonds.T
    smooth = np.linalg.solve(np.diag(1 + bonds.sum(axis=1)) - bonds, scores)
    lowest, highest = smooth[~layout.framed].min(axis=0), smooth[~layout.framed].max(axis=0)
    heights: Floats = 1 - (highest - smooth) / (highest - lowest + 1e-9)
    heights[layout.framed] = 0
    return heights


def local_level(layout: Layout, heights: Floats, centres: Floats) -> float:
    """A level that suits the size of the main peak, from the (superpixels, 2) ``centres``.

    A fixed level floods the neighbourhood of a small object. This one is set against the whole
    picture, and then again and again against the surroundings of what it last outlined.
    """
    near, reaches = ~layout.framed, np.sqrt(layout.areas)[:, None] / 2
    for _ in range(ZOOMS):
        mean = np.average(heights[near], weights=layout.areas[near])
        level = float(mean + RISE * (heights[near].max() - mean)) - 1e-6
        [(region, _)] = peaks(layout, heights, 1, level)
        low, high = (centres - reaches)[region].min(axis=0), (centres + reaches)[region].max(axis=0)
        within = np.abs(2 * centres - low - high) <= SURROUNDINGS * (high - low)
        near = within.all(axis=1) & ~layout.framed
    return level


def peaks(
    layout: Layout, heights: Floats, most: int, level: float = LEVEL
) -> list[tuple[Bools, float]]:
    """The connected regions above the level in one column of a ``smoothed_scores``, heaviest first.

    Each has a score in [0, 1]: its weight against the heaviest, times the share of the area that
    stays as the level rises through its play. An outline on a cliff scores higher than on a slope.
    """
    above = heights > level
    parts = superpixels.pieces(layout.pairs, above)
    masses = np.bincount(parts, above * heights * layout.areas)
    weights = masses / masses.max()
    high, low = (layout.areas @ (heights > level + play) for play in (LEVEL_PLAY, -LEVEL_PLAY))
    return [
        (parts == part, float(weights[part] * high / low))
        for part in np.argsort(-weights, kind="stable")[:most]
        if weights[part] >= SMALLEST_PEAK
    ]


def drawn(region: Bools, nodes: Ints) -> Bools:
    """At twice the superpixels' resolution, with their corners rounded."""
    return np.asarray(cv2.pyrUp(region[nodes].astype(np.float32)) >= 0.5)
