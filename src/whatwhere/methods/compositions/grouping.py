"""Gestalt laws that group parts round seeds (Ommer and Buhmann, sections 2.2 and 4).

A grouping is (seeds, parts), true for members. A seed is always a member of its own group.
"""

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints

MOST_BEND = np.radians(30)
"""How far an edge may turn from the circle that would join it smoothly to the seed's."""


def stratified_seeds(positions: Floats, most: int, rng: np.random.Generator) -> Ints:
    """A random subset of the parts: one from each of ``most`` compact cells of equally many.

    Every part is about as likely as in a plain draw. But the seeds do not clump, so their mean,
    from which eq. 7 measures every shift, varies far less from draw to draw.
    """

    def draw(cell: Ints, count: int) -> list[int]:
        if count == 1:
            return [cell[rng.integers(len(cell))]]
        longer = np.ptp(positions[cell], axis=0).argmax()
        ordered, half = cell[np.argsort(positions[cell, longer], kind="stable")], count // 2
        middle = len(cell) * half // count
        return draw(ordered[:middle], half) + draw(ordered[middle:], count - half)

    return np.array(draw(np.arange(len(positions)), min(most, len(positions))))


def by_proximity(positions: Floats, seeds: Ints, reaches: Floats) -> Bools:
    """The parts within each seed's reach, in pixels."""
    dx, dy = _offsets(positions, seeds)
    return dx * dx + dy * dy <= reaches[:, None] ** 2


def by_similarity(near: Bools, seeds: Ints, looks: Floats) -> Bools:
    """Those ``near`` a seed whose (parts, features) looks are closer to its own than on average."""
    unlike = np.square(looks).sum(axis=1) - 2 * looks[seeds] @ looks.T
    usual = np.mean(unlike, axis=1, where=near, keepdims=True)
    return _with_seeds(near & (unlike <= usual), seeds)


def by_continuity(near: Bools, seeds: Ints, positions: Floats, directions: Floats) -> Bools:
    """Those ``near`` a seed whose edge continues its own along a line or a gentle arc.

    Two tangents of one circle make opposite angles with the chord between them. The arc is
    gentle where the chord leaves the seed's edge by less than 45°.
    """
    dx, dy = _offsets(positions, seeds)
    chords = np.arctan2(dy, dx)
    leaving, arriving = directions[seeds, None] - chords, directions - chords
    cocircular = np.cos(2 * (leaving + arriving)) > np.cos(2 * MOST_BEND)
    return _with_seeds(near & cocircular & (np.cos(2 * leaving) > 0), seeds)


def partners(positions: Floats, gap: float) -> Ints:
    """For each composition, the one nearest to the place ``gap`` pixels to its right.

    With a fixed direction, like objects yield like pairs. At the right edge it may be itself.
    """
    dx, dy = _offsets(positions, np.arange(len(positions)))
    found: Ints = np.hypot(dx - gap, dy).argmin(axis=1)
    return found


def _offsets(positions: Floats, seeds: Ints) -> tuple[Floats, Floats]:
    x, y = np.ascontiguousarray(positions.T)
    return x - x[seeds, None], y - y[seeds, None]


def _with_seeds(members: Bools, seeds: Ints) -> Bools:
    members[np.arange(len(seeds)), seeds] = True
    return members
