"""The Noisy-OR of a bag's instances, and its loss (Galleguillos et al., 2008, eq. 1-3, 5).

Instances are stacked: bag i holds rows ``offsets[i]:offsets[i + 1]``, and none is empty.
``logits`` is (instances,) or (instances, classes), with p = σ(logit). All is computed from
−log P(no instance is positive) = Σ softplus(logit), so nothing saturates.
"""

from collections.abc import Iterable

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints

SMALLEST_RATE = 1e-300

LOWEST_IN_FLOAT32 = -60.0
"""Single precision is twice as fast, but the probability of a much lower logit underflows in it."""


def bag_offsets(sizes: Iterable[int]) -> Ints:
    """(bags + 1,) from the number of instances in each bag."""
    return np.cumsum([0, *sizes], dtype=np.intp)


def bag_logits(logits: Floats, offsets: Ints) -> Floats:
    """The log-odds of eq. 3, p_i = 1 − Π_j (1 − p_ij), with one row a bag."""
    rates = _rates(_softplus(logits), offsets)
    odds: Floats = rates + np.log(-np.expm1(-rates))
    return odds


def bag_loss(
    logits: Floats, offsets: Ints, targets: Bools, weights: Floats | float = 1.0
) -> tuple[float, Floats]:
    """Eq. 2, summed over bags and classes, and its gradient by ``logits`` (eq. 5).

    ``targets`` has one row a bag, and ``weights`` broadcasts against it. The gradient is
    p_ij (p_i − y_i) / p_i.
    """
    softplus = _softplus(logits)
    rates = _rates(softplus, offsets)
    present = -np.expm1(-rates)
    loss = np.sum(weights * np.where(targets, -np.log(present), rates))
    by_rate = weights * np.where(targets, -np.exp(-rates) / present, 1.0)
    gradient = np.exp(logits - softplus)
    gradient *= np.repeat(by_rate.astype(softplus.dtype), np.diff(offsets), axis=0)
    return float(loss), gradient.astype(logits.dtype, copy=False)


def prior_logit(share: float, bag_size: float) -> float:
    """The instance logit at which bags of this size are positive with probability ``share``."""
    return float(np.log(np.expm1(-np.log1p(-share) / bag_size)))


def _softplus(logits: Floats) -> Floats:
    """log(1 + e^logit). Unlike ``logaddexp``, these steps run on vector instructions."""
    if logits.min(initial=0) < LOWEST_IN_FLOAT32:
        logits = logits.astype(np.float64, copy=False)
    softplus: Floats = np.log1p(np.exp(-np.abs(logits)))
    softplus += np.maximum(logits, 0)
    return softplus


def _rates(softplus: Floats, offsets: Ints) -> Floats:
    rates: Floats = np.add.reduceat(softplus, offsets[:-1], axis=0).astype(np.float64)
    return np.maximum(rates, SMALLEST_RATE)
