"""Write a label image for each picture, whose pixels are object numbers from 1, with 0 for none."""

from pathlib import Path

import numpy as np
import tifffile

from whatwhere.outputs.formats.copies import write_upright
from whatwhere.outputs.formats.export import Export
from whatwhere.outputs.formats.masks import painted
from whatwhere.outputs.tables import write_sheet


def write_instances(folder: Path, export: Export) -> None:
    """Write 16-bit TIFFs, or 32-bit ones where need be, and instances.csv to name the numbers.

    Where objects overlap the smaller lies on top, so that one within another is not lost.
    """
    (folder / "instances").mkdir()
    rows = []
    for item in export.each("Writing label images"):
        result, file = item.result, f"instances/{item.stem}.tif"
        masks = {number: found.mask for number, found in enumerate(result.objects, 1)}
        layers = sorted(masks.items(), key=lambda layer: (layer[1].area, layer[0]), reverse=True)
        depth = np.promote_types(np.uint16, np.min_scalar_type(len(masks)))
        image = painted(layers, result.width, result.height, depth)
        tifffile.imwrite(folder / file, image, compression="zlib", metadata=None)
        areas = np.bincount(image[image > 0], minlength=len(masks) + 1)
        rows += [
            (result.picture, file, number, found.label, float(found.score), int(areas[number]))
            for number, found in enumerate(result.objects, 1)
        ]
    header = ("picture", "file", "number", "label", "score", "area")
    write_sheet(folder / "instances.csv", header, rows)
    write_upright(folder, export)
