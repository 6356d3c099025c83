"""Multiple stable segmentations of a grey picture (Galleguillos et al., 2008, section 3.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whatwhere.algorithms.figure_ground.cues import Cues
from whatwhere.algorithms.figure_ground.frame import inside_frame
from whatwhere.algorithms.figure_ground.superpixels import areas, superpixels
from whatwhere.algorithms.ncuts import cut, embed, re_embed
from whatwhere.arrays import Bools, Floats, Ints, Pixels
from whatwhere.methods.milss.graphs import FigureGraph, Graph
from whatwhere.methods.milss.stability import stability
from whatwhere.results import Box

CUE_WEIGHTS = (0.4, 0.5, 0.6, 0.7)
"""p, the weight of brightness against texture (section 4.3)."""

SPARE_EIGENVECTORS = 4


class Perturbation(NamedTuple):
    """What a stable cut must survive.

    Attributes:
        noise: The standard deviation that is added, where white is 1.
        shift: The most pixels by which the picture moves under its superpixels.
        stretch: How much distances in a random direction grow against those across it. A cut that
            only tiles the picture, with no support in brightness or texture, does not survive it.
    """

    noise: float = 0.01
    shift: int = 2
    stretch: float = 2.5

    def apply(self, picture: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The changed picture, and the (2, 2) stretch."""
        height, width = picture.shape
        top, left = rng.integers(2 * self.shift + 1, size=2)
        shifted = np.pad(picture, self.shift, mode="edge")[top : top + height, left : left + width]
        noisy = shifted + self.noise * rng.standard_normal(picture.shape, dtype=np.float32)
        angle = rng.uniform(0, np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        return noisy, turn * [self.stretch**0.5, self.stretch**-0.5]


OF_THE_PICTURE = Perturbation(stretch=1.0)
"""The paper perturbs nothing but the picture."""


class Segmentations(NamedTuple):
    """One segmentation for each number of segments.

    Attributes:
        nodes: (height / 2, width / 2), each pixel's superpixel.
        labels: (segmentations, superpixels), each superpixel's segment; −1 for a frame.
        cue_weights: (segmentations,), the p that was kept.
        stabilities: (segmentations,), its Φ; NaN where nothing was perturbed.
    """

    nodes: Ints
    labels: Ints
    cue_weights: Floats
    stabilities: Floats


class Search(NamedTuple):
    """Every cut that was tried: the (p, q, superpixels) ``labels``, and their (p, q) Φ."""

    graph: Graph
    cue_weights: Sequence[float]
    labels: Ints
    stabilities: Floats

    def most_stable(self) -> Segmentations:
        """For each q, the cut of the best cue weight."""
        best = self.stabilities.argmax(axis=0), np.arange(self.stabilities.shape[1])
        weights = np.take(self.cue_weights, best[0])
        labels = [
            self.graph.finished(row, p)
            for row, p in zip(self.labels[best], weights.tolist(), strict=True)
        ]
        nodes = self.graph.cues.nodes
        return Segmentations(nodes, np.array(labels, np.int8), weights, self.stabilities[best])


def stable_cuts(
    grey: Pixels, segment_counts: Sequence[int], perturbations: int, rng: np.random.Generator
) -> Segmentations:
    """For each q of ``segment_counts``, the Normalized Cut whose cue weight is the most stable."""
    return search(grey, segment_counts, [Perturbation()] * perturbations, rng).most_stable()


def published_cuts(
    grey: Pixels, segment_counts: Sequence[int], perturbations: int, rng: np.random.Generator
) -> tuple[Box, Segmentations]:
    """The same by the paper's exact search, and the part of the picture that was cut.

    A plain frame tells classes apart as well as their objects do, and would be learned in their
    place. So it becomes one more superpixel, which is in no segment.
    """
    x0, y0, x1, y1 = window = inside_frame(grey)
    changes = [OF_THE_PICTURE] * perturbations
    cuts = search(grey[y0:y1, x0:x1], segment_counts, changes, rng, published=True).most_stable()
    if (x1 - x0, y1 - y0) == grey.shape[::-1]:
        return window, cuts
    margins = (np.array([[y0, grey.shape[0] - y1], [x0, grey.shape[1] - x1]]) + 1) // 2
    nodes = np.pad(cuts.nodes.astype(np.uint16), margins, constant_values=cuts.labels.shape[1])
    labels = np.pad(cuts.labels, [(0, 0), (0, 1)], constant_values=-1)
    return window, cuts._replace(nodes=nodes, labels=labels)


def search(
    grey: Pixels,
    segment_counts: Sequence[int],
    perturbations: Sequence[Perturbation],
    rng: np.random.Generator,
    *,
    published: bool = False,
) -> Search:
    """Cut the picture and its perturbed versions for each p and q. With none, p is only ½.

    ``published`` solves each perturbed graph in full, where the default refines the picture's own
    eigenvectors.
    """
    nodes = superpixels(grey)
    cues, pixels = Cues(nodes, grey.shape), areas(nodes)
    picture = grey.astype(np.float32) / 255
    versions = [(picture, np.eye(2)), *(change.apply(picture, rng) for change in perturbations)]
    graph, *others = ((FigureGraph if published else Graph).of(cues, *v) for v in versions)

    weights = CUE_WEIGHTS if others else (0.5,)
    dimensions = max(segment_counts) + (0 if published else SPARE_EIGENVECTORS)
    labels = np.empty((len(weights), len(segment_counts), len(pixels)), np.uint8)
    scores = np.full(labels.shape[:2], np.nan)
    for row, p in enumerate(weights):
        embedding = embed(graph.affinity(p), dimensions)
        perturbed = [
            embed(affinity, dimensions) if published else re_embed(affinity, embedding)
            for affinity in (other.affinity(p) for other in others)
        ]
        for column, q in enumerate(segment_counts):
            labels[row, column] = cut(embedding, q)
            if perturbed:
                trials = [cut(other, q) for other in perturbed]
                scores[row, column] = stability(labels[row, column], trials, pixels)
    return Search(graph, weights, labels, scores)


def segments_of(labels: Ints) -> Bools:
    """(segments, superpixels): every segment of every segmentation, in order."""
    return np.vstack([row == np.arange(int(row.max()) + 1)[:, None] for row in labels])
