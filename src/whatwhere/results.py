"""The one result type, which every method, format and page speaks.

Geometry is in pixels of the upright picture at its original size. Boxes are ``x0, y0, x1, y1``
with the far edge excluded.
"""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco

from whatwhere.arrays import Bools, Ints
from whatwhere.errors import PictureError, UsageError, WhatwhereError

Given: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]
"""A picture as a caller gives it."""

_NOTEBOOK_PIXELS = 600_000


class Box(NamedTuple):
    """A rectangle of pixels, the far edge excluded."""

    x0: int
    y0: int
    x1: int
    y1: int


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
        flips, repeats = np.unique(x * height + np.searchsorted(rows, y), return_counts=True)
        flips = flips[(repeats % 2 == 1) & (flips < width * height)]
        counts = np.diff(flips, prepend=0, append=width * height).tolist()
        return self.from_rle({"size": [height, width], "counts": counts})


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


@dataclass(frozen=True)
class Candidate:
    """A region that a method weighed, which a reviewer may pick or click into an outline.

    The mask covers the whole picture at the method's working size; ``Mask.scaled`` brings it to
    the original size. ``scores`` is the evidence, in [0, 1], for the classes that were asked for.
    """

    mask: Mask
    scores: Mapping[str, float]


@dataclass(frozen=True)
class Result:
    """The answer for one picture. "None of them" is no labels and no objects.

    Attributes:
        picture: The name as the user wrote it, with forward slashes.
        labels: The classes that the model sees in the picture, best first.
        scores: A calibrated probability for every class.
        objects: Those that were found, best first. Every file, page and export shows these.
        doubtful: The other objects that were weighed, best first, for a review or a ``min_score``.
        unusual: Where the model has seen negative pictures, the region least like any of them.
            Its score is the share of held-out negatives that look more ordinary.
        time: For a clip or one of its frames, seconds from the clip's start.
        burst: The name of the burst or clip that the picture is part of.
        path: The absolute path of its file, or of its clip. None for a picture in memory.
        error: None, which tells it from an ``Unreadable``.
    """

    picture: str
    width: int
    height: int
    labels: tuple[str, ...]
    scores: Mapping[str, float]
    objects: tuple[Object, ...] = ()
    unusual: Object | None = None
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    time: float | None = None
    burst: str | None = None
    path: str | None = field(default=None, compare=False)
    doubtful: tuple[Object, ...] = field(default=(), repr=False)
    error: ClassVar[None] = None

    def with_min_score(self, min_score: float | None) -> Self:
        """With all objects from that score found, and the rest doubtful. None changes nothing."""
        if min_score is None:
            return self
        check_min_score(min_score)
        ranked = sorted((*self.objects, *self.doubtful), key=lambda each: -each.score)
        count = sum(each.score >= min_score for each in ranked)
        return replace(self, objects=tuple(ranked[:count]), doubtful=tuple(ranked[count:]))

    def to_json(self) -> dict[str, Any]:
        """The JSON line that ``whatwhere predict`` prints."""
        line = {
            "picture": self.picture,
            "width": self.width,
            "height": self.height,
            "labels": list(self.labels),
            "scores": dict(self.scores),
            "objects": [found.to_json() for found in self.objects],
        }
        unusual = self.unusual.to_json() if self.unusual else None
        others = {"unusual": unusual, "time": self.time, "burst": self.burst}
        return line | {key: value for key, value in others.items() if value is not None}

    def plot(self, picture: Given | None = None) -> Image.Image:
        """The picture at its full size, with outlines, labels and scores drawn on it.

        Args:
            picture: Needed if it was in memory, since a result keeps no pixels.
        """
        if not isinstance(picture, str | os.PathLike | Image.Image | np.ndarray | None):
            raise UsageError(f"A {type(picture).__name__} is not a picture to draw on.")
        return self._drawn(picture)

    def to_supervision(self) -> Any:
        """The objects as ``supervision.Detections``. Class ids are places among ``scores``."""
        try:
            import supervision
        except ImportError as error:
            raise WhatwhereError("Detections need supervision: pip install supervision.") from error
        classes, objects = list(self.scores), self.objects
        return supervision.Detections(
            xyxy=np.array([found.box for found in objects], np.float32).reshape(-1, 4),
            mask=np.array([found.mask.to_array() for found in objects]) if objects else None,
            confidence=np.array([found.score for found in objects], np.float32),
            class_id=np.array([classes.index(found.label) for found in objects], int),
            data={"class_name": np.array([found.label for found in objects], str)},
        )

    def _repr_jpeg_(self) -> bytes | None:
        """What a notebook shows. Without the picture it falls back on the text."""
        try:
            image = self._drawn(None, _NOTEBOOK_PIXELS)
        except (PictureError, UsageError):
            return None
        image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        return jpeg.getvalue()

    def _drawn(self, picture: Given | None, max_pixels: int | None = None) -> Image.Image:
        from whatwhere.outputs.drawing import draw_result

        return draw_result(self, picture, max_pixels)


@dataclass(frozen=True)
class Unreadable:
    """Stands in the place of a picture that could not be read, and so was never checked.

    It must not pass for a picture with nothing in it. So to ask it for ``labels``, ``objects`` or
    anything else of a ``Result`` raises a ``PictureError``.
    """

    picture: str
    error: str

    def to_json(self) -> dict[str, Any]:
        """The JSON line that ``whatwhere predict`` prints."""
        return {"picture": self.picture, "error": self.error}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_") or name not in {*dir(Result), *Result.__annotations__}:
                raise AttributeError(name)
            reason = f"{self.error}. So it has no `{name}`; look at each answer's `error` first."
            raise PictureError(reason, self.picture)


def check_min_score(min_score: float | None) -> None:
    """Refuse what is no score."""
    if min_score is not None and not 0 <= min_score <= 1:
        raise UsageError(f"--min-score is between 0 and 1, not {min_score:g}.")
