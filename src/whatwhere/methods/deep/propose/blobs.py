"""Blobs: pixels that stand out from their surroundings, cut at about half of their own peak.

They need no network, so they reach what is finer than a token or than the segmenter's masks:
specks, cracks, and every member of a crowd.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from skimage.segmentation import watershed

from whatwhere.algorithms.masks import depth_of, without_holes
from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.deep.candidates import Candidates, local_mask

SURROUNDINGS = 11
"""The side, in tokens, of the square whose median colour is a pixel's background."""

LEVELS, LEVEL_STEP = 8, 2**0.5
EDGE = (0.3, 0.62)
"""A blob is cut at each level that lies between these shares of its peak."""

LEAST_CONTRAST = 2.0
"""A level is at least so many times the median contrast, which is mostly noise."""

FEWEST_PIXELS, MOST_TOKENS = 5, 60
NECK = 0.85
"""Blobs that touch are parted where they are this much thinner than on either side."""


def blobs(pixels: Pixels, wanted: Bools) -> Candidates:
    """Those that lie on the (rows, columns) tokens that are ``wanted``, with a ``contrast`` cue."""
    if not wanted.any():
        return Candidates.of((), contrast=0)
    height, width = pixels.shape[:2]
    allowed = cv2.resize(wanted.view(np.uint8), (width, height), None, 0, 0, cv2.INTER_NEAREST)
    most_pixels = MOST_TOKENS * height * width / wanted.size
    regions, contrasts = [], []
    for contrast in _contrasts(pixels, wanted.shape, allowed.view(bool)):
        noise, top = np.median(np.abs(contrast[::4, ::4])), (contrast * allowed).max()
        for level in top * EDGE[1] / LEVEL_STEP ** (np.arange(LEVELS) + 0.5):
            if level < LEAST_CONTRAST * noise + 0.5:
                break
            for inside, origin, peak in _cut(contrast, level, allowed.view(bool), most_pixels):
                for part in (inside, *_parted(inside)):
                    regions.append(local_mask(part, origin, (width, height)))
                    contrasts.append(peak / top)
    return Candidates.of(regions).with_cues(contrast=np.array(contrasts, np.float32))


def _contrasts(pixels: Pixels, grid: tuple[int, ...], allowed: Bools) -> Iterator[Floats]:
    """Two (height, width) departures from the background: along their main colour, and against."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    coarse = cv2.resize(lab, (2 * grid[1], 2 * grid[0]), interpolation=cv2.INTER_NEAREST_EXACT)
    padded = np.pad(coarse, [(SURROUNDINGS,) * 2] * 2 + [(0, 0)], "reflect")
    median = cv2.medianBlur(padded, 2 * SURROUNDINGS + 1)
    median = median[SURROUNDINGS:-SURROUNDINGS, SURROUNDINGS:-SURROUNDINGS].astype(np.float32)
    residual = cv2.GaussianBlur(lab - cv2.resize(median, lab.shape[1::-1]), (0, 0), 0.8)
    some = residual[::2, ::2][allowed[::2, ::2]]
    along = residual @ np.linalg.eigh(some.T @ some)[1][:, -1]
    yield from (along, -along)


def _cut(
    contrast: Floats, level: float, allowed: Bools, most_pixels: float
) -> Iterator[tuple[Bools, tuple[int, int], float]]:
    """The pieces above a level that is near half of their peak, each with its x, y and peak."""
    above = contrast > level
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(above.view(np.uint8), connectivity=8)
    numbers, areas, peaks = pieces[above], stats[:, cv2.CC_STAT_AREA], np.zeros(count, np.float32)
    np.maximum.at(peaks, numbers, contrast[above])
    kept = (EDGE[0] * peaks < level) & (level < EDGE[1] * peaks)
    kept &= (areas >= FEWEST_PIXELS) & (areas <= most_pixels)
    kept &= 2 * np.bincount(numbers, allowed[above], count) > areas
    for piece in np.flatnonzero(kept):
        x, y, width, height, _ = stats[piece].tolist()
        yield pieces[y : y + height, x : x + width] == piece, (x, y), float(peaks[piece])


def _parted(inside: Bools) -> list[Bools]:
    """The round things that a blob is made of, if it has necks and is not just ragged."""
    shortest, longest = sorted(inside.shape)
    if shortest < 7 or (inside.mean() > 0.74 and longest < 1.5 * shortest):
        return []
    depth = cv2.blur(depth_of(without_holes(inside, ~inside, 0.1)), (3, 3))
    if depth.max() < 2.5:
        return []
    reach = 2 * round(0.7 * depth.max()) + 1
    tops = cv2.dilate(depth, np.ones((reach, reach), np.uint8))
    count, cores = cv2.connectedComponents(
        ((depth > NECK * tops) & (depth > depth.max() / 2)).view(np.uint8)
    )
    if count <= 2:
        return []
    basins = watershed(-depth, cores, mask=depth > 0.5) * inside
    return [part for core in range(1, count) if (part := basins == core).any()]
