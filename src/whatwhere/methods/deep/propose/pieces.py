"""The connected pieces of a map: along colour edges, and at a few of its levels."""

from collections.abc import Iterator

import cv2
import numpy as np

from whatwhere.algorithms.masks import without_holes
from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.deep.candidates import Candidates, local_mask
from whatwhere.segmenters.colour_crf import mean_field

PIXELS_A_TOKEN = 5
"""Along a token's side, at the size where edges are refined and regions are drawn."""

LEVELS = (0.5, 0.8, 0.95)
"""Shares of a map's peak."""

MOST_PIECES = 24
"""Of one mask, the largest. A greater crowd is left to the blobs."""


def at_edge_size(pixels: Pixels, grid: tuple[int, ...]) -> Pixels:
    """A picture with ``PIXELS_A_TOKEN`` for each of the grid's (rows, columns)."""
    size = (grid[1] * PIXELS_A_TOKEN, grid[0] * PIXELS_A_TOKEN)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def along_colour_edges(maps: Floats, pixels: Pixels) -> Iterator[Candidates]:
    """For each of (labels + 1, rows, columns) but the background, the pieces that it wins."""
    winners = mean_field(maps, at_edge_size(pixels, maps.shape[1:])).argmax(axis=0)
    for row in range(len(maps) - 1):
        yield pieces(without_holes(winners == row, winners == len(maps) - 1))


def at_levels(probability: Floats) -> list[Candidates]:
    """Of a (rows, columns) map, the loosest first."""
    fine = cv2.resize(probability, None, fx=PIXELS_A_TOKEN, fy=PIXELS_A_TOKEN)
    return [pieces(fine >= level * fine.max()) for level in LEVELS]


def pieces(inside: Bools) -> Candidates:
    """Of a mask over the whole picture, the largest first."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    regions = []
    for piece in np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MOST_PIECES] + 1:
        x, y, width, height, _ = stats[piece].tolist()
        window = numbers[y : y + height, x : x + width] == piece
        regions.append(local_mask(window, (x, y), (inside.shape[1], inside.shape[0])))
    return Candidates.of(regions)
