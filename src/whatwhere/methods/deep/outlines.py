"""From class maps to objects, along colour edges."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from scipy.special import expit

from whatwhere.algorithms.masks import resized, without_holes
from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import FAINT_PEAK, FAINTEST, ClassMaps
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.instances import instances
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.trimming import trim
from whatwhere.methods.method import Outline
from whatwhere.segmenters.colour_crf import mean_field

PIXELS_A_TOKEN = 5
"""Along a token's side, at the size where edges are refined and regions are drawn."""

DEFECT_EDGE = 0.6
"""The probability at the edge of a defect."""

MOST_DEFECTS = 10


def at_edge_size(pixels: Pixels, grid: tuple[int, int]) -> Pixels:
    """A picture with ``PIXELS_A_TOKEN`` for each of the grid's (rows, columns)."""
    size = (grid[1] * PIXELS_A_TOKEN, grid[0] * PIXELS_A_TOKEN)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def outlines(
    pixels: Pixels,
    description: Description,
    class_maps: ClassMaps,
    defects: Bools,
    settings: DeepSettings,
) -> list[Outline]:
    """The objects of each class of the maps, at the size of ``pixels``."""
    labels, maps = class_maps.labels, class_maps.raised
    if not defects[labels].all():
        small = at_edge_size(pixels, description.grid)
        if settings.refine:
            winners = _winners(mean_field(maps, small), pixels)
        else:
            winners = _winners(resized(maps, *small.shape[:2]), pixels)
    found: list[Outline] = []
    for row, (label, peak) in enumerate(zip(labels, class_maps.peaks, strict=True)):
        if peak < FAINTEST:
            continue
        if defects[label]:
            objects = list(_defects(maps[row], pixels, trimmed=settings.refine))
        else:
            inside = winners == row
            if not inside.any():
                # Refinement wipes out what is thin and faint, which is still better than nothing.
                inside = _winners(maps, pixels) == row
            if settings.refine:
                inside = without_holes(inside, winners == len(labels))
            tokens = description.tokens if settings.instances else None
            objects = instances(inside, maps[row], tokens)
        faintness = min(peak / FAINT_PEAK, 1)
        found += [Outline(label, score * faintness, inside) for score, inside in objects]
    return found


def _winners(logits: Floats, pixels: Pixels) -> Pixels:
    """(height, width) the number of the highest of (maps, rows, columns), once enlarged."""
    best, *others = resized(logits, *pixels.shape[:2])
    winners = np.zeros(best.shape, np.uint16)
    for number, other in enumerate(others, 1):
        winners[other > best] = number
        np.maximum(best, other, out=best)
    return winners


def _defects(
    probability: Floats, pixels: Pixels, *, trimmed: bool
) -> Iterator[tuple[float, Bools]]:
    """The scored pieces of a (rows, columns) map. Smoothing would wipe out what is this small."""
    height, width = pixels.shape[:2]
    clipped = np.clip(probability, 1e-6, 1 - 1e-6)
    logits = cv2.resize(np.log(clipped / (1 - clipped)), (width, height))
    above = logits > math.log(DEFECT_EDGE / (1 - DEFECT_EDGE))
    count, pieces = cv2.connectedComponents(above.view(np.uint8))
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, pieces[above], logits[above])
    for piece in np.argsort(-peaks)[: min(count - 1, MOST_DEFECTS)]:
        inside = pieces == piece
        if trimmed:
            inside = trim(inside, pixels, width / probability.shape[1])
        yield float(expit(peaks[piece] / 2)), inside


def anomalous_region(anomalies: AnomalyMap, grid: tuple[int, int], pixels: Pixels) -> Bools:
    """The piece round the peak of the anomaly map that has at least half of its height."""
    height, width = pixels.shape[:2]
    excess = cv2.resize(anomalies.excess.reshape(grid), (width, height))
    _, pieces = cv2.connectedComponents((excess >= excess.max() / 2).view(np.uint8))
    return trim(pieces == pieces.flat[excess.argmax()], pixels, width / grid[1])
