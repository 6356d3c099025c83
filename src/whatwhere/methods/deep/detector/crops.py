"""Random crops of a sample: stretched, mirrored and turned, with no new pass of the backbone.

A token then stays what it was, while its place in its object's box changes. So the detector must
see how far a thing reaches, and cannot learn that by heart.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.methods.deep.detector.network import CELL_PIXELS, CELLS
from whatwhere.methods.deep.detector.samples import Sample, inputs

CROP = 24
"""The most tokens along a side."""

ON_AN_OBJECT, STRETCHED = 0.6, 0.7
"""The shares of crops that are made to hold one, and that are stretched."""

SCALE, ASPECT, COLOUR = 0.4, 0.2, 0.2
"""The logs of factors: the most for both sides, the most for each, and the usual for brightness."""


class Crop(NamedTuple):
    """A part of a sample.

    Attributes:
        tokens: (rows, columns, features).
        cells: (height, width, 3 · CELL_PIXELS²) standardised pixels.
        owners: (height, width) as in ``Sample``.
        boxes: (objects, 4) in the crop's tokens.
    """

    tokens: Floats
    cells: Floats
    owners: Ints
    boxes: Floats


class Window(NamedTuple):
    """Where a crop lies. Each is (2,), down and across.

    Attributes:
        start: In the sample's tokens.
        size: In its own.
        steps: The sample's tokens to one of its own. A negative one mirrors.
    """

    start: Floats
    size: Ints
    steps: Floats

    def places(self, axis: int, parts: int) -> Floats:
        """Those of its centres among the sample's, where a token has so many parts."""
        centres = np.arange(self.size[axis] * parts) + 0.5
        return np.asarray(self.start[axis] * parts + centres * self.steps[axis] - 0.5)


def random_crop(sample: Sample, rng: np.random.Generator, *, plain: bool = False) -> Crop:
    """A ``plain`` one keeps its size and is upright."""
    gains = np.exp(COLOUR * (rng.normal() + rng.normal(size=3) / 2))
    stretched, across, down, transposed = rng.random(4) < (STRETCHED, 0.5, 0.5, 0.5)
    logs = rng.uniform(-1, 1, 3) * (stretched and not plain)
    steps = np.exp(SCALE * logs[0] + ASPECT * logs[1:])
    window = _random_window(sample, steps, np.array([down and not plain, across]), rng)
    return crop_of(sample, window, gains, transposed=transposed and not plain)


def _random_window(
    sample: Sample, steps: Floats, mirrored: Bools, rng: np.random.Generator
) -> Window:
    grid = np.array(sample.tokens.shape[:2])
    size = (grid / steps).astype(int).clip(1, CROP)
    span, middle = np.minimum(size * steps, grid), rng.random(2) * grid
    if sample.weights.any() and rng.random() < ON_AN_OBJECT:
        box = sample.objects.boxes[rng.choice(np.flatnonzero(sample.weights))]
        middle = (box[:2] + box[2:])[::-1] / 2 * grid + rng.uniform(-0.35, 0.35, 2) * span
    start = np.rint(middle - span / 2).clip(0, grid - span)
    return Window(start + mirrored * span, size, np.where(mirrored, -span, span) / size)


def crop_of(sample: Sample, window: Window, gains: Floats, *, transposed: bool = False) -> Crop:
    """With each colour times its (3,) gain."""
    tokens = inputs(_resampled(sample.tokens, window), _resampled(sample.relief, window))
    rows, columns = (np.rint(window.places(axis, CELLS)).astype(int) for axis in (0, 1))
    owners = sample.owners.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    origin = [window.places(axis, CELLS * CELL_PIXELS)[0] for axis in (1, 0)]
    pixels = cv2.warpAffine(
        sample.pixels,
        np.column_stack([np.diag(window.steps[::-1]), origin]),
        (window.size[::-1] * CELLS * CELL_PIXELS).tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    corners = sample.objects.boxes.reshape(-1, 2, 2) * sample.tokens.shape[1::-1]
    corners = np.sort((corners - window.start[::-1]) / window.steps[::-1], axis=1)
    if transposed:
        tokens, owners, corners = tokens.swapaxes(0, 1), owners.T, corners[..., ::-1]
        pixels = cv2.transpose(pixels)
    cells, (means, deviation) = _as_cells(pixels), sample.standard
    cells -= np.tile(means, CELL_PIXELS**2).astype(np.float32)
    cells *= np.tile(gains / deviation, CELL_PIXELS**2).astype(np.float32)
    return Crop(tokens, cells, owners, corners.reshape(-1, 4).astype(np.float32))


def _resampled(grid: NDArray[Any], window: Window) -> Floats:
    """Of (rows, columns, features), bilinearly."""
    parts, weights = [], []
    for axis in (0, 1):
        places = window.places(axis, 1).clip(0, grid.shape[axis] - 1)
        near = np.arange(int(places.min()), int(np.ceil(places.max())) + 1)
        parts.append(slice(near[0], near[-1] + 1))
        weights.append(np.maximum(1 - np.abs(places[:, None] - near), 0).astype(np.float32))
    wide = weights[1] @ grid[tuple(parts)].astype(np.float32)
    return np.asarray(np.tensordot(weights[0], wide, 1))


def _as_cells(pixels: NDArray[Any]) -> Floats:
    height, width = (side // CELL_PIXELS for side in pixels.shape[:2])
    blocks = pixels.reshape(height, CELL_PIXELS, width, CELL_PIXELS * 3).transpose(0, 2, 1, 3)
    return blocks.astype(np.float32, order="C").reshape(height, width, -1)
