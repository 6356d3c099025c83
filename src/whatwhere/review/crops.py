"""Small pictures of single objects. A picture is decoded once for all of its own."""

import io
import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from PIL import Image

from whatwhere.arrays import Arrays, Pixels
from whatwhere.data.scale import Scale
from whatwhere.drawing.overlay import outline_path
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.records import Record
from whatwhere.results import Box, Mask, Object
from whatwhere.review.window import Window
from whatwhere.review.workbench import read_unchanged
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.tensors import digest

STAGE = "crops"

SIDE = 224
"""The most pixels that a crop has each way."""

CONTEXT = 1.25
"""A crop shows this many times its object's longer side."""

LEAST_SHOWN = 32
"""Pixels of the picture. Fewer would not tell a speck from its ground."""

MOST_PIXELS = 24_000_000
"""A picture is not read at more, however small its objects."""


def window_of(found: Object) -> Window:
    """A square round an object, as far as the picture allows."""
    x0, y0, x1, y1 = found.box
    side = max(math.ceil(CONTEXT * max(x1 - x0, y1 - y0)), LEAST_SHOWN)
    width, height = found.mask.width, found.mask.height
    left = max(0, min((x0 + x1 - side) // 2, width - side))
    top = max(0, min((y0 + y1 - side) // 2, height - side))
    return Window(Box(left, top, min(left + side, width), min(top + side, height)), width, height)


def shape_of(window: Window) -> tuple[int, int]:
    """The rows and columns of its crop."""
    width, height = window.size
    return window.shape(round(width * height * min(SIDE / max(width, height), 1) ** 2))


def path_in_crop(found: Object) -> str:
    """SVG path data for its outline, in the crop's pixels."""
    window = window_of(found)
    rows, columns = shape = shape_of(window)
    return outline_path(Mask.from_array(window.take(found.mask, shape)), columns, rows)


class Crops:
    """Keeps them in the disk cache, as JPEGs."""

    def __init__(self, decisions: Decisions, scale: Scale) -> None:
        self._decisions, self._scale = decisions, scale
        self.cache = Cache.at(writes=Writes.IF_POSSIBLE)

    def key(self, record: Record, objects: Iterable[Object]) -> str:
        """All that the crops of some objects depend on."""
        boxes = sorted({window_of(found).box for found in objects})
        return digest(record.digest, dict(self._scale), SIDE, boxes)

    def of(self, record: Record, objects: Iterable[Object]) -> dict[Object, bytes]:
        """Of some objects of a picture. Give them all, so that later calls find them."""
        windows = {found: window_of(found) for found in objects}
        named = {str(window.box): window for window in windows.values()}
        jpegs = self.cache.fetch(STAGE, self.key(record, windows), lambda: self._cut(record, named))
        return {found: jpegs[str(window.box)].tobytes() for found, window in windows.items()}

    def _cut(self, record: Record, windows: Mapping[str, Window]) -> Arrays:
        width, height = record.result.width, record.result.height
        smallest = min(max(window.size) for window in windows.values())
        most = min(math.ceil(width * height * min(SIDE / smallest, 1) ** 2), MOST_PIXELS)
        path, content = record.entry.path, record.digest
        pixels = read_unchanged(self._decisions, self._scale, path, content, most).pixels
        scales, jpegs = np.tile(np.divide(pixels.shape[1::-1], (width, height)), 2), {}
        for name, window in windows.items():
            x0, y0, x1, y1 = window.box * scales
            part = pixels[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)]
            small = cv2.resize(part, shape_of(window)[::-1], interpolation=cv2.INTER_AREA)
            Image.fromarray(small).save(jpeg := io.BytesIO(), "JPEG", quality=88)
            jpegs[name] = np.frombuffer(jpeg.getvalue(), np.uint8)
        return jpegs


def decoded(jpeg: bytes) -> Pixels:
    """A crop's pixels."""
    return np.asarray(Image.open(io.BytesIO(jpeg)))
