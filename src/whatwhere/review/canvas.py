"""One picture under the segmenter: its windows, each embedded once."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2

from whatwhere.arrays import Arrays, Floats, Pixels
from whatwhere.data.annotations import Corners
from whatwhere.data.pictures import Picture
from whatwhere.review.window import Window
from whatwhere.segmenters.segmenter import Masks, Prompt, Segmenter

OVERVIEW_PIXELS = 3_000_000
"""The whole picture is read at this size. Only a close-up needs the rest."""

EMBEDDED_PIXELS = 1_000_000
RANKING_PIXELS = 256**2
KEPT_WINDOWS = 6

CONTEXT = 4
"""A close-up shows this many times an object's extent."""

LEAST_CLOSE_UP = 4
"""A close-up costs an embedding, and gains little unless it magnifies this much."""

Reader = Callable[[int | None], Picture]
"""Gives a picture with at most so many pixels, or with all."""


class Look(NamedTuple):
    """A window, ready for prompts.

    Attributes:
        colours: (rows, columns, 3) in OpenCV's 8-bit CIELAB, at ``RANKING_PIXELS``.
        edges: (rows, columns) the contrast round each pixel.
    """

    window: Window
    segmenter: Segmenter
    embedding: Arrays
    colours: Pixels
    edges: Pixels

    def segment(self, prompts: Sequence[Prompt], prior: Floats | None = None) -> list[Masks]:
        return self.segmenter.segment(self.embedding, prompts, prior)


class Canvas:
    """Reads and embeds nothing until it is asked to. Threads may share it."""

    def __init__(self, size: tuple[int, int], read: Reader, load: Callable[[], Segmenter]) -> None:
        self.whole = Window.whole(*size)
        self._read, self._load = read, load
        self._looks, self._locks = (
            lru_cache(KEPT_WINDOWS)(self._embed),
            dict[Window, threading.Lock](),
        )

    def window(self, view: Corners | None, focus: Corners | None) -> Window:
        """Where to work: on what is in ``view``, or closer if the ``focus`` is small in it."""
        shown = self.whole.around(view) if view else self.whole
        close = self.whole.around(focus, CONTEXT) if focus else shown
        return close if LEAST_CLOSE_UP * max(close.size) <= max(shown.size) else shown

    def look(self, window: Window) -> Look:
        """An edit that arrives while its window is being embedded ahead waits for that."""
        with self._locks.setdefault(window, threading.Lock()):
            return self._looks(window)

    def _embed(self, window: Window) -> Look:
        pixels, segmenter = crop(self._read, window, EMBEDDED_PIXELS), self._load()
        small = cv2.resize(pixels, window.shape(RANKING_PIXELS)[::-1], None, 0, 0, cv2.INTER_AREA)
        colours = cv2.GaussianBlur(cv2.cvtColor(small, cv2.COLOR_RGB2LAB), (0, 0), 0.8)
        edges = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, None).max(axis=2)
        look = Look(window, segmenter, segmenter.embed(pixels), colours, edges)
        # The first prompt at a size builds what later ones share, which no click should wait for.
        look.segment([Prompt(((0.5, 0.5),))])
        return look


def crop(read: Reader, window: Window, most_pixels: int) -> Pixels:
    """A window's pixels, shrunk if it has more."""
    if window.is_whole:
        pixels = read(OVERVIEW_PIXELS).pixels
    else:
        x0, y0, x1, y1 = window.box
        pixels = read(None).pixels[y0:y1, x0:x1]
    size = window.shape(most_pixels)[::-1]
    shrunk: Pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return shrunk
