"""The one result type, which every method, format and page speaks."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.data.bursts import AT, one_picture
from whatwhere.data.pictures import read_picture
from whatwhere.data.scale import Scale
from whatwhere.data.sizes import Length
from whatwhere.drawing.objects import draw_objects
from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.geometry import Box as Box
from whatwhere.geometry import Mask as Mask
from whatwhere.geometry import Object as Object
from whatwhere.measurement import Measured, Size, size_of

Given: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]
"""A picture as a caller gives it."""

Disposition: TypeAlias = Literal["pass", "hold", "fail"]
"""What is done with a part, from the mildest to the gravest."""

_NOTEBOOK_PIXELS = 600_000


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
        scale: Black and white for pictures of more than eight bits, as the model sees them.
        decision: Where the model has seen negative pictures: "fail" with a label, "hold" if the
            picture is doubtful, unusual or blank, and else "pass".
        pixel_size: The ``amount`` and ``unit`` of a pixel's side, where sizes were asked for.
        dismissed: The labels that were taken away, since no object of theirs has a length that
            counts.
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
    scale: Scale = field(default_factory=dict, repr=False, compare=False)
    decision: Disposition | None = None
    pixel_size: Length | None = field(default=None, repr=False)
    dismissed: tuple[str, ...] = field(default=(), repr=False)

    def size_of(self, found: Object) -> Size:
        """An object's ``length``, ``width`` and ``area``, in the unit of ``pixel_size`` or pixels.

        The length follows its bends from end to end, and the width is that of its widest place.
        """
        return size_of(found.mask, self.pixel_size.amount if self.pixel_size else 1.0)

    def named_size(self, found: Object) -> dict[str, float]:
        """``size_of`` as the files have it, under names such as ``length_mm``, if they do."""
        if not self.pixel_size:
            return {}
        rounded = map(Measured.of, self.size_of(found))
        return dict(zip(size_names(self.pixel_size.unit), rounded, strict=True))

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
            "objects": [found.to_json() | self.named_size(found) for found in self.objects],
        }
        others = {
            "decision": self.decision,
            "dismissed": list(self.dismissed) or None,
            "unusual": self.unusual and self.unusual.to_json() | self.named_size(self.unusual),
            "time": self.time,
            "burst": self.burst,
        }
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
        """On its own file, or on ``picture``. With no classes, its unusual region."""
        if picture is None and self.path is None:
            raise UsageError(
                "This result is of a picture in memory, which it does not keep. "
                "Give that picture again: result.plot(picture)."
            )
        if picture is None:
            picture = f"{self.path}" if self.time is None else f"{self.path}{AT}{self.time}"
        source = one_picture(Path(picture)) if isinstance(picture, str | os.PathLike) else picture
        read = read_picture(source, max_pixels, self.scale)
        if (read.width, read.height) != (self.width, self.height):
            raise UsageError(
                f"The result for {self.picture} is of {self.width}×{self.height} pixels, and "
                f"this picture has {read.width}×{read.height}. Give the picture that was answered."
            )
        unusual = [self.unusual] if self.unusual and not self.scores else []
        return draw_objects(read.pixels, [*self.objects, *unusual], list(self.scores))


@dataclass(frozen=True)
class Unreadable:
    """Stands in the place of a picture that could not be read, and so was never checked.

    It must not pass for a picture with nothing in it. So to ask it for ``labels``, ``objects`` or
    anything else of a ``Result`` raises a ``PictureError``.

    Attributes:
        decision: "hold", where the model gives decisions.
    """

    picture: str
    error: str
    decision: Disposition | None = None

    def to_json(self) -> dict[str, Any]:
        """The JSON line that ``whatwhere predict`` prints."""
        return {key: value for key, value in vars(self).items() if value is not None}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_") or name not in {*dir(Result), *Result.__annotations__}:
                raise AttributeError(name)
            reason = f"{self.error}. So it has no `{name}`; look at each answer's `error` first."
            raise PictureError(reason, self.picture)


def size_names(unit: str) -> tuple[str, str, str]:
    """The fields of a ``Size`` with their unit, so that no program can take one for another."""
    return f"length_{unit}", f"width_{unit}", f"area_{unit}2"


def check_min_score(min_score: float | None) -> None:
    """Refuse what is no score."""
    if min_score is not None and not 0 <= min_score <= 1:
        raise UsageError(f"--min-score is between 0 and 1, not {min_score:g}.")
