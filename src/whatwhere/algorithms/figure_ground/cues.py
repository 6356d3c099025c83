"""How much two superpixels differ in brightness and in texture, and how far apart they lie.

Each cue is a (superpixels, superpixels) cost: an edge's affinity is exp(−cost).
"""

from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.arrays import Floats, Ints
from whatwhere.runtime.kernel import kernel

CONTOUR_COST = 0.9
LEVEL_COST = 5.0
"""For the step from black to white."""
TEXTURE_COST = 4.5
"""For a unit of Hellinger distance."""
DISTANCE_COST = 1.5
"""For the side of a square as large as the picture. It is low, so that a background can close
round an object and be one segment."""

EDGE_BLUR = 0.8
EDGE_SURROUND = 11
EDGE_FLOOR = 0.2
STRENGTH_STEPS = (0.08, 0.2, 0.48)
"""In Sobel's units, where the step from black to white is 4."""
ORIENTATIONS = 4
TEXTONS = 1 + len(STRENGTH_STEPS) * ORIENTATIONS
RIM_WEIGHT = 0.05


class Cues:
    """The costs between fixed superpixels, for a picture or any perturbation of it.

    ``nodes`` may be coarser than the pictures, which are float32 in [0, 1].
    """

    def __init__(self, nodes: Ints, shape: tuple[int, ...]) -> None:
        self.nodes = nodes
        self.centres = superpixels.centres(nodes)
        self._fine_nodes = cv2.resize(nodes, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        # The rim of a smooth superpixel holds its neighbour's outline, which is no texture.
        square = np.ones((5, 5), np.uint8)
        inner = cv2.erode(self._fine_nodes, square) == cv2.dilate(self._fine_nodes, square)
        self._weights = np.where(inner, 1.0, RIM_WEIGHT)

    @cached_property
    def pairs(self) -> Ints:
        """(2, pairs), the superpixels that touch."""
        return superpixels.neighbours(self.nodes)[0]

    def distance(self, warp: Floats) -> Floats:
        """How far apart two centres lie, once the (2, 2) linear map ``warp`` has moved them."""
        centres = self.centres @ warp * (DISTANCE_COST / np.sqrt(self.nodes.size))
        cost: Floats = cdist(centres, centres).astype(np.float32)
        return cost

    def brightness(self, grey: Floats) -> tuple[Floats, Floats]:
        """The strongest contour between two centres, and the difference in mean level."""
        small = cv2.resize(grey, self.nodes.shape[::-1], interpolation=cv2.INTER_AREA)
        levels = superpixels.means(self.nodes, small).astype(np.float32)
        edges = cv2.magnitude(*_gradient(cv2.GaussianBlur(small, (0, 0), EDGE_BLUR)))
        # Edges among other edges are texture, so each is weighed against its surround.
        edges = edges / (cv2.blur(edges, (EDGE_SURROUND, EDGE_SURROUND)) + EDGE_FLOOR)
        contours = intervening_contours(edges, self.centres)
        return CONTOUR_COST * contours, LEVEL_COST * np.abs(levels[:, None] - levels)

    def texture(self, grey: Floats) -> Floats:
        """The distance between histograms of gradient strength and orientation."""
        counts = _texton_counts(*_gradient(grey), self._fine_nodes, self._weights)
        roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
        cost: Floats = TEXTURE_COST * np.sqrt(np.maximum(2 - 2 * roots @ roots.T, 0))
        return cost


@kernel
def intervening_contours(edges: Floats, centres: Floats) -> Floats:
    """The highest of ``edges`` on the straight line between each two (row, column) centres."""
    highest = np.zeros((len(centres), len(centres)), np.float32)
    for start in range(len(centres)):
        row, column = centres[start, 0] + 0.5, centres[start, 1] + 0.5
        for end in range(start):
            down, across = centres[end, 0] + 0.5 - row, centres[end, 1] + 0.5 - column
            # Edges are blurred over several pixels, so every second one is enough.
            steps = int(max(abs(down), abs(across)) / 2) + 1
            down, across = down / steps, across / steps
            peak = np.float32(0)
            for step in range(steps + 1):
                edge = edges[np.uint32(row + step * down), np.uint32(column + step * across)]
                peak = max(peak, edge)
            highest[start, end] = highest[end, start] = peak
    return highest


def _gradient(grey: Floats) -> tuple[Floats, Floats]:
    return cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)


@kernel
def _texton_counts(across: Floats, down: Floats, nodes: Ints, weights: Floats) -> Floats:
    """(superpixels, textons). Texton 0 is flat; the rest are a strength and an orientation."""
    counts = np.zeros((int(nodes.max()) + 1, TEXTONS), np.float32)
    for row in range(nodes.shape[0]):
        for column in range(nodes.shape[1]):
            x, y = across[row, column], down[row, column]
            strength = 0
            for step in STRENGTH_STEPS:
                strength += x * x + y * y > step * step
            # The signs of cos 2θ and sin 2θ, and the larger of them, give the nearest 45°.
            cosine, sine = x * x - y * y, 2 * x * y
            diagonal = abs(sine) > abs(cosine)
            orientation = diagonal + 2 * ((sine if diagonal else cosine) < 0)
            texton = max(0, strength * ORIENTATIONS - orientation)
            counts[nodes[row, column], texton] += weights[row, column]
    return counts
