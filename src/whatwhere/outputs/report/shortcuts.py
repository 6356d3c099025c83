"""Classes that can be recognised by their background or frame rather than their object.

There are two signs. The border of the pictures may give a class away, whatever the model then does.
Or the outlines may lie on the border, which shows that the model has taken the bait.
"""

from typing import Literal, NamedTuple

import cv2
import numpy as np
import scipy
from scipy.special import bdtrc

from whatwhere.arrays import Bools, Floats, Ints, Pixels
from whatwhere.results import Mask

SIDE = 64
BORDER = 4
DECODED_PIXELS = 4 * SIDE**2
FEWEST_PICTURES = 4
# A border gives a class away if it finds this share of its pictures, and claims few of the others.
GIVEAWAY_SHARE = 0.8
MOST_FALSE_CLAIMS = 0.1
# The chance, over all classes, of a warning from luck alone.
SIGNIFICANCE = 0.001


class Shortcut(NamedTuple):
    """A class, the sign, the sampled pictures that show it, and how many were tried."""

    label: int
    sign: Literal["border", "outline"]
    pictures: list[int]
    tried: int


def describe_border(pixels: Pixels) -> Floats:
    """Each side's median colour in CIELAB, and the spread and grain of its lightness: 20 numbers.

    Medians ignore an object that reaches the edge in one place.
    """
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    sides = _sides(cv2.cvtColor(small, cv2.COLOR_RGB2LAB)).astype(np.float32)
    lightness = sides[..., 0]
    spread = lightness.std(axis=(1, 2))
    grain = np.abs(np.diff(lightness, axis=2)).mean(axis=(1, 2))
    return np.column_stack([np.median(sides, axis=(1, 2)), spread, 2 * grain]).ravel()


def lies_on_border(mask: Mask) -> bool:
    """Whether a mask covers most of the picture's border, and more of it than of the middle."""
    inside = mask.scaled(SIDE, SIDE).to_array()
    middle = inside[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4]
    return bool(_sides(inside).mean() > max(0.5, middle.mean()))


def find_shortcuts(
    borders: Floats, labels: Bools, on_border: Bools, groups: Ints
) -> list[Shortcut]:
    """The suspect classes, clearest first, from a sample of pictures.

    Args:
        borders: (pictures, features) from ``describe_border``.
        labels: (pictures, classes).
        on_border: (pictures, classes) whether the class's outline ``lies_on_border``.
        groups: (pictures,). Pictures of a group look alike whatever their class.
    """
    distances = np.where(
        groups[:, None] == groups,
        np.inf,
        scipy.spatial.distance.cdist(borders, borders, "cityblock"),
    )
    # Where borders are all alike, as in a studio, the tie must not go to the next in the list.
    distances += np.random.default_rng(0).uniform(0, 1e-3, distances.shape)
    claimed = labels[distances.argmin(axis=1)] & np.isfinite(distances.min(axis=1))[:, None]
    shortcuts = []
    for label in np.flatnonzero(labels.sum(axis=0) >= FEWEST_PICTURES).tolist():
        own = labels[:, label]
        tried, hits = int(own.sum()), own & claimed[:, label]
        if (own & on_border[:, label]).sum() > tried / 2:
            shortcuts.append(Shortcut(label, "outline", _where(own & on_border[:, label]), tried))
        elif (
            hits.sum() >= GIVEAWAY_SHARE * tried
            and (claimed[:, label] & ~own).sum() <= MOST_FALSE_CLAIMS * (~own).sum()
            and bdtrc(hits.sum() - 1, tried, own.mean()) < SIGNIFICANCE / labels.shape[1]
        ):
            shortcuts.append(Shortcut(label, "border", _where(hits), tried))
    return sorted(shortcuts, key=lambda found: (found.sign, -len(found.pictures) / found.tried))


def _sides(square: Pixels | Bools) -> Floats:
    """(4, BORDER, SIDE, ...) from (SIDE, SIDE, ...)."""
    return np.stack([np.rot90(square, turn)[:BORDER] for turn in range(4)])


def _where(chosen: Bools) -> list[int]:
    return np.flatnonzero(chosen).tolist()
