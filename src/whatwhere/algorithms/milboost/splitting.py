"""The stump that points most steeply down the gradient (eq. 6)."""

import numpy as np

from whatwhere.algorithms.milboost.binning import SortedColumns
from whatwhere.arrays import Floats, Ints, Pixels
from whatwhere.runtime.kernel import kernel

FIXED_POINT = 2**30


@kernel
def best_stump(bins: Pixels, places: int, gradient: Floats, features: Ints) -> tuple[int, int]:
    """The feature, of ``features``, and the bin with the largest |Σ h(s) w(s)|.

    h is +1 above that bin and −1 elsewhere, and w is the (instances,) ``gradient``. The bin is the
    last of the ``places`` where no stump beats a constant. Instances with w = 0 cost nothing.
    """
    sums = np.zeros((len(features), places), np.float32)
    for instance in np.flatnonzero(gradient):
        weight, row = np.float32(gradient[instance]), bins[instance]
        for slot in range(len(features)):
            sums[slot, row[np.uint32(features[slot])]] += weight

    total = gradient.sum()
    steepest, best = abs(total), (0, places - 1)
    for slot in range(len(features)):
        slope = total
        for place in range(places - 1):
            slope -= 2 * sums[slot, place]
            if abs(slope) > steepest:
                steepest, best = abs(slope), (features[slot], place)
    return best


@kernel
def best_sorted_stump(columns: SortedColumns, gradient: Floats, features: Ints) -> tuple[int, int]:
    """``best_stump`` where most instances have a gradient: a running sum down each column.

    It never visits an instance of bin 0. The sums are whole numbers, since each waits for the
    last, and those add the fastest.
    """
    instances, ends = columns
    weights = (gradient / np.abs(gradient).max() * FIXED_POINT).astype(np.int32)
    total, running = weights.sum(), np.zeros(len(weights) + 1, np.int64)
    steepest, best = abs(total), (0, ends.shape[1] - 1)
    for feature in features:
        first, above = ends[feature, 0], 0
        column = instances[first : ends[feature, -1]]
        for slot in range(len(column)):
            above += weights[column[slot]]
            running[slot + 1] = above
        for place in range(ends.shape[1] - 1):
            slope = abs(2 * (above - running[ends[feature, place] - first]) - total)
            if slope > steepest:
                steepest, best = slope, (feature, place)
    return best


@kernel
def thin(gradient: Floats, most: float, phase: float) -> Floats:
    """An unbiased stand-in for the gradient, up to scale, with at most ``most`` + 1 entries.

    Instances heavier than 1 / ``most`` of the whole keep their weight. The others are drawn
    systematically in proportion to theirs, from ``phase`` in [0, 1), and weigh 1 each.
    """
    thinned: Floats = gradient * (most / np.abs(gradient).sum())
    for instance, weight in enumerate(thinned):
        if abs(weight) < 1:
            phase += abs(weight)
            thinned[instance] = np.sign(weight) if phase >= 1 else 0.0
            phase -= phase >= 1
    return thinned
