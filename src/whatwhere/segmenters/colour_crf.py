"""Class probabilities on a coarse grid, snapped to a picture's colour edges.

This is mean-field inference in a conditional random field (Krähenbühl and Koltun, 2011), with
each pixel tied to a sparse star of neighbours instead of to all others. As in GrabCut (Rother
et al., 2004), each step also learns which colours the classes have in this picture.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from whatwhere.algorithms.masks import resized
from whatwhere.arrays import Arrays, Floats, Ints, Pixels
from whatwhere.runtime.kernel import kernel
from whatwhere.segmenters.segmenter import Masks, Prompt, Segmenter

REACHES = (1, 2, 4, 8, 12)
"""Pixels to the neighbours, in each of eight directions."""

COLOUR_SPREAD = 8.0
"""The difference in CIELAB at which two pixels stop pulling at each other."""

POTTS_WEIGHT = 6.0
"""The log-odds that a pixel gains from neighbours that all agree."""

FLOOR = 0.02
"""Added to the probabilities, so that colour can overrule a sure token at an edge."""

SLIMMING = 0.7
"""A token beside an object sees it too. So a class falls this far toward its local mean."""

COLOUR_WEIGHT = 1.8
COLOUR_FLOOR = 0.05
COLOUR_BAND = 2
"""Cells round the objects from which the background's colours are taken."""

STEPS = 5

AREA = 20_000
"""Pixels of the embedding."""

CELL = 4
"""Pixels along a side of the cells that prompts are drawn in."""

POINT_RADII = (0.1, 0.04, 0.1, 0.25)
"""For each reading, how far a point reaches, as a share of the picture's mean side."""

_STAR = np.array(
    [(r * y, r * x) for r in REACHES for y, x in ((0, 1), (1, -1), (1, 0), (1, 1))], np.intp
)


class ColourCrf(Segmenter):
    """Needs no network: a picture's embedding is its colours, and a prompt is a coarse map."""

    def embed(self, pixels: Pixels) -> Arrays:
        height, width = pixels.shape[:2]
        scale = (AREA / (height * width)) ** 0.5 / CELL
        size = [
            CELL * int(np.clip(round(scale * side), 1, AREA // CELL**2)) for side in (width, height)
        ]
        return {"pixels": cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)}

    def segment(
        self, embedding: Arrays, prompts: Sequence[Prompt], prior: Floats | None = None
    ) -> list[Masks]:
        pixels, found = embedding["pixels"], []
        grid = pixels.shape[0] // CELL, pixels.shape[1] // CELL
        for prompt in prompts:
            hints = np.stack([_hint(prompt, prior, grid, radius) for radius in POINT_RADII])
            fields = [mean_field(np.stack([hint, 1 - hint]), pixels) for hint in hints]
            logits = np.stack([inside - outside for inside, outside in fields])
            sure, possible = ((logits > level).sum(axis=(1, 2)) for level in (2, -2))
            found.append(Masks(logits, sure / np.maximum(possible, 1)))
        return found


def _hint(prompt: Prompt, prior: Floats | None, grid: tuple[int, int], radius: float) -> Floats:
    """(rows, columns) probabilities: the prior or the box, with a bump or a dip at each point."""
    rows, columns = grid
    y, x = np.indices(grid, np.float32) + 0.5
    hint = np.zeros(grid, np.float32) if prior is None else expit(resized(prior[None], *grid)[0])
    if prompt.box:
        x0, y0, x1, y1 = np.multiply(prompt.box, [columns, rows] * 2)
        within = (np.minimum(x - x0, x1 - x) + 0.5).clip(0, 1) * (
            np.minimum(y - y0, y1 - y) + 0.5
        ).clip(0, 1)
        hint = within * (0.8 if prior is None else hint)
    for points, goal in ((prompt.include, 1), (prompt.exclude, 0)):
        for across, down in points:
            squares = (x - across * columns) ** 2 + (y - down * rows) ** 2
            hint += (goal - hint) * np.exp(-squares / (2 * radius**2 * rows * columns))
    return hint.astype(np.float32)


def mean_field(probabilities: Floats, pixels: Pixels) -> Floats:
    """(classes, height, width) logits, from (classes, rows, columns) and (height, width, 3) RGB.

    The last class is the background.
    """
    height, width = pixels.shape[:2]
    probabilities = _slimmed(probabilities)
    unary = np.log(resized(probabilities, height, width) + np.float32(FLOOR))
    band = np.ones((2 * COLOUR_BAND + 1,) * 2, np.uint8)
    near = cv2.resize(cv2.dilate(1 - probabilities[-1], band), (width, height))
    levels = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab)
    bins = np.ravel_multi_index(tuple((levels >> [4, 3, 3]).transpose(2, 0, 1)), (16, 32, 32))
    lab = levels * np.array([100 / 255, 1, 1], np.float32) / np.float32(COLOUR_SPREAD * 2**0.5)
    pairwise = _negative_squares(np.ascontiguousarray(lab.transpose(2, 0, 1)), _STAR)
    # Denormal numbers would slow the sums below many times over.
    np.exp(np.maximum(pairwise, -30, out=pairwise), out=pairwise)
    potts = POTTS_WEIGHT / (_gather(np.ones((1, height, width), np.float32), pairwise, _STAR) + 1)
    logits = unary
    for step in range(1, STEPS + 1):
        beliefs = np.exp(logits - logits.max(axis=0))
        beliefs /= beliefs.sum(axis=0)
        logits = unary + potts * _gather(beliefs, pairwise, _STAR)
        # The last step leaves colours out, so that a speck follows its neighbours.
        if step < STEPS:
            logits += COLOUR_WEIGHT * _colour_logits(beliefs * near, bins)
    return np.asarray(logits)


