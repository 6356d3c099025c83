"""Exports for people to look at: pictures sorted by label, drawn on, and cut up."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from whatwhere.arrays import Pixels
from whatwhere.data.dataset import file_of
from whatwhere.data.pictures import read_picture
from whatwhere.outputs.formats.export import Export, save_pixels
from whatwhere.outputs.formats.file_names import folder_names, unique_stems
from whatwhere.outputs.report.overlay import colour, draw_outlines
from whatwhere.outputs.tables import write_sheet
from whatwhere.results import Object

NO_LABEL = "empty"
_LINES_A_PICTURE = 45
_SMALLEST_FONT = 11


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
        pixels = read_picture(item.entry.path).pixels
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
    colours = {label: colour(index) for index, label in enumerate(export.classes)}
    for item in export.each("Drawing"):
        coloured = [(found, colours[found.label]) for found in item.result.objects[::-1]]
        pixels = read_picture(item.entry.path).pixels
        drawn = draw_outlines(pixels, [(found.mask, name) for found, name in coloured])
        save_pixels(_captioned(drawn, coloured), folder / f"{item.stem}{item.suffix}")


def _captioned(pixels: Pixels, objects: list[tuple[Object, str]]) -> Pixels:
    """Each caption stands above its box, or within it at the top of the picture."""
    image = Image.fromarray(pixels)
    size = max(max(image.size) // _LINES_A_PICTURE, _SMALLEST_FONT)
    pen, font = ImageDraw.Draw(image), _font(size)
    for found, name in objects:
        text = f" {found.label} {found.score:.2f} "
        width, height = font.getlength(text), sum(font.getmetrics())
        x, y = max(min(found.box.x0, image.width - width), 0), max(found.box.y0 - height, 0)
        pen.rectangle((x, y, x + width, y + height), name)
        pen.text((x, y), text, "black", font)
    return np.asarray(image)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has more letters than Pillow's own."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
