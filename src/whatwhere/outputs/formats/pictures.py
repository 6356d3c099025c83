"""Exports for people to look at: pictures sorted by label, drawn on, and cut up."""

import shutil
from pathlib import Path

import numpy as np

from whatwhere.data.dataset import file_of
from whatwhere.data.pictures import read_picture
from whatwhere.drawing.objects import draw_objects
from whatwhere.outputs.formats.copies import save_pixels
from whatwhere.outputs.formats.export import Export
from whatwhere.outputs.formats.file_names import folder_names, unique_stems
from whatwhere.outputs.tables import write_sheet

NO_LABEL = "empty"


def write_folders(folder: Path, export: Export) -> None:
    """Copy each file, byte for byte, into a folder for each of its labels. A clip stays whole."""
    *names, empty = folder_names([*export.classes, NO_LABEL])
    homes, files = dict(zip(export.classes, names, strict=True)), export.files
    named = zip(files, unique_stems([items[0].file_name for items in files]), strict=True)
    for items, stem in export.progress.track(named, "Copying pictures", len(files)):
        source = file_of(items[0].entry.path)
        for home in {homes[label] for item in items for label in item.result.labels} or {empty}:
            (folder / home).mkdir(exist_ok=True)
            shutil.copyfile(source, folder / home / f"{stem}{source.suffix}")


def write_crops(folder: Path, export: Export) -> None:
    """Write each object's box as a picture in its class's folder, and list them in crops.csv."""
    homes, rows = dict(zip(export.classes, folder_names(export.classes), strict=True)), []
    for item in export.each("Cutting out"):
        if not item.result.objects:
            continue
        pixels = read_picture(item.entry.path, scale=item.result.scale).pixels
        for number, found in enumerate(item.result.objects, 1):
            (x0, y0, x1, y1), name = (
                found.box,
                f"{homes[found.label]}/{item.stem}_{number}{item.suffix}",
            )
            (folder / name).parent.mkdir(exist_ok=True)
            save_pixels(pixels[y0:y1, x0:x1], folder / name)
            rows.append((name, found.label, item.result.picture, float(found.score), *found.box))
    header = ("picture", "label", "source", "score", "x0", "y0", "x1", "y1")
    write_sheet(folder / "crops.csv", header, rows)


def write_overlays(folder: Path, export: Export) -> None:
    """Write each picture at its full size, with its outlines, labels and scores drawn on it."""
    for item in export.each("Drawing"):
        image = draw_objects(
            read_picture(item.entry.path, scale=item.result.scale).pixels,
            item.result.objects,
            export.classes,
        )
        save_pixels(np.asarray(image), folder / f"{item.stem}{item.suffix}")
