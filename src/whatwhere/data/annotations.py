"""What other tools' files say of a picture, in our geometry."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco

from whatwhere.data.dataset import Entry
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Mask

VOID = ""
"""The class of the pixels that no score counts."""

MAX_JSON_BYTES = 1 << 30
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What reading a document raises if it is not of the expected form."""

Corners: TypeAlias = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Annotation:
    """One true object. A ``difficult`` one need not be found, and finding it is no mistake.

    Only those from ``AnnotatedPicture.objects_at`` have a ``mask``.
    """

    label: str
    box: Corners
    difficult: bool = False
    mask: Mask | None = None


@dataclass(frozen=True, slots=True)
class AnnotatedPicture:
    """A picture with its true objects.

    Attributes:
        name: As the file gives it, with forward slashes.
        path: Where the picture should be.
        labels: Its classes: those of its objects, difficult ones too, and any that have no box.
        size: (width, height), if the file says.
        read_outlines: Given (width, height), each class's pixels and perhaps those of ``VOID``.
            None where the picture has boxes only.
        read_masks: Given (width, height), each object's own mask, where it has one.
        relative: The boxes of ``objects`` are shares of the picture, as YOLO has them.
        group, burst, columns: As in ``Entry``.
    """

    name: str
    path: Path
    labels: frozenset[str]
    size: tuple[int, int] | None
    objects: tuple[Annotation, ...]
    read_outlines: Callable[[int, int], dict[str, Mask]] | None = None
    read_masks: Callable[[int, int], Sequence[Mask | None]] | None = None
    relative: bool = False
    group: str | None = None
    burst: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def objects_at(self, width: int, height: int, *, masks: bool = True) -> tuple[Annotation, ...]:
        """The objects in pixels of the upright picture, each with its own mask if it has one."""
        if self.size and self.size != (width, height):
            raise WhatwhereError(
                f"{self.name} is {width}×{height} when upright, but the truth has it "
                f"{self.size[0]}×{self.size[1]}. The truth must be drawn on the picture at its "
                "full size, turned as its EXIF orientation says."
            )
        objects = self.objects
        if self.relative:
            scale = (width, height, width, height)
            objects = tuple(
                replace(o, box=tuple(np.multiply(o.box, scale).tolist())) for o in objects
            )
        if masks and self.read_masks:
            pairs = zip(objects, self.read_masks(width, height), strict=True)
            objects = tuple(replace(o, mask=m if m and m.area else None) for o, m in pairs)
        return objects


@dataclass(frozen=True)
class AnnotatedSet:
    """What one of these formats holds.

    Attributes:
        root: The folder that names of the pictures, as a data set, are relative to.
        unannotated: Pictures that lie among them, and of which nothing is said. Their names do not
            count.
        notes, skipped, background: As in ``Dataset``.
    """

    root: Path
    pictures: Sequence[AnnotatedPicture]
    unannotated: Sequence[Entry] = ()
    notes: tuple[str, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()
    background: str | None = None

    def __iter__(self) -> Iterator[AnnotatedPicture]:
        return iter(self.pictures)


def read_json(path: Path) -> Any:
    """A JSON file's content. Text that is no JSON raises one of ``MALFORMED``."""
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise WhatwhereError(
                f"{path}: JSON files are limited to {MAX_JSON_BYTES >> 20} MB. Split it."
            )
        return json.loads(path.read_bytes())
    except OSError as error:
        raise WhatwhereError(f"{path}: cannot be read ({error.strerror}).") from error
    except MemoryError as error:
        raise WhatwhereError(f"{path}: too large for the memory that is free. Split it.") from error


def polygon_mask(ring: Sequence[float], width: int, height: int) -> Mask:
    """The pixels inside x, y, x, y …, of three corners or more."""
    # pycocotools takes memory in proportion to a polygon's length.
    if not all(abs(number) <= 10 * max(width, height) for number in ring):
        raise ValueError("a polygon lies far outside its picture")
    return Mask.from_rle(coco.frPyObjects([list(ring)], height, width)[0])


def polygon_box(ring: Sequence[float]) -> Corners:
    """The box round x, y, x, y …."""
    return min(ring[::2]), min(ring[1::2]), max(ring[::2]), max(ring[1::2])


def turned(points: ArrayLike, degrees: float, about: ArrayLike) -> list[float]:
    """(n, 2) points as x, y, x, y …, turned clockwise as seen in the picture."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    moved = np.subtract(points, about) @ [[cos, sin], [-sin, cos]] + about
    ring: list[float] = moved.round(6).ravel().tolist()
    return ring


def turned_box(
    corners: Corners,
    degrees: float = 0,
    size: tuple[int, int] | None = None,
    about: tuple[float, float] | None = None,
) -> Corners:
    """The upright box round a rectangle that has two opposite ``corners`` before it is turned.

    Args:
        size: That of the picture, past whose edge a turned corner may lie.
        about: The point that stays in place, which is the middle by default.
    """
    x0, y0, x1, y1 = corners
    if not degrees:
        return polygon_box(corners)
    about = about or ((x0 + x1) / 2, (y0 + y1) / 2)
    x0, y0, x1, y1 = polygon_box(turned([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], degrees, about))
    width, height = size or (math.inf, math.inf)
    return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)


def by_class(labels: Sequence[str], masks: Sequence[Mask | None]) -> dict[str, Mask]:
    """Each class's masks as one."""
    pairs = [(label, mask) for label, mask in zip(labels, masks, strict=True) if mask]
    return {label: Mask.union(m for own, m in pairs if own == label) for label in dict(pairs)}
