"""Small pictures with their outlines, for a page that carries them within itself."""

import base64
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from whatwhere.arrays import Pixels
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.pictures import read_picture
from whatwhere.drawing.overlay import outline_path
from whatwhere.errors import PictureError
from whatwhere.geometry import Mask, Object, sample_mask
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.records import Record
from whatwhere.outputs.report.captions import short_names
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.outputs.store import Store

PAGE_PIXELS = 12_000_000
"""What the whole pictures of a page share, each within ``PICTURE_PIXELS``."""

PICTURE_PIXELS = (30_000, 250_000)
MOST_OTHERS, OTHERS_PIXELS, OTHERS_DECODED_PIXELS = 400, 8_000_000, 300_000_000
"""The pictures in no gallery that get a copy too, what those share, and what is read for them."""

QUALITY = 72
CLOSE_UP = (200, 150)
SMALL = 0.2
"""A thing that spans less of the picture than this, both ways, is shown close up."""

SURROUNDINGS = 2.5
"""How many times as wide as the thing a close-up is."""

LEAST_WINDOW = 80
MOST_OUTLINES = 40
REGION_SIDE = 128
MOST_DECODED_PIXELS = 4_000_000
OUTSIDE_BRIGHTNESS = 0.5
# Of regions that score alike, a whole object says more than a scrap of it.
AREA_POWER = 0.1


class Show(Enum):
    """What a thumbnail is about."""

    PICTURE = auto()
    OBJECT = auto()
    REGION = auto()
    UNUSUAL = auto()


class Pick(NamedTuple):
    """A picture for a gallery.

    Attributes:
        which: The place of the object in the picture, or of the class that the region speaks for.
    """

    picture: int
    caption: str
    show: Show = Show.PICTURE
    which: int = -1


class Jpeg(NamedTuple):
    """A picture as a data address. ``number`` is its place among the page's pictures."""

    number: int
    width: int
    height: int
    address: str


class Figure(NamedTuple):
    """A thumbnail, or None if the file has gone, with (SVG path, colour) pairs."""

    name: str
    short_name: str
    jpeg: Jpeg | None
    outlines: Sequence[tuple[str, str]] = ()
    is_close_up: bool = False


