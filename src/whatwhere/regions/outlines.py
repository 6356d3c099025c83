"""From scored, overlapping segments to the outline of an object.

Regions are rows of a (regions, superpixels) array.
"""

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints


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
