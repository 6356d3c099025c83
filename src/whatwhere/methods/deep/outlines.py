"""From class maps to outlines, along colour edges."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import cv2
import numpy as np
from scipy.special import expit

from whatwhere.algorithms.masks import resized, without_holes
from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import FAINT_PEAK, FAINTEST, ClassMaps
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.instances import instances
from whatwhere.methods.deep.proposals import Origin
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.trimming import trim
from whatwhere.methods.method import Outline
from whatwhere.segmenters.colour_crf import mean_field

PIXELS_A_TOKEN = 5
"""Along a token's side, at the size where edges are refined and regions are drawn."""

DEFECT_EDGE = 0.6
"""The probability at the edge of a defect."""


def at_edge_size(pixels: Pixels, grid: tuple[int, int]) -> Pixels:
    """A picture with ``PIXELS_A_TOKEN`` for each of the grid's (rows, columns)."""
    size = (grid[1] * PIXELS_A_TOKEN, grid[0] * PIXELS_A_TOKEN)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


class ColourOutlines:
    """One picture's outlines, class by class, at the size of ``pixels``."""

    def __init__(
        self, pixels: Pixels, description: Description, maps: ClassMaps, settings: DeepSettings
    ) -> None:
        self._pixels, self._description = pixels, description
        self._maps, self._settings = maps, settings

    def things(self, row: int) -> list[tuple[float, Bools]]:
        """The scored pieces of the pixels that one of the maps wins."""
        maps, inside = self._maps.raised, self._winners == row
        if not inside.any():
            # Refinement wipes out what is thin and faint, which is still better than nothing.
            inside = _winners(maps, self._pixels) == row
        if self._settings.refine:
            inside = without_holes(inside, self._winners == len(maps) - 1)
        tokens = self._description.tokens if self._settings.instances else None
        return instances(inside, maps[row], tokens)

    def defects(self, row: int) -> Iterator[tuple[float, Bools, Origin]]:
        """The scored pieces of one map, best first, and how each was trimmed.

        The map is taken as it is, since smoothing would wipe out what is this small.
        """
        probability, (height, width) = self._maps.raised[row], self._pixels.shape[:2]
        clipped = np.clip(probability, 1e-6, 1 - 1e-6)
        logits = cv2.resize(np.log(clipped / (1 - clipped)), (width, height))
        above = logits > math.log(DEFECT_EDGE / (1 - DEFECT_EDGE))
        count, pieces = cv2.connectedComponents(above.view(np.uint8))
        peaks = np.full(count, -np.inf)
        np.maximum.at(peaks, pieces[above], logits[above])
        for piece in np.argsort(-peaks)[: count - 1]:
            inside, origin = pieces == piece, Origin.OUTLINE
            if self._settings.refine:
                inside, origin = trim(inside, self._pixels, width / probability.shape[1])
            yield float(expit(peaks[piece] / 2)), inside, origin

    def as_in_format_1(self, defects: Floats) -> Iterator[Outline]:
        """The objects of a model that has no selector, where a class is a defect or is not."""
        for row, (label, peak) in enumerate(zip(self._maps.labels, self._maps.peaks, strict=True)):
            if peak >= FAINTEST:
                found = islice(self.defects(row), 10) if defects[label] else self.things(row)
                faintness = min(peak / FAINT_PEAK, 1)
                yield from (
                    Outline(label, score * faintness, inside) for score, inside, *_ in found
                )

    @cached_property
    def _winners(self) -> Pixels:
        maps, small = self._maps.raised, at_edge_size(self._pixels, self._description.grid)
        if self._settings.refine:
            return _winners(mean_field(maps, small), self._pixels)
        return _winners(resized(maps, *small.shape[:2]), self._pixels)


def _winners(logits: Floats, pixels: Pixels) -> Pixels:
    """(height, width) the number of the highest of (maps, rows, columns), once enlarged."""
    best, *others = resized(logits, *pixels.shape[:2])
    winners = np.zeros(best.shape, np.uint16)
    for number, other in enumerate(others, 1):
        winners[other > best] = number
        np.maximum(best, other, out=best)
    return winners


def anomalous_region(anomalies: AnomalyMap, grid: tuple[int, int], pixels: Pixels) -> Bools:
    """The piece round the peak of the anomaly map that has at least half of its height."""
    height, width = pixels.shape[:2]
    excess = cv2.resize(anomalies.excess.reshape(grid), (width, height))
    _, pieces = cv2.connectedComponents((excess >= excess.max() / 2).view(np.uint8))
    return trim(pieces == pieces.flat[excess.argmax()], pixels, width / grid[1])[0]
