"""The areas that local masks have in common."""

import numpy as np

from whatwhere.arrays import Floats, Ints, Pixels
from whatwhere.methods.deep.candidates import SIDE
from whatwhere.runtime.kernel import kernel


@kernel
def shared_areas(boxes: Floats, masks: Pixels) -> Floats:
    """(n, n) common areas. A pair is compared at the cells of the one with the smaller box."""
    shared = np.zeros((len(boxes), len(boxes)), np.float32)
    places = np.empty((2, SIDE), np.intp)
    order = np.argsort((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))
    for place, small in enumerate(order):
        for large in order[place:]:
            a, b = boxes[small], boxes[large]
            if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]:
                area = _sampled(a, masks[small], b, masks[large], places)
                shared[small, large] = shared[large, small] = area
    return shared


@kernel
def _sampled(small: Floats, fine: Pixels, large: Floats, coarse: Pixels, places: Ints) -> float:
    for axis in range(2):
        side = large[axis + 2] - large[axis]
        start, step = (small[axis] - large[axis]) * SIDE, small[axis + 2] - small[axis]
        for cell in range(SIDE):
            places[axis, cell] = np.floor((start + (cell + 0.5) * step) / side)
    total = 0
    for y in range(SIDE):
        if 0 <= places[1, y] < SIDE:
            for x in range(SIDE):
                if 0 <= places[0, x] < SIDE:
                    total += min(fine[y, x], coarse[places[1, y], places[0, x]])
    return float(total / (255 * SIDE**2) * (small[2] - small[0]) * (small[3] - small[1]))
