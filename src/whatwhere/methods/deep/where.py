"""Where a picture's classes are: token probabilities, to edges, to objects."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.special import expit, softmax

from whatwhere.arrays import Arrays, Bools, Floats, Pixels, unit
from whatwhere.learners.linear import logits_of
from whatwhere.masks.instances import instances
from whatwhere.masks.refinement import refine, resized, without_holes
from whatwhere.masks.snapping import nearest_cells
from whatwhere.masks.trimming import trim
from whatwhere.methods.deep import seeds
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.spots import Spots
from whatwhere.methods.method import Localisation, Outline
from whatwhere.pictures import Picture

PIXELS_A_TOKEN = 5
"""Along a token's side, at the size where edges are refined and regions are drawn."""

GROUND_VOTE, VOTE_POWER = 0.3, 0.5
"""A picture's own votes, against this much for the background, temper the token classifier."""

FAINTEST = 0.05
"""A class whose best token is less probable than this is not found."""

FAINT_PEAK = 0.7
"""A class that is found at all has its odds raised until its best token is this probable."""

FLAW_EDGE = 0.6
"""The probability at the edge of a flaw."""

MOST_FLAWS = 10


def localise(
    picture: Picture,
    description: Description,
    spots: Spots | None,
    state: Arrays,
    wanted: list[int],
    settings: DeepSettings,
) -> Localisation:
    """Outlines at the size of the picture's pixels, and regions at the size of refinement."""
    rows, columns = description.grid
    size = (columns * PIXELS_A_TOKEN, rows * PIXELS_A_TOKEN)
    small = cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA)
    probabilities = _probabilities(description, spots, state, wanted)
    peaks = probabilities[:-1].max(axis=1)
    maps = _raised(probabilities, peaks).reshape(-1, rows, columns)
    flaws = state["flaws"][wanted] if wanted else np.zeros(0, bool)
    outlines: list[Outline] = []
    if not flaws.all():
        logits = refine(maps, small) if settings.refine else resized(maps, *small.shape[:2])
        winners = _winners(logits, picture.pixels)
    for row, label in enumerate(wanted):
        if peaks[row] < FAINTEST:
            continue
        if flaws[row]:
            found = list(_flaws(maps[row], picture.pixels, trimmed=settings.refine))
        else:
            tokens = description.tokens if settings.instances else None
            inside = winners == row
            if not inside.any():
                # Refinement wipes out what is thin and faint, which is still better than nothing.
                inside = _winners(maps, picture.pixels) == row
            if settings.refine:
                inside = without_holes(inside, winners == len(wanted))
            found = instances(inside, maps[row], tokens)
        faintness = min(peaks[row] / FAINT_PEAK, 1)
        outlines += [Outline(label, score * faintness, inside) for score, inside in found]

    cells = _regions(description, maps[:-1], spots)
    # Column by column in memory, which is how masks are encoded.
    regions = cells.take(nearest_cells(small, rows, columns).T, axis=1).transpose(0, 2, 1)
    weights = cells.astype(np.float32)
    return Localisation(
        outlines=outlines,
        regions=regions,
        region_scores=weights @ probabilities[:-1].T / weights.sum(axis=1, keepdims=True),
        region_signatures=unit(weights @ description.tokens),
        odd_region=None if spots is None else _odd_region(spots, description.grid, picture.pixels),
    )


def _probabilities(
    description: Description, spots: Spots | None, state: Arrays, wanted: list[int]
) -> Floats:
    """(wanted + 1, tokens), the background last, given that the picture shows no other class."""
    count = len(description.tokens)
    if not wanted:
        return np.ones((1, count), np.float32)
    votes = seeds.votes(description, spots, state, wanted)
    logits = np.log(np.vstack([votes + 0.02, np.full(count, GROUND_VOTE, np.float32)]))
    if "tokens" not in state:
        return np.asarray(softmax(4 * logits, axis=0))
    # A flaw's votes reach only its spots, and so say nothing of its extent.
    logits[:-1][state["flaws"][wanted]] = math.log(GROUND_VOTE)
    learned = logits_of(description.tokens, state["tokens"][:, [*wanted, -1]]).T
    return np.asarray(softmax(learned + VOTE_POWER * logits, axis=0))


def _raised(probabilities: Floats, peaks: Floats) -> Floats:
    peaks = np.clip(peaks, FAINTEST, FAINT_PEAK)
    gains = np.r_[FAINT_PEAK / (1 - FAINT_PEAK) * (1 - peaks) / peaks, 1].astype(np.float32)
    raised = probabilities * gains[:, None]
    return np.asarray(raised / raised.sum(axis=0))


def _winners(logits: Floats, pixels: Pixels) -> Pixels:
    """(height, width) the number of the highest of (maps, rows, columns), once enlarged."""
    best, *others = resized(logits, *pixels.shape[:2])
    winners = np.zeros(best.shape, np.uint16)
    for number, other in enumerate(others, 1):
        winners[other > best] = number
        np.maximum(best, other, out=best)
    return winners


def _flaws(probability: Floats, pixels: Pixels, *, trimmed: bool) -> Iterator[tuple[float, Bools]]:
    """The scored pieces of a (rows, columns) map. Smoothing would wipe out what is this small."""
    height, width = pixels.shape[:2]
    clipped = np.clip(probability, 1e-6, 1 - 1e-6)
    logits = cv2.resize(np.log(clipped / (1 - clipped)), (width, height))
    above = logits > math.log(FLAW_EDGE / (1 - FLAW_EDGE))
    count, pieces = cv2.connectedComponents(above.view(np.uint8))
    peaks = np.full(count, -np.inf)
    np.maximum.at(peaks, pieces[above], logits[above])
    for piece in np.argsort(-peaks)[: min(count - 1, MOST_FLAWS)]:
        inside = pieces == piece
        if trimmed:
            inside = trim(inside, pixels, width / probability.shape[1])
        yield float(expit(peaks[piece] / 2)), inside


def _odd_region(spots: Spots, grid: tuple[int, int], pixels: Pixels) -> Bools:
    """The piece round the peak of novelty that has at least half of its height."""
    height, width = pixels.shape[:2]
    excess = cv2.resize(spots.excess.reshape(grid), (width, height))
    _, pieces = cv2.connectedComponents((excess >= excess.max() / 2).view(np.uint8))
    return trim(pieces == pieces.flat[excess.argmax()], pixels, width / grid[1])


def _regions(
    description: Description, maps: Sequence[Floats] | Floats, spots: Spots | None
) -> Bools:
    """(regions, tokens): the segments, tighter and looser outlines, and the peaks of novelty."""
    levels = [one > level for one in maps for level in (0.1, 0.5, 0.9)]
    if spots is not None:
        levels += [spots.excess.reshape(description.grid) > level for level in (0.3, 0.6)]
    regions = list(description.segments.astype(bool))
    for level in levels:
        count, pieces = cv2.connectedComponents(level.view(np.uint8))
        largest = np.argsort(-np.bincount(pieces.ravel(), minlength=count)[1:], kind="stable")
        regions += [pieces.ravel() == piece + 1 for piece in largest[:3]]
    return np.array(list({region.tobytes(): region for region in regions}.values()))
