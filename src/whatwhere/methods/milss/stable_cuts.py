"""Multiple stable segmentations of a grey picture (Galleguillos et al., 2008, section 3.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from whatwhere.algorithms.ncuts import cut, embed, re_embed
from whatwhere.arrays import Bools, Floats, Ints, Pixels
from whatwhere.methods.milss.cues import Cues
from whatwhere.methods.milss.stability import stability
from whatwhere.methods.milss.superpixels import areas, superpixels

CUE_WEIGHTS = (0.4, 0.5, 0.6, 0.7)
"""p, the weight of brightness against texture (section 4.3)."""

SUPERPIXELS = 200
SPARE_EIGENVECTORS = 4
NOISE = 0.01
"""A perturbation's standard deviation, where white is 1."""
SHIFT = 2
"""The most pixels by which a perturbation moves the picture under its superpixels."""
STRETCH = 2.5
"""How much a perturbation lengthens one direction against the other. A cut that only tiles the
picture, with no support in brightness or texture, does not survive it."""


class Segmentations(NamedTuple):
    """One segmentation for each number of segments.

    Attributes:
        nodes: (height / 2, width / 2), each pixel's superpixel.
        labels: (segmentations, superpixels), each superpixel's segment.
        cue_weights: (segmentations,), the p that was kept.
        stabilities: (segmentations,), its Φ; NaN where nothing was perturbed.
    """

    nodes: Ints
    labels: Ints
    cue_weights: Floats
    stabilities: Floats


def stable_cuts(
    grey: Pixels, segment_counts: Sequence[int], perturbations: int, rng: np.random.Generator
) -> Segmentations:
    """For each q of ``segment_counts``, the Normalized Cut whose cue weight is the most stable.

    With no perturbations there is no search: the cues weigh the same.
    """
    half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    nodes = superpixels(half, SUPERPIXELS)
    cues, pixels = Cues(nodes, grey.shape), areas(nodes)
    picture = grey.astype(np.float32) / 255
    versions = [(picture, np.eye(2)), *(_perturb(picture, rng) for _ in range(perturbations))]
    costs = [(cues.brightness(v), cues.texture(v), cues.distance(warp)) for v, warp in versions]

    weights = CUE_WEIGHTS if perturbations else (0.5,)
    labels = np.empty((len(weights), len(segment_counts), len(pixels)), np.uint8)
    scores = np.full(labels.shape[:2], np.nan)
    for row, p in enumerate(weights):
        graph, *others = (np.exp(-p * b - (1 - p) * t - d) for b, t, d in costs)
        embedding = embed(graph, max(segment_counts) + SPARE_EIGENVECTORS)
        perturbed = [re_embed(other, embedding) for other in others]
        for column, q in enumerate(segment_counts):
            labels[row, column] = cut(embedding, q)
            if perturbed:
                trials = [cut(other, q) for other in perturbed]
                scores[row, column] = stability(labels[row, column], trials, pixels)
    best = scores.argmax(axis=0), np.arange(len(segment_counts))
    return Segmentations(nodes, labels[best], np.take(weights, best[0]), scores[best])


def segments_of(labels: Ints) -> Bools:
    """(segments, superpixels): every segment of every segmentation, in order."""
    return np.vstack([row == np.arange(int(row.max()) + 1)[:, None] for row in labels])


def _perturb(picture: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The picture shifted and with noise added, and a stretch in a random direction."""
    height, width = picture.shape
    top, left = rng.integers(2 * SHIFT + 1, size=2)
    shifted = np.pad(picture, SHIFT, mode="edge")[top : top + height, left : left + width]
    noisy = shifted + NOISE * rng.standard_normal(picture.shape, dtype=np.float32)
    angle = rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return noisy, turn * [STRETCH**0.5, STRETCH**-0.5]
