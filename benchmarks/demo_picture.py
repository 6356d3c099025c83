"""Draw docs/demo.jpg: generated scenes with their labels, and what the default method outlines.

The pictures are the first of each class, not the best.
"""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

import whatwhere
from benchmarks.harness import arguments
from whatwhere.data.pictures import read_picture
from whatwhere.drawing.overlay import colour, draw_outlines
from whatwhere.results import Result
from whatwhere.scenes import CLASSES, write_scenes

SIZE = WIDTH, HEIGHT = 400, 300
COLUMNS = 4
GAP = 10
HEADING = 46
PAPER, INK = "#14161a", "#e8e9ec"


def font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)


def tag(image: Image.Image, place: tuple[int, int], text: str, paper: str, ink: str) -> None:
    draw, face = ImageDraw.Draw(image), font(18)
    width = draw.textlength(text, face) + 14
    x, y = min(place[0], image.width - width), max(place[1], 0)
    draw.rounded_rectangle((x, y, x + width, y + 26), 5, paper)
    draw.text((x + 7, y + 13), text, ink, face, anchor="lm")


def pair(path: Path, result: Result, given: str) -> tuple[Image.Image, Image.Image]:
    """A picture with its label, and with its objects."""
    pixels, classes = read_picture(path).pixels, list(result.scores)
    colours = [colour(classes.index(found.label)) for found in result.objects]
    outlines = zip((found.mask for found in result.objects), colours, strict=True)
    plain = Image.fromarray(np.array(pixels))
    outlined = Image.fromarray(draw_outlines(pixels, outlines))
    tag(plain, (8, HEIGHT - 35), given, PAPER, INK)
    for found, paint in zip(result.objects, colours, strict=True):
        ImageDraw.Draw(outlined).rectangle(found.box, outline=paint, width=2)
        tag(outlined, (found.box.x0, found.box.y0 - 26), found.label, paint, PAPER)
    return plain, outlined


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/demo.jpg"))
    options = parser.parse_args()
    row = HEADING + HEIGHT
    sheet = Image.new("RGB", (COLUMNS * (WIDTH + GAP) + GAP, 2 * row + GAP), PAPER)
    with tempfile.TemporaryDirectory() as name:
        folder, classes = Path(name), CLASSES[:COLUMNS]
        scenes = write_scenes(folder, classes=classes, per_class=15, most_objects=2, size=SIZE)
        results = whatwhere.label(scenes.table, folder / "out", jobs=options.jobs)
        given = dict(line.split(",") for line in scenes.table.read_text("utf-8-sig").splitlines())
        firsts = [result for result in results if result.picture.endswith("_000.jpg")]
        for column, result in enumerate(firsts):
            images = pair(folder / result.picture, result, given[result.picture].replace(";", ", "))
            for line, image in enumerate(images):
                sheet.paste(image, (GAP + column * (WIDTH + GAP), HEADING + line * row))
    headings = (f"In: {len(results)} pictures, with labels only", "Out: boxes and masks")
    for line, text in enumerate(headings):
        ImageDraw.Draw(sheet).text((GAP, line * row + HEADING / 2), text, INK, font(24), "lm")
    sheet.save(options.out, quality=88, subsampling=0, optimize=True)


if __name__ == "__main__":
    main()
