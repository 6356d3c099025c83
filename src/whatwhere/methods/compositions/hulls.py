"""Groups of parts as pixels, and an object's outline from their relevance."""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Ints

MARGIN = 5
"""Pixels round each part: half of the smallest patch."""

LEVEL = 0.2
"""The share of the relevance map's peak at which the outline is drawn."""


def hulls(positions: Ints, members: Bools, width: int, height: int) -> Bools:
    """(groups, height, width) convex hulls, from (parts, 2) x, y and (groups, parts) members."""
    drawn = np.zeros((len(members), height, width), np.uint8)
    for canvas, group in zip(drawn, members, strict=True):
        corners = cv2.convexHull(positions[group].astype(np.int32))
        cv2.fillConvexPoly(canvas, corners, 1)
        cv2.polylines(canvas, [corners], True, 1, 2 * MARGIN)
    return drawn.view(np.bool_)


def most_relevant_area(regions: Bools, relevance: Floats) -> Bools:
    """(height, width): the connected area round the peak of the regions' summed relevance.

    Where no region speaks for the class, it is the one that speaks least against it.
    """
    heat = np.tensordot(relevance.astype(np.float32), regions, axes=1)
    if heat.max() <= 0:
        return np.asarray(regions[relevance.argmax()])
    _, pieces = cv2.connectedComponents((heat >= LEVEL * heat.max()).view(np.uint8))
    return np.asarray(pieces == pieces.flat[heat.argmax()])
