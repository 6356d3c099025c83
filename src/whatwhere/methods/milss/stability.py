"""How well a segmentation survives perturbation (Galleguillos et al., 2008, eq. 7)."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from whatwhere.arrays import Floats, Ints


def stability(labels: Ints, perturbed: Iterable[Ints], weights: Floats | None = None) -> float:
    """Φ = (kept − n/q) / (n − n/q), floored at 0: 1 if nothing moves, 0 at chance.

    n is the total weight of the nodes (their pixels; 1 each by default) and q the number of
    segments in ``labels``. *kept* is the weight that stays in its segment once the segments are
    best matched one to one, averaged over the one or more ``perturbed`` labelings.
    """
    segments = int(labels.max()) + 1
    if segments == 1:
        return 1.0
    kept = np.mean([_kept_share(labels, other, weights) for other in perturbed])
    return float(np.clip((kept - 1 / segments) / (1 - 1 / segments), 0.0, 1.0))


def _kept_share(labels: Ints, other: Ints, weights: Floats | None) -> float:
    size = int(max(labels.max(), other.max())) + 1
    pairs = labels.astype(np.intp) * size + other
    overlap = np.bincount(pairs, weights, minlength=size * size).reshape(size, size)
    return float(overlap[linear_sum_assignment(overlap, maximize=True)].sum() / overlap.sum())
