"""Objects drawn on their picture, each with a caption."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from whatwhere.arrays import Pixels
from whatwhere.drawing.overlay import colour, draw_outlines
from whatwhere.geometry import Object

_LINES_A_PICTURE = 45
_SMALLEST_FONT = 11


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
