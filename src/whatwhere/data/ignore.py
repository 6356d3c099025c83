"""A part of every picture where nothing is learned or found: a timestamp banner, a fixture."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.data.pictures import Picture, read_picture
from whatwhere.errors import PictureError, UsageError
from whatwhere.geometry import Box, Mask, Object

_MARGIN = re.compile(r"\s*(top|bottom|left|right|all)\s*=\s*(\d{1,6}(?:\.\d+)?)\s*(%|px)?\s*")
_MASK_PIXELS = 4_000_000
# Shrinking a picture smears a banner over this many pixels beside it.
_SMEAR = 2


@dataclass(frozen=True)
class IgnoredArea:
    """Margins, or a mask that is stretched over each picture.

    Attributes:
        margins: As the user writes them: "top=40,bottom=8%", in pixels of the upright original.
    """

    margins: str = ""
    mask: Mask | None = None

    @classmethod
    def parse(cls, text: str | Path) -> Self:
        """Take margins, or the path of a picture that is white where to ignore."""
        if not Path(text).is_file():
            return cls.from_json({"margins": str(text).lower(), "mask": None})
        try:
            ignored = read_picture(Path(text), _MASK_PIXELS).pixels.max(axis=2)
        except PictureError as error:
            raise UsageError(f"--ignore: {error}") from error
        if ignored.min() == ignored.max():
            raise UsageError(
                f"--ignore {text}: the mask is one colour all over. "
                "Paint what to ignore white, and the rest black."
            )
        return cls(mask=Mask.from_array(ignored > (int(ignored.min()) + int(ignored.max())) / 2))

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """The inverse of ``to_json``."""
        if saved["mask"]:
            return cls(mask=Mask.from_rle(saved["mask"]))
        if not all(map(_MARGIN.fullmatch, saved["margins"].split(","))):
            raise UsageError(
                f"--ignore {saved['margins']}: neither a mask picture that exists, nor margins "
                "such as 'bottom=8%' or 'top=40,left=10' (top, bottom, left, right or all)."
            )
        area = cls(saved["margins"])
        top, bottom, left, right = area._margins(10**8, 10**8)
        if max(top + bottom, left + right) >= 10**8:
            raise UsageError(f"--ignore {area.margins}: nothing of a picture would be left.")
        return area

    def to_json(self) -> dict[str, Any]:
        """The form for a model's header and a cache key."""
        return {"margins": self.margins, "mask": self.mask.to_rle() if self.mask else None}

    def blank(self, picture: Picture) -> Picture:
        """The picture with the area painted over in the smoothly blended colours round it."""
        rows, columns = picture.pixels.shape[:2]
        ignored = self._inside(picture.width, picture.height, columns, rows).view(np.uint8)
        if (columns, rows) != (picture.width, picture.height):
            ignored = cv2.dilate(ignored, np.ones((2 * _SMEAR + 1,) * 2, np.uint8))
        if ignored.all():
            raise PictureError("--ignore covers the whole of this picture")
        weights = np.repeat(1 - ignored[..., None], 3, axis=2).astype(np.float32)
        filled = _push_pull(picture.pixels * weights, weights)
        return replace(picture, pixels=np.rint(filled).astype(np.uint8))

    def clip(self, objects: Sequence[Object]) -> tuple[Object, ...]:
        """A picture's objects without the area. One that lay mostly in it goes altogether."""
        if not objects:
            return ()
        allowed = self._allowed(objects[0].mask.width, objects[0].mask.height)
        cut = ((each, each.mask.intersection(allowed)) for each in objects)
        return tuple(
            replace(each, mask=mask) for each, mask in cut if 2 * mask.area > each.mask.area
        )

    def clip_region(self, region: Mask, width: int, height: int) -> Mask:
        """Without the area: a mask, at any resolution, of a picture of that size."""
        inside = self._inside(width, height, region.width, region.height)
        return region.intersection(Mask.from_array(~inside))

    def pixels_and_shares(self) -> list[list[tuple[float, float]]]:
        """Top and bottom, then left and right: each as pixels plus a share of the side."""
        huge = 10**12
        pairs = zip(self._margins(0, 0), self._margins(huge, huge), strict=True)
        margins = [(float(fixed), (total - fixed) / huge) for fixed, total in pairs]
        return [margins[:2], margins[2:]]

    def _margins(self, width: int, height: int) -> list[int]:
        """Top, bottom, left and right, in pixels."""
        extents = {"top": height, "bottom": height, "left": width, "right": width}
        margins = dict.fromkeys(extents, 0)
        for named, amount, unit in _MARGIN.findall(self.margins):
            for side in extents if named == "all" else [named]:
                scale = extents[side] / 100 if unit == "%" else 1
                margins[side] = math.ceil(round(float(amount) * scale, 6))
        return list(margins.values())

    def _allowed(self, width: int, height: int) -> Mask:
        """The rest of the original picture, which is never drawn at its size."""
        if self.mask:
            return Mask.from_array(~self.mask.to_array()).scaled(width, height)
        top, bottom, left, right = self._margins(width, height)
        corners = Box(left, top, max(left, width - right), max(top, height - bottom))
        return Mask.from_box(corners, width, height)

    def _inside(self, width: int, height: int, columns: int, rows: int) -> Bools:
        """The area in a picture of (width, height) that is shrunk to (rows, columns)."""
        if self.mask:
            return np.ascontiguousarray(self.mask.scaled(columns, rows).to_array())
        scales = np.array([rows / height] * 2 + [columns / width] * 2)
        top, bottom, left, right = np.ceil(self._margins(width, height) * scales).astype(int)
        inside = np.ones((rows, columns), dtype=bool)
        inside[top : max(0, rows - bottom), left : max(0, columns - right)] = False
        return inside


def ignored_area(ignore: str | os.PathLike[str] | None) -> IgnoredArea | None:
    """The area that ``--ignore`` names."""
    if ignore is None:
        return None
    return IgnoredArea.parse(ignore if isinstance(ignore, str) else Path(ignore))


def _push_pull(weighted: Floats, weights: Floats) -> Floats:
    """Fill where the weights are below 1 from ever coarser averages of the rest."""
    rows, columns = weights.shape[:2]
    if rows == columns == 1:
        return weighted / weights
    half = ((columns + 1) // 2, (rows + 1) // 2)
    coarse = _push_pull(
        cv2.resize(weighted, half, interpolation=cv2.INTER_AREA),
        cv2.resize(weights, half, interpolation=cv2.INTER_AREA),
    )
    filled: Floats = weighted + (1 - weights) * cv2.resize(coarse, (columns, rows))
    return filled
