"""Mask pictures, as VOC and MVTec keep them, to classes' pixels and to objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import scipy
from PIL import Image

from whatwhere.arrays import Ints
from whatwhere.data.annotations import VOID, Annotation
from whatwhere.errors import WhatwhereError
from whatwhere.geometry import Box, Mask

# A class mask of the VOC challenge numbers these from 1.
VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow"),
    *("diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
# A colour is held as one number above all indices, so that both kinds of mask read alike.
_COLOUR = 1 << 24
_VOID_VALUES = {255: VOID, _COLOUR | 0xE0E0C0: VOID}
_BACKGROUND_VALUES = (0, _COLOUR)
# An object that shares more of its pixels than this with another box has no mask of its own.
_MOST_SHARED = 0.1


@dataclass(frozen=True)
class LabelMap:
    """The class of each index and colour in a folder's masks; None for the background."""

    path: Path
    names: Mapping[int, str | None]

    @classmethod
    def of(cls, folder: Path, labels: set[str]) -> Self:
        """As labelmap.txt has them, or else VOC's own, if the folder has no other ``labels``."""
        path, names = folder / "labelmap.txt", dict[int, str | None](_VOID_VALUES)
        if not path.is_file():
            names.update(enumerate(VOC_CLASSES, 1) if labels <= set(VOC_CLASSES) else ())
            return cls(path, names)
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
        rows = [line.rsplit(":", 3) for line in lines if line.strip() and not line.startswith("# ")]
        for index, (name, *rest) in enumerate(rows):
            names[index] = name if index else None
            channels = [part.strip() for part in "".join(rest[:1]).split(",")]
            if len(channels) == 3 and all(map(str.isdecimal, channels)):
                red, green, blue = map(int, channels)
                is_background = not index and name.strip("_").casefold() == "background"
                names[_COLOUR | red << 16 | green << 8 | blue] = None if is_background else name
        return cls(path, names)

    def read(self, mask: Path, width: int, height: int) -> dict[str, Mask]:
        """Each class's pixels, and those of ``VOID``."""
        regions = read_regions(mask, width, height)
        if unnamed := regions.keys() - self.names.keys():
            value = min(unnamed)
            what = f"index {value}" if value < _COLOUR else f"colour #{value - _COLOUR:06x}"
            raise WhatwhereError(
                f"{mask}: no class has the {what}. List the classes, one a line as in "
                f"cat:128,0,0:: and the background first, in {self.path}."
            )
        return {name: m for value, m in regions.items() if (name := self.names[value]) is not None}


def read_values(path: Path) -> Ints:
    """(height, width) indices, or colours as numbers."""
    try:
        with Image.open(path, formats=("PNG", "BMP", "TIFF", "GIF")) as image:
            if len(image.getbands()) == 1:
                return np.asarray(image).astype(np.int32)
            red, green, blue = np.asarray(image.convert("RGB")).astype(np.int32).transpose(2, 0, 1)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise WhatwhereError(f"{path}: cannot be read ({error}). Mend or remove it.") from error
    colours: Ints = _COLOUR | red << 16 | green << 8 | blue
    return colours


def read_regions(path: Path, width: int, height: int) -> dict[int, Mask]:
    """The pixels of each value other than black."""
    values = read_values(path)
    if values.shape != (height, width):
        raise WhatwhereError(f"{path}: the mask must be {width}×{height}, like its picture.")
    present = np.unique(values[~np.isin(values, _BACKGROUND_VALUES)]).tolist()
    return {value: Mask.from_array(values == value) for value in present}


def read_instances(path: Path, width: int, height: int) -> list[Mask]:
    """The objects of a mask in which each has its own index or colour."""
    return [
        m for value, m in read_regions(path, width, height).items() if value not in _VOID_VALUES
    ]


def pieces(mask: Mask) -> list[Mask]:
    """The connected pieces of a mask."""
    numbers, _ = scipy.ndimage.label(mask.to_array(), np.ones((3, 3)))
    canvas, found = np.zeros(numbers.shape, bool, order="F"), []
    for number, window in enumerate(scipy.ndimage.find_objects(numbers), 1):
        canvas[window] = numbers[window] == number
        found.append(Mask.from_array(canvas))
        canvas[window] = False
    return found


def own_masks(
    objects: Sequence[Annotation], outlines: Mapping[str, Mask], instances: Sequence[Mask]
) -> list[Mask | None]:
    """Each object's instance or, without instances, its class's pixels in its box."""
    masks: list[Mask | None] = [None] * len(objects)
    for name, outline in outlines.items():
        boxes = {
            at: _filled(Box(*map(round, each.box)), outline)
            for at, each in enumerate(objects)
            if each.label == name
        }
        own = [m for m in instances if 2 * m.intersection(outline).area > m.area]
        # Tools do not all number instances in the order of the objects, so boxes pair them.
        pairs = [(box.iou(_filled(m.box, m)), at, m) for at, box in boxes.items() for m in own]
        for iou, at, instance in sorted(pairs, key=lambda pair: -pair[0]):
            if iou >= 0.5 and masks[at] is None and instance not in masks:
                masks[at] = instance
        for at, box in boxes.items() if not own else ():
            inside = outline.intersection(box)
            shared = sum(inside.intersection(b).area for other, b in boxes.items() if other != at)
            masks[at] = inside if shared <= _MOST_SHARED * inside.area else None
    return masks


def _filled(box: Box, like: Mask) -> Mask:
    return Mask.from_box(box, like.width, like.height)
