"""A result drawn on its picture, with a caption for each object."""

from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from whatwhere.arrays import Pixels
from whatwhere.data.bursts import AT, one_picture
from whatwhere.data.pictures import read_picture
from whatwhere.errors import UsageError
from whatwhere.outputs.report.overlay import colour, draw_outlines
from whatwhere.results import Given, Object, Result

_LINES_A_PICTURE = 45
_SMALLEST_FONT = 11


def draw_result(result: Result, picture: Given | None, max_pixels: int | None) -> Image.Image:
    """On the result's own file, or on ``picture``. With no classes, its unusual region."""
    if picture is None and result.path is None:
        raise UsageError(
            "This result is of a picture in memory, which it does not keep. "
            "Give that picture again: result.plot(picture)."
        )
    if picture is None:
        picture = f"{result.path}" if result.time is None else f"{result.path}{AT}{result.time}"
    source = one_picture(Path(picture)) if isinstance(picture, str | PathLike) else picture
    read = read_picture(source, max_pixels)
    if (read.width, read.height) != (result.width, result.height):
        raise UsageError(
            f"The result for {result.picture} is of {result.width}×{result.height} pixels, and "
            f"this picture has {read.width}×{read.height}. Give the picture that was answered."
        )
    unusual = [result.unusual] if result.unusual and not result.scores else []
    return draw_objects(read.pixels, [*result.objects, *unusual], list(result.scores))


def draw_objects(pixels: Pixels, objects: Sequence[Object], classes: Sequence[str]) -> Image.Image:
    """The best lies on top. A caption stands above its box, or within it at the picture's top."""
    places = {label: place for place, label in enumerate(classes)}
    coloured = [(found, colour(places.get(found.label, len(places)))) for found in objects[::-1]]
    image = Image.fromarray(draw_outlines(pixels, [(found.mask, ink) for found, ink in coloured]))
    pen, font = ImageDraw.Draw(image), _font(max(image.size) // _LINES_A_PICTURE)
    for found, ink in coloured:
        text, scale = f" {found.label} {found.score:.2f} ", image.width / found.mask.width
        width, height = font.getlength(text), sum(font.getmetrics())
        x = max(min(found.box.x0 * scale, image.width - width), 0)
        y = max(found.box.y0 * scale - height, 0)
        pen.rectangle((x, y, x + width, y + height), ink)
        pen.text((x, y), text, "black", font)
    return image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has more letters than Pillow's own."""
    import matplotlib

    path = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(path, max(size, _SMALLEST_FONT))
