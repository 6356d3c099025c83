"""A picture's graph for any cue weight p, in the two forms that MILSS cuts.

The paper says only that brightness and texture are combined. An affinity is exp(−cost).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.cues import Cues
from whatwhere.algorithms.figure_ground.objectness import depths
from whatwhere.arrays import Floats, Ints

LEVEL_SHARE = 0.5
DISTANCE_SHARE = 2 / 3
"""Of those costs in a ``FigureGraph``, whose depth does some of their work."""
DEPTH_COST = 1.5
DEEPEST = 2.5
"""Standard deviations. Greater depths count as equal, so that they do not part an object."""


@dataclass(frozen=True)
class Graph:
    """The (superpixels, superpixels) costs of one version of a picture."""

    cues: Cues
    contours: Floats
    levels: Floats
    texture: Floats
    distance: Floats

    @classmethod
    def of(cls, cues: Cues, picture: Floats, warp: Floats) -> Self:
        return cls(cues, *cues.brightness(picture), cues.texture(picture), cues.distance(warp))

    def affinity(self, p: float) -> Floats:
        """W, where brightness weighs p and texture 1 − p."""
        brightness = self.contours + self.levels
        return np.asarray(np.exp(-p * brightness - (1 - p) * self.texture - self.distance))

    def finished(self, labels: Ints, p: float) -> Ints:
        """The segments that a cut of ``affinity(p)`` gives."""
        return labels


class FigureGraph(Graph):
    """Also parts superpixels by their depth: how much the cues change on the way to the border.

    An object of several tones is then one segment more often, which the paper's rule needs, since
    it answers with a single segment.
    """

    def affinity(self, p: float) -> Floats:
        pairs, texture = self.cues.pairs, (1 - p) * self.texture
        changes = (p * self.levels + texture)[*pairs]
        depth = np.sqrt(depths(pairs, changes, _on_border(self.cues.nodes)))
        depth = DEPTH_COST * np.minimum(depth / (depth.std() + 1e-6), DEEPEST)
        cost = p * (self.contours + LEVEL_SHARE * self.levels) + texture
        cost += DISTANCE_SHARE * self.distance + np.abs(depth[:, None] - depth)
        return np.asarray(np.exp(-cost))

    def finished(self, labels: Ints, p: float) -> Ints:
        """Each segment keeps its largest piece, and the others join the likest neighbour."""
        pairs, areas = self.cues.pairs, superpixels.areas(self.cues.nodes)
        members = labels == np.arange(labels.max() + 1)[:, None]
        pieces = superpixels.pieces(pairs, labels)
        members = np.array([pieces == np.bincount(pieces, areas * m).argmax() for m in members])
        bonds = np.zeros((len(labels), len(labels)))
        bonds[*pairs] = np.maximum(self.affinity(p)[*pairs], np.finfo(np.float32).tiny)
        bonds += bonds.T
        while (pulls := members @ bonds * ~members.any(axis=0)).any():
            reached = np.flatnonzero(pulls.any(axis=0))
            members[pulls[:, reached].argmax(axis=0), reached] = True
        return np.asarray(members.argmax(axis=0))


def _on_border(nodes: Ints) -> Ints:
    return np.unique(np.concatenate([nodes[0], nodes[-1], nodes[:, 0], nodes[:, -1]]))
