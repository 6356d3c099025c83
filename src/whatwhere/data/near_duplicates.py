"""Pictures that are copies of each other, perhaps rescaled, recompressed or brightened."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from whatwhere.arrays import Ints, Pixels

THUMBNAIL_SIDE = 64
FREQUENCIES = 16

RADII = (32, 16, 8, 0)
"""Differing bits, of 256, within which two fingerprints match. Unrelated ones differ in 128."""

MOST_COPIES = 50
"""A larger group is of pictures that look alike, as from a fixed camera, and is split again."""

NEIGHBOURS = 16
"""How many of the fingerprints that share a band each one is compared with."""


def fingerprint(pixels: Pixels) -> NDArray[np.uint16]:
    """256 bits as 16 bands of 16: the signs of a grey thumbnail's lowest cosine frequencies.

    The purely horizontal and vertical ones are left out. They hold frames and uneven light,
    which plain pictures of different things have in common.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    thumbnail = cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    signs = dctn(thumbnail)[1 : FREQUENCIES + 1, 1 : FREQUENCIES + 1] > 0
    return np.packbits(signs).view(np.uint16)


def near_duplicates(fingerprints: NDArray[np.uint16]) -> Ints:
    """(pictures,) numbers, equal for near-duplicates, in O(n log n).

    Only fingerprints that agree in a whole band are compared. That finds every pair within 15
    bits, and nine in ten of those that are 32 apart.
    """
    count = len(fingerprints)
    first, second, distance = _close_pairs(fingerprints)
    groups = np.arange(count)
    unsettled = np.ones(count, bool)
    for level, radius in enumerate(RADII, 1):
        close = (distance <= radius) & unsettled[first]
        parts = joined(count, first[close], second[close])
        small = np.bincount(parts)[parts] <= min(MOST_COPIES, max(count // 2, 2))
        groups = np.where(unsettled & small, level * count + parts, groups)
        unsettled &= ~small
    return groups


def joined(count: int, first: Ints, second: Ints) -> Ints:
    """(count,) numbers from 0, equal for items that a chain of the given pairs connects."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def _close_pairs(fingerprints: NDArray[np.uint16]) -> tuple[Ints, Ints, Ints]:
    pairs = [np.empty((3, 0), np.intp)]
    # Sorting whole fingerprints first brings the closest of a crowded band next to each other.
    by_value = np.lexsort(fingerprints.T)
    for band in fingerprints.T:
        order = by_value[np.argsort(band[by_value], kind="stable")]
        for step in range(1, NEIGHBOURS + 1):
            shared = band[order[:-step]] == band[order[step:]]
            first, second = order[:-step][shared], order[step:][shared]
            differing = np.bitwise_count(fingerprints[first] ^ fingerprints[second])
            distance = differing.sum(axis=1, dtype=np.intp)
            pairs.append(np.stack([first, second, distance])[:, distance <= RADII[0]])
    first, second, distance = np.concatenate(pairs, axis=1)
    return first, second, distance
