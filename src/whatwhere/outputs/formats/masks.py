"""Write a PNG for each picture, whose pixels are class numbers from 1, with 0 for the rest."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from whatwhere.arrays import Ints, Pixels
from whatwhere.outputs.formats.export import Export, write_lines
from whatwhere.results import Result

# Index 255 is void to VOC's readers.
_MOST_INDEXED = 254


def write_masks(folder: Path, export: Export, subfolder: str = "masks") -> None:
    """Write indexed PNGs, or 16-bit grey ones for many classes, and labelmap.txt to name them."""
    numbers = {name: number for number, name in enumerate(export.classes, 1)}
    colours = _palette(len(numbers) + 1)
    (folder / subfolder).mkdir()
    for item in export.each("Writing masks"):
        image = Image.fromarray(_painted(item.result, numbers))
        if image.mode == "L":
            image.putpalette(_palette(256).tobytes())
        image.save(folder / subfolder / f"{item.stem}.png")
    # Readers refuse a name that stands twice, and know the background by its colour.
    background = "background"
    while background in {name.casefold() for name in export.classes}:
        background = f"_{background}_"
    named = zip([background, *export.classes], colours, strict=True)
    lines = [f"{name}:{red},{green},{blue}::" for name, (red, green, blue) in named]
    write_lines(folder / "labelmap.txt", ["# label:color_rgb:parts:actions", *lines])


def _painted(result: Result, numbers: Mapping[str, int]) -> Ints:
    """(height, width) class numbers. Where objects overlap, the higher score wins."""
    depth = np.uint16 if len(numbers) > _MOST_INDEXED else np.uint8
    painted: Ints = np.zeros((result.height, result.width), depth, order="F")
    for found in sorted(result.objects, key=lambda found: -found.score)[::-1]:
        np.copyto(painted, numbers[found.label], where=found.mask.to_array())
    return painted


def _palette(count: int) -> Pixels:
    """VOC's colours: a number's bits are dealt in turn to red, green and blue, from the top."""
    bits = np.arange(count)[:, None] >> np.arange(24) & 1
    return np.packbits(bits.reshape(count, 8, 3), axis=1)[:, 0]
