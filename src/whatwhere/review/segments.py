"""The regions that a click or a key picks from: the method's candidates, and finer ones."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.data.pictures import Picture
from whatwhere.results import Mask, Result
from whatwhere.review.pieces import ALIKE, Patches, connected, nested_proposals

WORKING_PIXELS = 120_000
# A click's prior on a patch of colour, and on a region that the model speaks wholly against.
COLOUR_WEIGHT = 0.15
LEAST_WEIGHT = 0.5
SLIVER = 2
# Edits are replayed from the first at every change, so the clicks so far are remembered.
REMEMBERED_CLICKS = 256


class Segments:
    """One picture's regions at a working size. The picture is read at the first correction."""

    def __init__(self, result: Result, read: Callable[[int], Picture]) -> None:
        self._result = result
        self._read = read
        self._proposals = lru_cache(REMEMBERED_CLICKS)(self._find_proposals)

    def alternatives(self, label: str, mask: Mask | None) -> list[Mask]:
        """Other outlines for an object, likeliest first, without repeats."""
        seen = [] if mask is None else [mask.scaled(*self._size)]
        first = len(seen)
        for index in np.argsort(-self._evidence(label), kind="stable"):
            region = Mask.from_array(self._regions[index])
            if region.area and all(region.iou(other) < ALIKE for other in seen):
                seen.append(region)
        return seen[first:]

    def holds(self, mask: Mask, x: float, y: float) -> bool:
        """Whether a click at a point would cut from a mask."""
        return bool(mask.scaled(*self._size).to_array()[self._point(x, y)])

    def toggled(
        self, mask: Mask, label: str, x: float, y: float, size: int
    ) -> tuple[Mask, tuple[int, int]]:
        """``mask`` with the segment at a point cut out or added, and the range of ``size``."""
        point, small = self._point(x, y), mask.scaled(*self._size)
        inside = small.to_array()
        piece, sizes = self._piece(small, label, point, size)
        if inside[point]:
            return mask.intersection(self._original(~_seamless(piece, inside))), sizes
        return Mask.union([mask, self._original(_seamless(piece, ~inside))]), sizes

    def object_at(self, label: str, x: float, y: float, size: int) -> tuple[Mask, tuple[int, int]]:
        """The likeliest outline of an object at a point, and the range of ``size``."""
        nothing = Mask.from_array(np.zeros(self._size[::-1], bool))
        piece, sizes = self._piece(nothing, label, self._point(x, y), size)
        return self._original(piece), sizes

    def _piece(
        self, mask: Mask, label: str, point: tuple[int, int], size: int
    ) -> tuple[Bools, tuple[int, int]]:
        pieces, guess = self._proposals(mask, label, point)
        least, greatest = -guess, len(pieces) - 1 - guess
        return pieces[guess + min(max(size, least), greatest)].to_array(), (least, greatest)

    def _find_proposals(
        self, mask: Mask, label: str, point: tuple[int, int]
    ) -> tuple[list[Mask], int]:
        """The pieces round a point that lie on its side of the mask's edge."""
        inside = np.ascontiguousarray(mask.to_array())
        within = inside == inside[point]
        support = 1 - self._evidence(label) if inside[point] else self._evidence(label)
        weighed = [(patch, COLOUR_WEIGHT) for patch in self._patches.around(point)]
        weighed += zip(self._regions, (LEAST_WEIGHT + support).tolist(), strict=True)
        weighed = [(connected(r & within, point), prior) for r, prior in weighed if r[point]]
        belief = [prior * self._patches.likelihood(piece, point) for piece, prior in weighed]
        return nested_proposals([piece for piece, _ in weighed], np.array(belief))

    def _evidence(self, label: str) -> Floats:
        return np.array([c.scores.get(label, 0.5) for c in self._result.candidates])

    def _point(self, x: float, y: float) -> tuple[int, int]:
        return int(y * self._size[1]), int(x * self._size[0])

    def _original(self, inside: Bools) -> Mask:
        return Mask.from_array(inside).scaled(self._result.width, self._result.height)

    @cached_property
    def _picture(self) -> Picture:
        return self._read(WORKING_PIXELS)

    @property
    def _size(self) -> tuple[int, int]:
        return self._picture.pixels.shape[1], self._picture.pixels.shape[0]

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self._picture.pixels)

    @cached_property
    def _regions(self) -> list[Bools]:
        exact = cv2.INTER_NEAREST_EXACT
        masks = (c.mask.to_array().view(np.uint8) for c in self._result.candidates)
        return [cv2.resize(mask, self._size, interpolation=exact).view(np.bool_) for mask in masks]


def _seamless(piece: Bools, within: Bools) -> Bools:
    """A piece of ``within``, grown so that taking it leaves no sliver and no seam.

    It takes the thin rest beside it, where an edge blends two colours, and then one pixel beyond
    ``within``, whose border lies a little differently at the original size.
    """
    square = np.ones((SLIVER + 1, SLIVER + 1), np.uint8)
    stout = cv2.morphologyEx((within & ~piece).view(np.uint8), cv2.MORPH_OPEN, square)
    near = cv2.dilate(piece.view(np.uint8), square, iterations=SLIVER)
    piece = within & (near > stout)
    grown: Bools = cv2.dilate(piece.view(np.uint8), None).view(np.bool_) & (piece | ~within)
    return grown
