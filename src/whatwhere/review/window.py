"""A part of a picture, and masks between it and the whole, which is never drawn at full size."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Bools, Ints
from whatwhere.data.annotations import Corners
from whatwhere.results import Box, Mask
from whatwhere.segmenters.segmenter import Point

SMALLEST_SIDE = 96
"""Pixels. A smaller part shows the segmenter nothing more."""

STEPS_A_SIDE = 4


@dataclass(frozen=True)
class Window:
    """A box in a picture of ``width`` × ``height`` pixels."""

    box: Box
    width: int
    height: int

    @classmethod
    def whole(cls, width: int, height: int) -> Self:
        return cls(Box(0, 0, width, height), width, height)

    def around(self, corners: Corners, margin: float = 1) -> Self:
        """The smallest window that has ``margin`` times a box's extent, centred on it.

        Windows halve in size and lie on a grid, so that edits near each other share an embedding.
        The grid may shift one by an eighth of its side.
        """
        x0, y0, x1, y1 = corners
        needed = max(margin * max(x1 - x0, y1 - y0), SMALLEST_SIDE)
        longest = max(self.width, self.height)
        side = longest >> max(0, math.floor(math.log2(longest / needed)))

        def span(middle: float, full: int) -> tuple[int, int]:
            step = side / STEPS_A_SIDE
            start = max(0, min(round(step * round((middle - side / 2) / step)), full - side))
            return start, min(start + side, full)

        left, right = span((x0 + x1) / 2, self.width)
        top, bottom = span((y0 + y1) / 2, self.height)
        return type(self)(Box(left, top, right, bottom), self.width, self.height)

    @property
    def wider(self) -> Self:
        """The next larger window round this one."""
        return self.around(self.box, 1.5)

    @property
    def size(self) -> tuple[int, int]:
        return self.box.x1 - self.box.x0, self.box.y1 - self.box.y0

    @property
    def is_whole(self) -> bool:
        return self.size == (self.width, self.height)

    def shape(self, most_pixels: int) -> tuple[int, int]:
        """Rows and columns: the window's own, or fewer in the same proportion."""
        width, height = self.size
        scale = min(1, math.sqrt(most_pixels / (width * height)))
        return max(1, round(scale * height)), max(1, round(scale * width))

    def share(self, point: Point) -> Point:
        """A point of the picture, as shares of the window."""
        width, height = self.size
        return (point[0] - self.box.x0) / width, (point[1] - self.box.y0) / height

    def shares(self, corners: Corners) -> Corners:
        return *self.share(corners[:2]), *self.share(corners[2:])

    def cell(self, point: Point, shape: tuple[int, ...]) -> tuple[int, int]:
        """The row and column of a point in the window, in an array that spans it."""
        x, y = self.share(point)
        return min(int(y * shape[0]), shape[0] - 1), min(int(x * shape[1]), shape[1] - 1)

    def holds(self, point: Point) -> bool:
        return all(0 <= share < 1 for share in self.share(point))

    def covers(self, corners: Corners) -> bool:
        return all(0 <= share <= 1 for share in self.shares(corners))

    def cuts(self, inside: Bools) -> bool:
        """Whether a mask of the window reaches one of its edges that is not the picture's."""
        edges = inside[:, 0], inside[0], inside[:, -1], inside[-1]
        outer = 0, 0, self.width, self.height
        return any(e.any() for e, at, end in zip(edges, self.box, outer, strict=True) if at != end)

    def take(self, mask: Mask, shape: tuple[int, int]) -> Bools:
        """(rows, columns): the window's part of a mask of the picture."""
        rows, columns = self._centres(shape, self.size[::-1])
        places = (columns[:, None] + self.box.x0) * self.height + rows + self.box.y0
        ends = np.searchsorted(places.ravel(), np.cumsum(mask.runs))
        inside = np.repeat(np.arange(len(ends)) % 2 == 1, np.diff(ends, prepend=0))
        return np.ascontiguousarray(inside.reshape(shape[::-1]).T)

    def put(self, inside: Bools) -> Mask:
        """The inverse of ``take``: a mask of the picture that is empty outside the window."""
        rows, columns = self._centres(self.size[::-1], inside.shape)
        changes = np.diff(inside.T, prepend=False, append=False)
        x, y = np.divmod(np.flatnonzero(changes), changes.shape[1])
        # Each column of the picture repeats the changes of the array's column that it lies in.
        firsts = np.searchsorted(x, np.arange(inside.shape[1] + 1))
        counts = np.diff(firsts)[columns]
        own = np.arange(counts.sum()) + np.repeat(
            firsts[columns] - counts.cumsum() + counts, counts
        )
        across = np.repeat(np.arange(len(columns)) + self.box.x0, counts)
        places = across * self.height + np.searchsorted(rows, y[own]) + self.box.y0
        flips, repeats = np.unique(places, return_counts=True)
        total = self.width * self.height
        runs = np.diff(flips[(repeats % 2 == 1) & (flips < total)], prepend=0, append=total)
        return Mask.from_rle({"size": [self.height, self.width], "counts": runs.tolist()})

    @staticmethod
    def _centres(shape: tuple[int, ...], among: tuple[int, ...]) -> list[Ints]:
        """Along each axis, the cell of a grid of ``among`` in which each of ``shape`` lies."""
        pairs = zip(shape, among, strict=True)
        return [((np.arange(own) + 0.5) * other / own).astype(np.intp) for own, other in pairs]
