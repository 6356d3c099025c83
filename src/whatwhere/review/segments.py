"""The regions that a click or a key picks from: the method's candidates, and finer ones."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.pictures import Picture
from whatwhere.results import Mask, Result
from whatwhere.review.pieces import ALIKE, Patches, connected, ladder

WORKING_PIXELS = 120_000
COLOUR_WEIGHT = 0.3
LEAST_WEIGHT = 0.5
SLIVER = 2
# Felzenszwalb and Huttenlocher's scale, from superpixels to whole patches of one colour.
COLOUR_SCALES = (40, 300)


class Segments:
    """One picture's regions at a working size. The picture is read at the first correction."""

    def __init__(self, result: Result, read: Callable[[int], Picture]) -> None:
        self._result = result
        self._read = read

    def alternatives(self, label: str, mask: Mask | None) -> list[Mask]:
        """Other outlines for an object, likeliest first, without repeats."""
        seen = [] if mask is None else [mask.scaled(*self._size)]
        first = len(seen)
        for index in np.argsort(-self._evidence(label), kind="stable"):
            region = Mask.from_array(self._regions[index])
            if region.area and all(region.iou(other) < ALIKE for other in seen):
                seen.append(region)
        return seen[first:]

    def toggled(
        self, mask: Mask, label: str, x: float, y: float, size: int
    ) -> tuple[Mask, tuple[int, int]]:
        """``mask`` with the segment at a point cut out or added, and the range of ``size``."""
        point = self._point(x, y)
        inside = mask.scaled(*self._size).to_array()
        if not inside[point]:
            piece, sizes = self._piece(point, ~inside, self._evidence(label), size)
            return Mask.union([mask, self._original(_seamless(piece, ~inside))]), sizes
        piece, sizes = self._piece(point, inside, 1 - self._evidence(label), size)
        return mask.intersection(self._original(~_seamless(piece, inside))), sizes

    def object_at(self, label: str, x: float, y: float, size: int) -> tuple[Mask, tuple[int, int]]:
        """The likeliest outline of an object at a point, and the range of ``size``."""
        everywhere = np.ones(self._size[::-1], bool)
        piece, sizes = self._piece(self._point(x, y), everywhere, self._evidence(label), size)
        return self._original(piece), sizes

    def _piece(
        self, point: tuple[int, int], within: Bools, support: Floats, size: int
    ) -> tuple[Bools, tuple[int, int]]:
        """``support``, in [0, 1], says how far the model agrees with taking each candidate."""
        regions = [(patch, COLOUR_WEIGHT) for patch in self._patches.around(point)]
        regions += [(level == level[point], COLOUR_WEIGHT) for level in self._superpixels]
        regions += zip(self._regions, (LEAST_WEIGHT + support).tolist(), strict=True)
        weighed = [(connected(r & within, point), weight) for r, weight in regions if r[point]]
        pieces, likeliest = ladder(weighed, point, self._patches)
        least, greatest = -likeliest, len(pieces) - 1 - likeliest
        return pieces[likeliest + min(max(size, least), greatest)], (least, greatest)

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
    def _superpixels(self) -> list[Ints]:
        return [felzenszwalb(self._picture.pixels, scale, min_size=30) for scale in COLOUR_SCALES]

    @cached_property
    def _regions(self) -> list[Bools]:
        return [c.mask.scaled(*self._size).to_array() for c in self._result.candidates]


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