def _slimmed(probabilities: Floats) -> Floats:
    slimmed = probabilities.astype(np.float32)
    for one in slimmed[:-1]:
        excess = SLIMMING * np.maximum(one - cv2.blur(one, (3, 3)), 0)
        one -= excess
        slimmed[-1] += excess
    return slimmed


def _colour_logits(weights: Floats, bins: Ints) -> Floats:
    """(classes, height, width): log P(class | the pixel's colour), under equal priors."""
    counts = np.stack([np.bincount(bins.ravel(), one.ravel()) for one in weights], dtype="f4")
    likelihoods = (counts + 1) / (counts.sum(axis=1, keepdims=True) + 1)
    return np.asarray(np.log(likelihoods / likelihoods.sum(axis=0) + COLOUR_FLOOR).take(bins, 1))


@kernel
def _negative_squares(colours: Floats, star: Ints) -> Floats:
    """(offsets, height, width): minus the squared difference to the pixel at each offset."""
    _, height, width = colours.shape
    squares = np.zeros((len(star), height, width), np.float32)
    for arm, (dy, dx) in enumerate(star):
        x0, x1 = max(0, -dx), min(width, width - dx)
        for y in range(height - dy if x0 < x1 else 0):
            for c in range(len(colours)):
                here, there = colours[c, y, x0:x1], colours[c, y + dy, x0 + dx : x1 + dx]
                _take_square(squares[arm, y, x0:x1], here, there)
    return squares


@kernel
def _take_square(total: Floats, first: Floats, second: Floats) -> None:
    for x in range(len(total)):
        total[x] -= (first[x] - second[x]) ** 2


@kernel
def _gather(beliefs: Floats, pairwise: Floats, star: Ints) -> Floats:
    """Each pixel's sum of its neighbours' beliefs, by the symmetric pairwise weights."""
    classes, height, width = beliefs.shape
    sums = np.zeros_like(beliefs)
    for arm, (dy, dx) in enumerate(star):
        x0, x1 = max(0, -dx), min(width, width - dx)
        for y in range(height - dy if x0 < x1 else 0):
            weights = pairwise[arm, y, x0:x1]
            for c in range(classes):
                _add_product(sums[c, y, x0:x1], weights, beliefs[c, y + dy, x0 + dx : x1 + dx])
                _add_product(sums[c, y + dy, x0 + dx : x1 + dx], weights, beliefs[c, y, x0:x1])
    return sums


@kernel
def _add_product(total: Floats, first: Floats, second: Floats) -> None:
    for x in range(len(total)):
        total[x] += first[x] * second[x]
