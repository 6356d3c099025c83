"""Which piece of a picture a click means.

Many pieces hold the point: the method's regions, and patches of like colour. A piece is the
likelier the nearer the click is to its middle, and the more of its border runs along edges. The
choice is the piece with the greatest expected overlap with the one meant.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.results import Mask

# Pieces that overlap by more than this look alike, and only one of them is offered.
ALIKE = 0.85
# How far a patch's colours may stray from the clicked one, in OpenCV's 8-bit CIELAB.
TOLERANCES = (4, 7, 11, 16, 23, 32, 45, 64)
# Chosen with simulated clicks on the training pictures of VOC07 and the tiles.
CENTRALITY_POWER = 6
SHARPNESS_POWER = 2


class Patches:
    """A picture's colours and edges, at the size of the pieces. Points are (row, column)."""

    def __init__(self, pixels: Pixels) -> None:
        self._colours = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB), (0, 0), 0.8)
        self._edges = cv2.morphologyEx(self._colours, cv2.MORPH_GRADIENT, None).max(axis=2)

    def around(self, point: tuple[int, int]) -> list[Bools]:
        """The pixels whose colour is like that at a point, for each of ``TOLERANCES``."""
        offsets = self._colours - self._colours[point].astype(np.float32)
        squares = np.einsum("ijk,ijk->ij", offsets, offsets)
        return [squares <= tolerance**2 for tolerance in TOLERANCES]

    def likelihood(self, piece: Bools, point: tuple[int, int]) -> float:
        """The point's share of the piece's greatest depth, and the contrast along its border."""
        x, y, width, height = cv2.boundingRect(piece.view(np.uint8))
        window = np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
        inside = piece[window].astype(np.uint8)
        depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        centrality = depth[point[0] - window[0].start, point[1] - window[1].start] / depth.max()
        border = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, None)
        sharpness = 1 + cv2.mean(self._edges[window], border)[0]
        return float(centrality**CENTRALITY_POWER * sharpness**SHARPNESS_POWER)


def connected(inside: Bools, point: tuple[int, int]) -> Bools:
    """The part of a mask that holds a point."""
    filled = np.array(inside, np.uint8, order="C")
    cv2.floodFill(filled, None, point[::-1], 2, flags=8)
    piece: Bools = filled == 2
    return piece


def nested_proposals(pieces: Sequence[Bools], belief: Floats) -> tuple[list[Mask], int]:
    """The distinct pieces from small to large, and the place of the best guess among them.

    ``belief`` is proportional to the probability that each piece is the one meant.
    """
    bits = np.array([np.packbits(piece) for piece in pieces])
    shared = np.array([np.bitwise_count(bits & row).sum(axis=1) for row in bits])
    areas = shared.diagonal()
    overlaps = shared / (areas[:, None] + areas - shared)
    kept: list[int] = []
    for at in np.argsort(-overlaps @ belief, kind="stable").tolist():
        if (overlaps[at, kept] < ALIKE).all():
            kept.append(at)
    by_size = sorted(kept, key=lambda at: areas[at])
    return [Mask.from_array(pieces[at]) for at in by_size], by_size.index(kept[0])
