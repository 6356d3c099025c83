"""The Noisy-OR of a bag's instances, and its loss (Galleguillos et al., 2008, eq. 1-3, 5).

Instances are stacked: bag i holds rows ``offsets[i]:offsets[i + 1]``, and none is empty.
``logits`` is (instances,) or (instances, classes), with p = σ(logit). All is computed from
−log P(no instance is positive) = Σ softplus(logit), so nothing saturates.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from whatwhere.arrays import Bools, Floats, Ints

SMALLEST_RATE = 1e-300


def bag_offsets(sizes: Iterable[int]) -> Ints:
    """(bags + 1,) from the number of instances in each bag."""
    return np.cumsum([0, *sizes], dtype=np.intp)


def bag_logits(logits: Floats, offsets: Ints) -> Floats:
    """The log-odds of eq. 3, p_i = 1 − Π_j (1 − p_ij), with one row a bag."""
    rates = _rates(logits, offsets)
    odds: Floats = rates + np.log(-np.expm1(-rates))
    return odds


def bag_loss(
    logits: Floats, offsets: Ints, targets: Bools, weights: Floats | float = 1.0
) -> tuple[float, Floats]:
    """Eq. 2, summed over bags and classes, and its gradient by ``logits`` (eq. 5).

    ``targets`` has one row a bag, and ``weights`` broadcasts against it. The gradient is
    p_ij (p_i − y_i) / p_i.
    """
    rates = _rates(logits, offsets)
    present = -np.expm1(-rates)
    loss = np.sum(weights * np.where(targets, -np.log(present), rates))
    by_rate = weights * np.where(targets, -np.exp(-rates) / present, 1.0)
    gradient = np.repeat(by_rate, np.diff(offsets), axis=0) * expit(logits, dtype=np.float64)
    return float(loss), gradient.astype(logits.dtype, copy=False)


def prior_logit(share: float, bag_size: float) -> float:
    """The instance logit at which bags of this size are positive with probability ``share``."""
    return float(np.log(np.expm1(-np.log1p(-share) / bag_size)))


def _rates(logits: Floats, offsets: Ints) -> Floats:
    softplus = np.logaddexp(0.0, logits, dtype=np.float64)
    rates: Floats = np.maximum(np.add.reduceat(softplus, offsets[:-1], axis=0), SMALLEST_RATE)
    return rates
