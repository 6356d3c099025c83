"""Small pictures with their outlines, for a page that carries them within itself."""

import base64
import io
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from whatwhere.arrays import Pixels
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.pictures import read_picture
from whatwhere.errors import PictureError
from whatwhere.outputs.records import Record
from whatwhere.outputs.report.overlay import colour, outline_path
from whatwhere.outputs.store import Store
from whatwhere.results import Mask

THUMBNAIL_PIXELS = 45_000
QUALITY = 75
REGION_SIDE = 128
MOST_DECODED_PIXELS = 4_000_000
OUTSIDE_BRIGHTNESS = 0.5
# Of regions that score alike, a whole object says more than a scrap of it.
AREA_POWER = 0.1


class Jpeg(NamedTuple):
    """A picture as a data address. ``number`` is its place among the page's pictures."""

    number: int
    width: int
    height: int
    address: str


@dataclass(frozen=True)
class Figure:
    """A thumbnail, or None if the file has gone, with (SVG path, colour) pairs and a caption."""

    name: str
    caption: str
    jpeg: Jpeg | None
    outlines: tuple[tuple[str, str], ...] = ()


class Thumbnails:
    """Makes figures, and keeps their pictures, each once, for the end of the page."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._colours = {label: colour(index) for index, label in enumerate(store.job.classes)}
        self._whole: dict[str, Jpeg | None] = {}
        self.jpegs: list[Jpeg] = []

    def outlined(self, index: int, caption: str, labels: Collection[str] | None = None) -> Figure:
        """A picture with its objects, or with those of some classes."""
        record = self._store[index]
        objects = [o for o in record.result.objects if labels is None or o.label in labels]
        return self._figure(record, caption, [(o.mask, self._colours[o.label]) for o in objects])

    def unusual(self, index: int) -> Figure:
        """A picture with its most unusual region."""
        record = self._store[index]
        odd = record.result.unusual
        assert odd is not None
        return self._figure(record, f"{odd.score:.3f}", [(odd.mask, colour(0))])

    def region(self, index: int, label: str) -> Figure:
        """A close-up of the region that speaks most for a class, darkened outside it."""
        record = self._store[index]
        weighed = [(c.scores.get(label, 0.0), c.mask) for c in record.result.candidates]
        weighed = weighed or [(o.score, o.mask) for o in record.result.objects if o.label == label]
        _, mask = max(weighed, key=lambda pair: pair[0] * pair[1].area ** AREA_POWER)
        x0, y0, x1, y1 = mask.box
        enough = mask.width * mask.height * (REGION_SIDE / max(x1 - x0, y1 - y0, 1)) ** 2
        pixels = read_pixels(record, int(np.clip(enough, THUMBNAIL_PIXELS, MOST_DECODED_PIXELS)))
        jpeg = None if pixels is None else self._keep(close_up(pixels, mask))
        return Figure(record.entry.name, "", jpeg)

    def _figure(self, record: Record, caption: str, masks: list[tuple[Mask, str]]) -> Figure:
        if record.digest not in self._whole:
            pixels = read_pixels(record, THUMBNAIL_PIXELS)
            self._whole[record.digest] = (
                None if pixels is None else self._keep(Image.fromarray(pixels))
            )
        jpeg = self._whole[record.digest]
        outlines = [(outline_path(m, jpeg.width, jpeg.height), c) for m, c in masks if jpeg]
        return Figure(record.entry.name, caption, jpeg, tuple(outlines))

    def _keep(self, image: Image.Image) -> Jpeg:
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=QUALITY)
        address = "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
        self.jpegs.append(Jpeg(len(self.jpegs), *image.size, address))
        return self.jpegs[-1]


def read_pixels(
    record: Record, max_pixels: int, ignored: IgnoredArea | None = None
) -> Pixels | None:
    """A picture of the job, or None if it can no longer be read: a report goes on without it."""
    try:
        picture = read_picture(record.entry.path, max_pixels)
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
