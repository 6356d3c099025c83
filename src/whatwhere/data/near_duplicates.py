"""Pictures that are copies of each other: mirrored, turned, cropped, rescaled or recoloured."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import scipy

from whatwhere.arrays import Ints
from whatwhere.data.look_alikes import CLOSE, LookAlikes, look_alikes
from whatwhere.data.thumbnails import Thumbnail, mismatch, peak_difference
from whatwhere.runtime.progress import Progress

MISMATCHES = (0.3, 0.15, 0.05, 0.01)
"""The most by which copies differ. The later ones are for splitting a group that is too large."""

MOST_COPIES = 50
"""A larger group is of pictures that look alike, as from a fixed camera, and is split again."""

RATIO = 0.2
"""A copy is this much nearer than the nearest picture that cannot be one, as in Lowe's test."""

PEAK_RATIO = 0.35
"""Or it is one of many close pictures, and differs this much less than most of them."""

STRICTER = 3
"""Mismatches count so much more where most pictures are close, as parts on a fixture are."""

TRIES = 4
"""With how many look-alikes a picture is aligned, for each of the two ratios."""

# Roboflow calls every version of IMG_1.jpg by a name such as IMG_1_jpg.rf.0f3a...9c.jpg.
_ROBOFLOW = re.compile(r"([^/]+)\.rf\.\w{20,}\.\w+$")


def near_duplicates(
    thumbnails: Sequence[Thumbnail], names: Sequence[str], progress: Progress | None = None
) -> Ints:
    """(pictures,) numbers, equal for near-duplicates, in time that is about linear."""
    count = len(thumbnails)
    most = most_copies(count)
    alike = (progress or Progress()).track(look_alikes(thumbnails), "Finding copies", count)
    links = np.array([*_namesakes(names, most), *_matches(thumbnails, alike, most)]).reshape(-1, 3)
    (first, second), distance = links[:, :2].T.astype(np.intp), links[:, 2]
    groups = np.arange(count)
    unsettled = np.ones(count, bool)
    for level, radius in enumerate(MISMATCHES, 1):
        close = (distance <= radius) & unsettled[first] & unsettled[second]
        parts = joined(count, first[close], second[close])
        small = np.bincount(parts)[parts] <= most
        groups = np.where(unsettled & small, level * count + parts, groups)
        unsettled &= ~small
    return groups


def most_copies(pictures: int) -> int:
    """The largest group of copies among so many pictures."""
    return min(MOST_COPIES, max(pictures // 2, 2))


def joined(count: int, first: Ints, second: Ints) -> Ints:
    """(count,) numbers from 0, equal for items that a chain of the given pairs connects."""
    links = scipy.sparse.coo_array(
        (np.ones(len(first), bool), (first, second)), shape=(count, count)
    )
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1], np.intp)


def _matches(
    thumbnails: Sequence[Thumbnail], alike: Iterable[LookAlikes], most: int
) -> Iterator[tuple[int, int, float]]:
    """Pairs that may be copies, with their mismatch."""
    for one, (others, distances, warps) in enumerate(alike):
        stranger = distances[most] if len(others) > most else np.inf
        tries = set(np.flatnonzero(distances[:TRIES] < RATIO * stranger).tolist())
        if (close := int(np.searchsorted(distances, CLOSE))) > TRIES:
            # Distances leave out the corners, and with them all that may tell these apart.
            pairs = zip(others[:close].tolist(), warps, strict=False)
            peaks = np.array([peak_difference(thumbnails[o], thumbnails[one], w) for o, w in pairs])
            least = np.argsort(peaks)[:TRIES]
            tries.update(least[peaks[least] < PEAK_RATIO * np.median(peaks)].tolist())
        weight = STRICTER if stranger < CLOSE else 1
        for at in tries:
            other = int(others[at])
            yield one, other, weight * mismatch(thumbnails[other], thumbnails[one], warps[at])


def _namesakes(names: Sequence[str], most: int) -> Iterator[tuple[int, int, float]]:
    """Pairs whose names say that they are copies, however much they were changed."""
    versions = defaultdict(list)
    for at, name in enumerate(names):
        if match := _ROBOFLOW.search(name):
            versions[match[1]].append(at)
    for first, *others in versions.values():
        if len(others) < most:
            yield from ((first, other, 0.0) for other in others)
