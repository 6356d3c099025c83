"""Regions on a coarse grid, redrawn along a picture's colour edges."""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Ints, Pixels
from whatwhere.runtime.kernel import kernel

COLOUR_PER_CELL = 24.0
"""The difference in 8-bit CIELAB that weighs as much as a distance of one cell."""


def nearest_cells(pixels: Pixels, rows: int, columns: int) -> Ints:
    """(height, width) flat indices into a grid: of the nine cells round each pixel, the most alike.

    It is one assignment step of SLIC (Achanta et al., 2012), from the cells' mean colours.
    """
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32) / np.float32(COLOUR_PER_CELL)
    return _assign(lab, cv2.resize(lab, (columns, rows), interpolation=cv2.INTER_AREA))


@kernel
def _assign(colours: Floats, means: Floats) -> Ints:
    height, width, _ = colours.shape
    rows, columns, _ = means.shape
    cells = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            down, across, least = (y + 0.5) * rows / height, (x + 0.5) * columns / width, np.inf
            for row in range(max(int(down) - 1, 0), min(int(down) + 2, rows)):
                for column in range(max(int(across) - 1, 0), min(int(across) + 2, columns)):
                    cost = (row + 0.5 - down) ** 2 + (column + 0.5 - across) ** 2
                    for channel in range(3):
                        cost += (colours[y, x, channel] - means[row, column, channel]) ** 2
                    if cost < least:
                        least, cells[y, x] = cost, row * columns + column
    return cells
