"""Where any object is likely to be, before its class is known: cut off from the border.

Background reaches the picture's border along a path of like colour and texture; an object does
not. A frame is no border, so the paths start inside it.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.cues import Cues
from whatwhere.algorithms.figure_ground.frame import inside_frame
from whatwhere.arrays import Arrays, Bools, Floats, Ints, Pixels

LAB_COSTS = (0.06, 0.1, 0.1)
"""For a unit of L, a and b. Lightness costs less, since shading changes it within an object."""
TEXTURE_SHARE = 0.5
FREE_CHANGE = 0.7
"""Smaller changes between neighbours are noise, which would add up along a path."""
STEP_COST = 0.02
CENTRE_WEIGHT = 0.5


class Layout(NamedTuple):
    """A picture as a graph of touching superpixels.

    Attributes:
        areas: (superpixels,) in pixels.
        framed: (superpixels,), those that are part of a frame.
        objectness: (superpixels,) in standard deviations.
        pairs: (2, pairs), the superpixels that touch.
        bonds: (pairs,), about 1 for a whole side shared with a like neighbour, and 0 across edges.
    """

    areas: Floats
    framed: Bools
    objectness: Floats
    pairs: Ints
    bonds: Floats

    @classmethod
    def of(cls, signatures: Arrays) -> Self:
        return cls(*(signatures[name] for name in cls._fields))


def lay_out(pixels: Pixels, grey: Pixels, nodes: Ints) -> Layout:
    """From the RGB ``pixels``, their ``grey`` and the superpixels, each at any resolution."""
    areas = superpixels.areas(nodes)
    pairs, lengths = superpixels.neighbours(nodes)
    changes = _changes(pixels, grey, nodes, pairs)

    shrink = np.tile(np.divide(nodes.shape, grey.shape)[::-1], 2)
    x0, y0, x1, y1 = np.rint(shrink * inside_frame(grey)).astype(np.intp)
    within, core = np.zeros((2, *nodes.shape), np.bool_)
    within[y0:y1, x0:x1] = core[y0 + 2 : y1 - 2, x0 + 2 : x1 - 2] = True
    depth = depths(pairs, changes, np.unique(nodes[~core]))

    places = (superpixels.centres(nodes) + 0.5 - [y0, x0]) / [y1 - y0, x1 - x0] - 0.5
    off_centre = standardised((places**2).sum(axis=1))
    objectness = standardised(np.sqrt(depth)) - CENTRE_WEIGHT * off_centre
    inner_shares = superpixels.means(nodes, within)
    bonds = np.exp(-changes) * lengths / np.sqrt(areas.mean())
    return Layout(areas, inner_shares < inner_shares.max() / 2, objectness, pairs, bonds)


def depths(pairs: Ints, changes: Floats, border: Ints) -> Floats:
    """(superpixels,) the least sum of the touching pairs' ``changes`` on a way to the border."""
    steps = np.maximum(changes - FREE_CHANGE, 0) + STEP_COST
    # SciPy 1.14 searches only graphs whose indices have 32 bits.
    costs = csr_array((steps, np.array(pairs, np.int32)), [pairs.max(initial=0) + 1] * 2)
    found: Floats = dijkstra(costs, directed=False, indices=border, min_only=True)
    return found


def standardised(values: Floats) -> Floats:
    """With mean 0 and standard deviation 1 along the first axis; 0 where all are equal."""
    scores: Floats = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
    return scores


def _changes(pixels: Pixels, grey: Pixels, nodes: Ints, pairs: Ints) -> Floats:
    small = cv2.resize(pixels, nodes.shape[::-1], interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    colours = np.column_stack([superpixels.means(nodes, lab[..., axis]) for axis in range(3)])
    texture = Cues(nodes, grey.shape).texture(grey.astype(np.float32) / 255)
    first, second = pairs
    changes: Floats = np.linalg.norm((colours[first] - colours[second]) * LAB_COSTS, axis=1)
    changes += TEXTURE_SHARE * texture[first, second]
    return changes
