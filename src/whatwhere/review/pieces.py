"""Which piece of a picture a click means.

Many pieces hold the point: the method's regions, and patches of like colour. A piece is the
likelier the nearer the click is to its middle, the larger it is, and the more of its border runs
along edges. The choice is the piece with the greatest expected overlap with the one meant.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Pixels

# Pieces that overlap by more than this look alike, and only one of them is offered.
ALIKE = 0.85
# How far a patch's colours may stray from the clicked one, in OpenCV's 8-bit CIELAB.
TOLERANCES = (4, 7, 11, 16, 23, 32, 45, 64)
CENTRALITY_POWER = 4.0
AREA_POWER = 0.3
EDGE_POWER = 2.0


class Patches:
    """A picture's colours and edges, at the size of the pieces. Points are (row, column)."""

    def __init__(self, pixels: Pixels) -> None:
        self._colours = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB), (0, 0), 0.8)
        self._edges = cv2.morphologyEx(self._colours, cv2.MORPH_GRADIENT, None).max(axis=2)

    def around(self, point: tuple[int, int]) -> list[Bools]:
        """The pixels whose colour is like that at a point, for each of ``TOLERANCES``."""
        distance = np.linalg.norm(self._colours - self._colours[point].astype(np.float32), axis=2)
        return [distance <= tolerance for tolerance in TOLERANCES]

    def sharpness(self, piece: Bools) -> float:
        """The mean contrast along a piece's border."""
        border = cv2.morphologyEx(piece.view(np.uint8), cv2.MORPH_GRADIENT, None)
        return 1 + float(cv2.mean(self._edges, border)[0])


def connected(inside: Bools, point: tuple[int, int]) -> Bools:
    """The part of a mask that holds a point."""
    filled = np.array(inside, np.uint8, order="C")
    cv2.floodFill(filled, None, point[::-1], 2, flags=8)
    piece: Bools = filled == 2
    return piece


def centrality(piece: Bools, point: tuple[int, int]) -> float:
    """How deep a point lies in a piece, as a share of the greatest depth."""
    depth = cv2.distanceTransform(np.pad(piece, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return float(depth[point] / depth.max())


def ladder(
    weighed: Iterable[tuple[Bools, float]], point: tuple[int, int], patches: Patches
) -> tuple[list[Bools], int]:
    """Distinct pieces from small to large, and the place of the likeliest among them.

    ``weighed`` pairs each connected piece with its prior weight.
    """
    pieces, priors = zip(*weighed, strict=True)
    flat = np.array([piece.ravel() for piece in pieces], np.float32)
    shared = flat @ flat.T
    areas = shared.diagonal()
    overlaps = shared / (areas[:, None] + areas - shared)
    belief: Floats = (
        np.array(priors)
        * areas**AREA_POWER
        * np.array([centrality(piece, point) for piece in pieces]) ** CENTRALITY_POWER
        * np.array([patches.sharpness(piece) for piece in pieces]) ** EDGE_POWER
    )
    kept: list[int] = []
    for at in np.argsort(-overlaps @ belief, kind="stable").tolist():
        if (overlaps[at, kept] < ALIKE).all():
            kept.append(at)
    by_size = sorted(kept, key=lambda at: areas[at])
    return [pieces[at] for at in by_size], by_size.index(kept[0])
