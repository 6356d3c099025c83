"""What the detector learns from: pictures with objects that may be wrong, and crops of those."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Floats, Ints, Pixels, unit
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.candidates import SIDE, Candidates
from whatwhere.methods.deep.classify.decision import FOUND
from whatwhere.methods.deep.detector.network import CELL_PIXELS, CELLS, LEAST_CONTRAST

DOUBTFUL, SURE = 0.15, FOUND
"""Between these scores a candidate is neither taught as an object nor as background."""

BACKGROUND, IGNORED = -1, -2

CROP = 24
"""Along a side, in tokens."""

RELIEF = 0.4
"""It then weighs as much as some dozens of a token's features."""

ON_AN_OBJECT = 0.6
"""The share of crops that are made to hold one."""


class Crop(NamedTuple):
    """A part of a sample, perhaps mirrored.

    Attributes:
        tokens: (rows, columns, width).
        cells: (height, width, 3 · CELL_PIXELS²) standardised pixels.
        owners: (height, width) the number of each cell's object, or BACKGROUND, or IGNORED.
        boxes: (objects, 4) in the crop's tokens.
    """

    tokens: Floats
    cells: Floats
    owners: Ints
    boxes: Floats


@dataclass(frozen=True)
class Sample:
    """One view of a picture.

    Attributes:
        tokens: (rows, columns, width), of any length and type.
        relief: As the function of that name gives it.
        pixels: At ``CELL_PIXELS`` a cell, as ``at_cell_size`` gives them.
        view: Its number, as ``turned`` takes it.
    """

    tokens: Ints
    relief: Floats
    pixels: Pixels
    objects: Candidates
    view: int = 0

    @cached_property
    def owners(self) -> Ints:
        """(height, width) as in ``Crop``. A cell of several objects goes to the smallest."""
        height, width = (CELLS * tokens for tokens in self.tokens.shape[:2])
        owners, objects = np.full((height, width), BACKGROUND, np.int16), self.objects
        for number in np.lexsort((-objects.areas, objects.scores >= SURE)).tolist():
            if objects.scores[number] >= DOUBTFUL:
                x0, y0, x1, y1 = objects.boxes[number] * (width, height, width, height)
                (rows, down), (columns, across) = _cells(y0, y1, height), _cells(x0, x1, width)
                cover = objects.masks[number][down][:, across]
                owner = number if objects.scores[number] >= SURE else IGNORED
                owners[rows, columns][cover >= cover.max() / 2] = owner
        return owners

    @cached_property
    def weights(self) -> Floats:
        """(objects,) of each of its cells. In all, an object weighs the root of its tokens."""
        cells = np.bincount(self.owners[self.owners >= 0], minlength=len(self.objects))
        return np.asarray(np.where(cells, CELLS / np.sqrt(cells.clip(1)), 0), np.float32)

    @cached_property
    def _standard(self) -> tuple[Floats, float]:
        means, deviations = cv2.meanStdDev(self.pixels)
        return means.ravel(), float(np.sqrt(np.square(deviations).mean())) + LEAST_CONTRAST

    def crop(self, rng: np.random.Generator, jitter: float) -> Crop:
        """At a random place, with its colours changed by so much."""
        grid = np.array(self.tokens.shape[:2])
        size, middle = np.minimum(grid, CROP), rng.random(2) * grid
        boxes = self.objects.boxes * np.tile(grid[::-1], 2)
        if self.weights.any() and rng.random() < ON_AN_OBJECT:
            box = boxes[rng.choice(np.flatnonzero(self.weights))]
            middle = (box[:2] + box[2:])[::-1] / 2 + rng.uniform(-0.35, 0.35, 2) * CROP
        start = np.clip(middle - size / 2, 0, grid - size).astype(int)
        step = rng.choice([-1, 1])

        def cut(array: NDArray[Any], scale: int) -> NDArray[Any]:
            (top, left), (bottom, right) = start * scale, (start + size) * scale
            return array[top:bottom, left:right][:, ::step]

        boxes = boxes - np.tile(start[::-1], 2)
        if step < 0:
            boxes[:, [0, 2]] = size[1] - boxes[:, [2, 0]]
        means, deviation = self._standard
        gains = np.exp(jitter * (rng.normal() + rng.normal(size=3) / 2)) / deviation
        cells = as_cells(cut(self.pixels, CELLS * CELL_PIXELS))
        cells -= np.tile(means, CELL_PIXELS**2).astype(np.float32)
        cells *= np.tile(gains, CELL_PIXELS**2).astype(np.float32)
        tokens = inputs(cut(self.tokens, 1), cut(self.relief, 1))
        return Crop(tokens, cells, cut(self.owners, CELLS), boxes.astype("f4"))


def relief(anomalies: AnomalyMap | None, grid: tuple[int, ...]) -> Floats:
    """(rows, columns, 1) how far each token's anomaly stands out. With no negatives, 0 channels.

    It marks defects of any look, where the tokens themselves would be learned by heart.
    """
    if anomalies is None:
        return np.zeros((*grid, 0), np.float32)
    logs = np.log(anomalies.distances + 1e-3, dtype=np.float32).reshape(*grid, 1)
    return np.asarray(RELIEF * (logs - logs.mean()))


def inputs(tokens: Ints, relief: Floats) -> Floats:
    """(rows, columns, features) what the network reads of each token."""
    return np.concatenate([unit(tokens), relief], axis=2)


def at_cell_size(pixels: Pixels, grid: tuple[int, int]) -> Pixels:
    """A picture with ``CELL_PIXELS`` for each cell of a grid of (rows, columns) tokens."""
    height, width = (tokens * CELLS * CELL_PIXELS for tokens in grid)
    how = cv2.INTER_AREA if width < pixels.shape[1] / 2 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=how))


def as_cells(pixels: Ints) -> Floats:
    """(height, width, 3 · CELL_PIXELS²) from pixels at the cells' size, with channels last."""
    height, width = (side // CELL_PIXELS for side in pixels.shape[:2])
    blocks = pixels.reshape(height, CELL_PIXELS, width, CELL_PIXELS * 3).transpose(0, 2, 1, 3)
    return blocks.astype(np.float32, order="C").reshape(height, width, -1)


def _cells(start: float, stop: float, cells: int) -> tuple[slice, Ints]:
    """The cells whose centres lie in a span, or the nearest one, and where in a mask each falls."""
    first, last = max(math.ceil(start - 0.5), 0), min(math.floor(stop - 0.5), cells - 1)
    if first > last:
        first = last = min(int((start + stop) / 2), cells - 1)
    places = (np.arange(first, last + 1) + 0.5 - start) / (stop - start + 1e-9) * SIDE
    return slice(first, last + 1), places.astype(np.intp).clip(0, SIDE - 1)
