"""Boxes, masks, and the objects that have them.

They are in pixels of the upright picture at its original size. Boxes are ``x0, y0, x1, y1`` with
the far edge excluded.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from pycocotools import mask as coco

from whatwhere.arrays import Bools, Floats, Ints


class Box(NamedTuple):
    """A rectangle of pixels, the far edge excluded."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def from_shares(cls, box: Floats, width: int, height: int) -> Self:
        """The nearest one, of at least a pixel, to a (4,) box in shares of a picture."""
        size = np.array([width, height])
        near = np.rint(box[:2] * size).clip(0, size - 1)
        far = np.rint(box[2:] * size).clip(near + 1, size)
        return cls(*np.r_[near, far].astype(int).tolist())


@dataclass(frozen=True)
class Mask:
    """A set of pixels, held as COCO's compressed, column-major run lengths."""

    width: int
    height: int
    counts: str

    @classmethod
    def from_array(cls, inside: Bools) -> Self:
        """Encode a (height, width) array."""
        return cls.from_rle(coco.encode(np.asfortranarray(inside, dtype=np.bool_).view(np.uint8)))

    @classmethod
    def from_window(cls, inside: Bools, x: int, y: int, width: int, height: int) -> Self:
        """Encode an array that lies at x, y in a picture, which is never drawn."""
        columns, rows = np.nonzero(np.diff(inside.T, prepend=False, append=False))
        return cls._from_flips((columns + x) * height + rows + y, width, height)

    @classmethod
    def _from_flips(cls, places: Ints, width: int, height: int) -> Self:
        """From where runs begin, column by column. Two in one place undo each other."""
        flips, repeats = np.unique(places, return_counts=True)
        flips = flips[(repeats % 2 == 1) & (flips < width * height)]
        counts = np.diff(flips, prepend=0, append=width * height).tolist()
        return cls.from_rle({"size": [height, width], "counts": counts})

    @classmethod
    def from_rle(cls, rle: Mapping[str, Any]) -> Self:
        """Take COCO's ``{"size": [height, width], "counts": ...}``, compressed or not."""
        height, width = map(int, rle["size"])
        counts = rle["counts"]
        if isinstance(counts, list):
            counts = coco.frPyObjects(dict(rle), height, width)["counts"]
        return cls(width, height, counts.decode() if isinstance(counts, bytes) else counts)

    @classmethod
    def union(cls, masks: Iterable["Mask"]) -> Self:
        """The pixels in any of one or more masks of equal size."""
        return cls.from_rle(coco.merge([mask.to_rle() for mask in masks]))

    @classmethod
    def from_box(cls, box: Box, width: int, height: int) -> Self:
        """The pixels of a picture that lie in a box."""
        x0, y0, x1, y1 = box
        return cls.from_rle(coco.frPyObjects([[x0, y0, x1, y0, x1, y1, x0, y1]], height, width)[0])

    def intersection(self, other: "Mask") -> Self:
        """The pixels that are also in a mask of the same size."""
        return self.from_rle(coco.merge([self.to_rle(), other.to_rle()], intersect=True))

    def to_rle(self) -> dict[str, Any]:
        """COCO's form, ready for JSON."""
        return {"size": [self.height, self.width], "counts": self.counts}

    def to_array(self) -> Bools:
        """Decode to (height, width)."""
        inside: Bools = coco.decode(self.to_rle()).view(np.bool_)
        return inside

    @property
    def runs(self) -> list[int]:
        """The lengths of the runs, from the background's. Empty if the text is cut short.

        COCO writes each less the one two before it, signed, in five bits a character.
        """
        runs: list[int] = []
        value = shift = 0
        for code in (code - 48 for code in self.counts.encode()):
            value |= (code & 31) << shift
            shift += 5
            if not code & 32:
                value -= (code >> 4 & 1) << shift
                runs.append(value + (runs[-2] if len(runs) > 2 else 0))
                value = shift = 0
        return [] if shift else runs

    @property
    def area(self) -> int:
        """The number of pixels."""
        return int(coco.area(self.to_rle()))

    @property
    def box(self) -> Box:
        """The tight box, all zero for an empty mask."""
        x, y, width, height = map(int, coco.toBbox(self.to_rle()))
        return Box(x, y, x + width, y + height)

    def iou(self, other: "Mask") -> float:
        """Intersection over union with a mask of the same size."""
        return float(coco.iou([self.to_rle()], [other.to_rle()], [0])[0, 0])

    def scaled(self, width: int, height: int) -> Self:
        """The nearest-neighbour resampling, in time and memory that follow the outline's length.

        The larger picture is never drawn, so a mask for 50 megapixels costs kilobytes.
        """
        if (width, height) == (self.width, self.height):
            return self
        columns = ((np.arange(width) + 0.5) * self.width / width).astype(np.intp)
        rows = ((np.arange(height) + 0.5) * self.height / height).astype(np.intp)
        if 16 * width * height < self.width * self.height:
            return self.from_array(sample_mask(self, columns, rows))
        edges = np.diff(self.to_array().T, prepend=False, append=False)[columns]
        x, y = np.divmod(np.flatnonzero(edges), self.height + 1)
        return self._from_flips(x * height + np.searchsorted(rows, y), width, height)


def sample_mask(mask: Mask, columns: Ints, rows: Ints) -> Bools:
    """(rows, columns) of a mask's pixels, without decoding the others."""
    places = columns * mask.height + rows[:, None]
    return np.asarray(np.searchsorted(np.cumsum(mask.runs), places, "right") % 2 == 1)


@dataclass(frozen=True)
class Object:
    """One thing found. ``score``, in [0, 1], says how far to trust its label and outline.

    Attributes:
        drawn_box: Its box, where that is not the tight one: as a person drew it, or would have.
    """

    label: str
    score: float
    mask: Mask
    drawn_box: Box | None = None

    @property
    def box(self) -> Box:
        """The tight box round the mask, unless there is a ``drawn_box``."""
        return self.drawn_box or self.mask.box

    def to_json(self) -> dict[str, Any]:
        """The object as it stands in a JSON line."""
        mask = self.mask.to_rle()
        return {"label": self.label, "score": self.score, "box": list(self.box), "mask": mask}
