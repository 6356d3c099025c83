"""Features on a grid of any size: a large one is seen through overlapping windows.

Attention costs the square of the tokens in view, so windows keep the cost linear in the pixels.
"""

import math
from collections.abc import Sequence
from itertools import islice, product
from typing import NamedTuple

import cv2
import numpy as np

from whatwhere.arrays import Pixels
from whatwhere.networks.backbone import Backbone, Features

WINDOW_SIDE = 30
"""Tokens along a window's side. A grid with no more tokens than one window is seen whole."""

OVERLAP = 4
"""Tokens that neighbouring windows share at least, so that none is read at a window's edge."""


class _Span(NamedTuple):
    """Along one axis: the tokens that a window sees, and those of them that it answers for."""

    seen: slice
    kept: slice


def grid_for(height: int, width: int, tokens: float) -> tuple[int, int]:
    """The rows and columns, about ``tokens`` in all, that keep a picture's shape."""
    scale = math.sqrt(tokens / (height * width))
    rows, columns = (min(max(round(side * scale), 1), int(tokens)) for side in (height, width))
    return rows, columns


def grid_features(
    backbone: Backbone, pictures: Sequence[Pixels], grids: Sequence[tuple[int, int]]
) -> list[Features]:
    """Scale each picture to its grid of (rows, columns), and describe all in one batch."""
    layouts = [_layout(*grid) for grid in grids]
    windows = []
    for pixels, (rows, columns), (downs, acrosses) in zip(pictures, grids, layouts, strict=True):
        size = (columns * backbone.patch, rows * backbone.patch)
        shrinks = size[0] < 0.8 * pixels.shape[1]
        scaled = cv2.resize(
            pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
        )
        patches = scaled.reshape(rows, backbone.patch, columns, backbone.patch, 3)
        for down, across in product(downs, acrosses):
            window = patches[down.seen, :, across.seen]
            windows.append(window.reshape(len(window) * backbone.patch, -1, 3))
    seen = iter(backbone(windows))
    return [_stitch(list(islice(seen, len(d) * len(a))), d, a) for d, a in layouts]


def _layout(rows: int, columns: int) -> tuple[list[_Span], list[_Span]]:
    def longest(other: int) -> int:
        return WINDOW_SIDE**2 // min(other, WINDOW_SIDE)

    if rows * columns <= WINDOW_SIDE**2:
        return _spans(rows, rows), _spans(columns, columns)
    return _spans(rows, longest(columns)), _spans(columns, longest(rows))


def _spans(length: int, longest: int) -> list[_Span]:
    """The fewest windows of one size that cover a length, and part it midway between them."""
    count = 1 if length <= longest else math.ceil((length - OVERLAP) / (longest - OVERLAP))
    size = math.ceil((length + (count - 1) * OVERLAP) / count)
    starts = np.linspace(0, length - size, count).round().astype(int)
    borders = [0, *((starts[:-1] + size + starts[1:]) // 2), length]
    return [
        _Span(slice(start, start + size), slice(borders[i] - start, borders[i + 1] - start))
        for i, start in enumerate(starts)
    ]


def _stitch(windows: list[Features], downs: list[_Span], acrosses: list[_Span]) -> Features:
    if len(windows) == 1:
        return windows[0]
    grids = {}
    for name in ("tokens", "keys", "attention"):
        parts = (getattr(window, name) for window in windows)
        strips = [np.hstack([next(parts)[d.kept, a.kept] for a in acrosses]) for d in downs]
        grids[name] = np.vstack(strips)
    return Features(**grids, summary=np.mean([window.summary for window in windows], axis=0))