class Thumbnails:
    """The figures for some picks.

    Attributes:
        jpegs: Each once, for the end of the page.
        whole: By a picture's index, the JPEG of all of it, which an enlargement starts from.
            Those of the picks come first.
    """

    def __init__(
        self,
        store: Store,
        decisions: Mapping[str, Decision],
        names: Sequence[str],
        picks: Iterable[Pick],
        colours: Mapping[str, str],
    ) -> None:
        self._store, self._decisions, picks = store, decisions, list(dict.fromkeys(picks))
        self._colours = colours
        self._short_names = short_names(names, (pick.picture for pick in picks))
        self._pixels = int(np.clip(PAGE_PIXELS / max(len(self._short_names), 1), *PICTURE_PIXELS))
        self.jpegs: list[Jpeg] = []
        self.whole: dict[int, Jpeg | None] = {}
        self.figures = {pick: self._figure(pick) for pick in picks}
        self._copy_others()

    def _copy_others(self) -> None:
        """A page that was sent or moved no longer reaches the files themselves."""
        rest = (index for index in range(len(self._store)) if index not in self.whole)
        others, decoded = list(islice(rest, MOST_OTHERS)), 0
        most = int(np.clip(OTHERS_PIXELS / max(len(others), 1), *PICTURE_PIXELS))
        for index in others:
            record = self._store.record(index)
            if (
                decoded := decoded + record.result.width * record.result.height
            ) > OTHERS_DECODED_PIXELS:
                break
            self._copy(index, record, most)

    def _copy(self, index: int, record: Record, most_pixels: int) -> None:
        pixels = read_pixels(record, most_pixels)
        self.whole[index] = None if pixels is None else self._keep(Image.fromarray(pixels))

    def _figure(self, pick: Pick) -> Figure:
        record = self._store.record(pick.picture)
        if pick.picture not in self.whole:
            self._copy(pick.picture, record, self._pixels)
        jpeg = self.whole[pick.picture]
        figure = Figure(record.entry.name, self._short_names[pick.picture], jpeg)
        if jpeg is None:
            return figure
        objects = Reviewed.of(record, self._decisions.get(record.digest)).result.objects
        if pick.show is Show.REGION:
            return figure._replace(jpeg=self._region(pick, objects))
        if pick.show is not Show.PICTURE:
            one = record.result.unusual if pick.show is Show.UNUSUAL else objects[pick.which]
            assert one is not None
            x0, y0, x1, y1 = one.mask.box
            if max((x1 - x0) / one.mask.width, (y1 - y0) / one.mask.height) < SMALL:
                return self._closer(figure, record, one)
            objects = (one,)
        outlines = [
            (outline_path(found.mask, jpeg.width, jpeg.height), self._colour(found))
            for found in objects[:MOST_OUTLINES]
        ]
        return figure._replace(outlines=outlines)

    def _closer(self, figure: Figure, record: Record, found: Object) -> Figure:
        mask, (x0, y0, x1, y1) = found.mask, found.mask.box
        shape = np.divide(CLOSE_UP, CLOSE_UP[0])
        span = max(SURROUNDINGS * max(x1 - x0, (y1 - y0) / shape[1]), LEAST_WINDOW)
        enough = mask.width * mask.height * (CLOSE_UP[0] / span) ** 2
        if (pixels := read_pixels(record, math.ceil(min(enough, MOST_DECODED_PIXELS)))) is None:
            return figure
        size = np.array(pixels.shape[1::-1])
        scale = size[0] / mask.width
        window = np.clip(np.ceil(span * scale * shape), 1, size).astype(int)
        centre = np.array([x0 + x1, y0 + y1]) / 2 * scale
        x, y = np.clip(centre - window / 2, 0, size - window).astype(int)
        columns = ((x + np.arange(window[0]) + 0.5) * mask.width / size[0]).astype(int)
        rows = ((y + np.arange(window[1]) + 0.5) * mask.height / size[1]).astype(int)
        inside = Mask.from_array(sample_mask(mask, columns, rows))
        jpeg = self._keep(Image.fromarray(pixels[y : y + window[1], x : x + window[0]]))
        outline = outline_path(inside, jpeg.width, jpeg.height), self._colour(found)
        return figure._replace(jpeg=jpeg, outlines=[outline], is_close_up=True)

    def _region(self, pick: Pick, objects: Sequence[Object]) -> Jpeg | None:
        """A close-up of the region that speaks most for a class, darkened outside it."""
        record, label = self._store[pick.picture], self._store.job.classes[pick.which]
        weighed = [(c.scores[label], c.mask) for c in record.result.candidates if label in c.scores]
        weighed = weighed or [(o.score, o.mask) for o in objects if o.label == label]
        _, mask = max(weighed, key=lambda pair: pair[0] * pair[1].area ** AREA_POWER)
        x0, y0, x1, y1 = mask.box
        enough = mask.width * mask.height * (REGION_SIDE / max(x1 - x0, y1 - y0, 1)) ** 2
        pixels = read_pixels(record, int(np.clip(enough, PICTURE_PIXELS[0], MOST_DECODED_PIXELS)))
        return None if pixels is None else self._keep(close_up(pixels, mask))

    def _colour(self, found: Object) -> str:
        return self._colours[found.label]

    def _keep(self, image: Image.Image) -> Jpeg:
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=QUALITY, optimize=True)
        address = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
        self.jpegs.append(Jpeg(len(self.jpegs), *image.size, address))
        return self.jpegs[-1]


def read_pixels(
    record: Record, max_pixels: int, ignored: IgnoredArea | None = None
) -> Pixels | None:
    """A picture of the job, or None if it can no longer be read: a report goes on without it."""
    try:
        picture = read_picture(record.entry.path, max_pixels, record.result.scale)
        return (ignored.blank(picture) if ignored else picture).pixels
    except PictureError:
        return None


def close_up(pixels: Pixels, mask: Mask) -> Image.Image:
    """A mask's box with a margin, darkened outside the mask."""
    height, width = pixels.shape[:2]
    mask = mask.scaled(width, height)
    x0, y0, x1, y1 = mask.box
    margin = max(x1 - x0, y1 - y0, REGION_SIDE // 2) // 8
    window = np.s_[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin]
    light = np.where(mask.to_array()[window], np.float32(1), np.float32(OUTSIDE_BRIGHTNESS))
    image = Image.fromarray((pixels[window] * light[..., None]).astype(np.uint8))
    image.thumbnail((REGION_SIDE, REGION_SIDE))
    return image
