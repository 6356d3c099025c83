"""The gradient (eq. 5) and the line search of one class's loss, in terms of odds.

With o = exp(H(s)) for each instance, a bag's odds are u = Π(1 + o) − 1, which the recurrence
u ← u + o + u·o gives with no cancellation. A step of α multiplies every o by exp(±α), so the line
search takes no logarithm or exponential of any instance.
"""

from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.runtime.kernel import kernel

SHORT_STEP = 2.0
"""The usual limit of a step, which keeps one stump that parts a few bags from deciding alone."""
ENDLESS_STEP = 32.0
"""Stands for no limit, where such a stump's best step is infinite: σ(32) is 1 to 13 places."""
HALVINGS = 8


class Bags(NamedTuple):
    """What one class's loss is taken over.

    Attributes:
        offsets: Bag i holds instances ``offsets[i]:offsets[i + 1]``.
        weights: (bags,). A bag of weight 0 is held out.
        suspects: (instances,), those that may be positive. A bag with any is positive, and their
            Noisy-OR must explain it. All other instances are negative.
    """

    offsets: Ints
    weights: Floats
    suspects: Bools


@kernel
def gradient(odds: Floats, bags: Bags) -> Floats:
    """∂L/∂H(s), (instances,): −p(s) / u for a suspect, and p(s) for any other."""
    offsets, weights, suspects = bags
    slopes = odds / (1 + odds)
    for bag in range(len(weights)):
        first, end = np.uint64(offsets[bag]), np.uint64(offsets[bag + 1])
        bag_odds = 0.0
        for instance in range(first, end):
            if suspects[instance]:
                bag_odds += odds[instance] * (1 + bag_odds)
        pull = -weights[bag] / bag_odds if bag_odds else 0.0
        for instance in range(first, end):
            slopes[instance] *= pull if suspects[instance] else weights[bag]
    return slopes


@kernel
def line_search(odds: Floats, bags: Bags, above: Bools, longest: float) -> float:
    """The α at which the loss of H + α·h stops falling, where h is ±1 by ``above``.

    A bracket is doubled until it holds α or reaches ±``longest``, and then halved.
    """
    downhill = -np.sign(_slope(odds, bags, above, 0.0))
    near, far = 0.0, SHORT_STEP
    while far < longest and downhill * _slope(odds, bags, above, downhill * far) < 0:
        near, far = far, 2 * far
    for _ in range(HALVINGS):
        middle = (near + far) / 2
        if downhill * _slope(odds, bags, above, downhill * middle) < 0:
            near = middle
        else:
            far = middle
    return float(downhill * (near + far) / 2)


@kernel
def _slope(odds: Floats, bags: Bags, above: Bools, step: float) -> float:
    """∂L/∂α at α = ``step``."""
    up, down = np.exp(step), np.exp(-step)
    moved = np.empty_like(odds)
    for instance in range(len(odds)):
        moved[instance] = odds[instance] * (up if above[instance] else down)
    slopes, slope = gradient(moved, bags), 0.0
    for instance in range(len(odds)):
        slope += slopes[instance] * (2.0 * above[instance] - 1.0)
    return slope
