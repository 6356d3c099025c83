"""Write a PNG for each picture, whose pixels are class numbers from 1, with 0 for the rest."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image

from whatwhere.arrays import Ints, Pixels
from whatwhere.outputs.formats.copies import write_upright
from whatwhere.outputs.formats.export import Export, write_lines
from whatwhere.results import Mask
from whatwhere.runtime.wording import listed

# Index 255 is void to VOC's readers.
_MOST_INDEXED = 254
# labelmap.txt has no quoting: colons part its fields, # starts a comment, and lines are stripped.
_NOT_IN_A_LABELMAP = re.compile(r"[:\x00-\x1f]|^[#\s]")


def write_masks(folder: Path, export: Export) -> None:
    """Write masks, labelmap.txt and, where the originals would not fit them, the pictures."""
    write_class_masks(folder / "masks", export)
    write_labelmap(folder, export)
    write_upright(folder, export)


def write_class_masks(folder: Path, export: Export) -> None:
    """Write indexed PNGs, or 16-bit grey ones for many classes. The higher score lies on top."""
    numbers = {name: number for number, name in enumerate(export.classes, 1)}
    depth = np.uint16 if len(numbers) > _MOST_INDEXED else np.uint8
    folder.mkdir()
    for item in export.each("Writing masks"):
        worst_first = sorted(item.result.objects, key=lambda found: -found.score)[::-1]
        layers = [(numbers[found.label], found.mask) for found in worst_first]
        image = Image.fromarray(painted(layers, item.result.width, item.result.height, depth))
        if image.mode == "L":
            image.putpalette(_palette(256).tobytes())
        image.save(folder / f"{item.stem}.png")


def write_labelmap(folder: Path, export: Export) -> dict[str, str]:
    """Write labelmap.txt, and return the name that each class has in it."""
    names, taken = {}, {"", *export.classes}
    for label in export.classes:
        name = _NOT_IN_A_LABELMAP.sub("_", label)
        while name != label and name in taken:
            name += "_"
        names[label] = name
        taken.add(name)
    if changed := [f"{label} is {name}" for label, name in names.items() if name != label]:
        export.progress.say(f"labelmap.txt cannot hold every sign, so {listed(changed)}.")
    # Readers refuse a name that stands twice, and know the background by its colour.
    background = "background"
    while background in {name.casefold() for name in taken}:
        background = f"_{background}_"
    named = zip([background, *names.values()], _palette(len(names) + 1), strict=True)
    lines = [f"{name}:{red},{green},{blue}::" for name, (red, green, blue) in named]
    write_lines(folder / "labelmap.txt", ["# label:color_rgb:parts:actions", *lines])
    return names


def painted(layers: Iterable[tuple[int, Mask]], width: int, height: int, depth: DTypeLike) -> Ints:
    """(height, width): each mask's number, the later on top, in time that follows their areas."""
    by_columns: Ints = np.zeros(width * height, depth)
    for number, mask in layers:
        edges = np.cumsum(mask.runs).tolist()
        for start, end in zip(edges[::2], edges[1::2], strict=False):
            by_columns[start:end] = number
    return by_columns.reshape(width, height).T


def _palette(count: int) -> Pixels:
    """VOC's colours: a number's bits are dealt in turn to red, green and blue, from the top."""
    bits = np.arange(count)[:, None] >> np.arange(24) & 1
    return np.packbits(bits.reshape(count, 8, 3), axis=1)[:, 0]
