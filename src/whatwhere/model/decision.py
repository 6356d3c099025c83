"""From a picture's evidence to its labels, by limits that are set on held-out pictures."""

import math
from dataclasses import dataclass

import numpy as np

from whatwhere.arrays import Bools, Floats

EVEN = 0.5
"""The default threshold: more likely than not."""

FAMILIAR_SHARE = 0.98
"""The share of new pictures of the classes that should pass the limit on the OOD score."""

FEWEST_FOR_A_LIMIT = 8
"""Fewer held-out pictures say too little of how far out a true one may be."""

MOST_QUANTILES = 1000

LONGEST_TAIL = 10
"""So many of the highest values set how fast a share nears 1. More would round it to 1."""

UNUSUAL_BESIDE_CLASSES = 0.99
UNUSUAL_ALONE = 0.95
"""The default limits on ``unusual``. They hold 1 good part in 100 where the classes catch the known
defects, and 1 in 20 where nothing else catches any."""


@dataclass(frozen=True)
class DecisionRule:
    """Which labels a picture gets.

    Attributes:
        exclusive: The probabilities come from one softmax. The best class is then also given
            where it misses its threshold but "none of them" is less likely than not.
        thresholds: (classes,) probabilities from which a label is given.
        ood_limit: A picture with a higher out-of-distribution score gets no label.
        unusual_limit: A picture is held from this ``unusual``. None leaves it to the default.
    """

    exclusive: bool
    thresholds: Floats
    ood_limit: float = math.inf
    unusual_limit: float | None = None

    @property
    def held_from(self) -> float:
        """The limit on ``unusual`` that is in force."""
        if self.unusual_limit is not None:
            return self.unusual_limit
        return UNUSUAL_BESIDE_CLASSES if len(self.thresholds) else UNUSUAL_ALONE

    def decide(self, probabilities: Floats, ood_scores: Floats | float = 0.0) -> Bools:
        """(..., classes) from (..., classes) probabilities and (...) OOD scores."""
        given = probabilities >= self.thresholds
        if self.exclusive and len(self.thresholds):
            best = np.arange(len(self.thresholds)) == probabilities.argmax(axis=-1)[..., None]
            given |= best & (probabilities.sum(axis=-1, keepdims=True) >= EVEN)
        return given & (np.asarray(ood_scores) <= self.ood_limit)[..., None]


def fit_rule(
    probabilities: Floats,
    ood_scores: Floats,
    targets: Bools,
    *,
    exclusive: bool,
    negatives: bool,
    recall: float | None = None,
) -> DecisionRule:
    """Set the limits from held-out (pictures, classes) probabilities and targets.

    With negatives, "none of them" was learned, and the OOD score has no limit. ``recall`` lowers
    each threshold until that share of new pictures of the class is expected to reach it.
    """
    thresholds = np.full(targets.shape[1], EVEN)
    if recall is not None:
        for label in np.flatnonzero(targets.any(axis=0)):
            scores = np.sort(probabilities[targets[:, label], label])
            # A new score is equally likely to fall in each of the n + 1 gaps.
            rank = max(math.floor((1 - recall) * (len(scores) + 1)), 1)
            thresholds[label] = min(scores[rank - 1], EVEN)
    if negatives or len(ood_scores) < FEWEST_FOR_A_LIMIT:
        return DecisionRule(exclusive, thresholds)
    if recall is None:
        return DecisionRule(exclusive, thresholds, upper_limit(ood_scores, FAMILIAR_SHARE))
    # The thresholds spend all the misses that are allowed, so this limit may add next to none.
    share = max(1 - (1 - recall) / 10, 1 - 0.5 / len(ood_scores), FAMILIAR_SHARE)
    return DecisionRule(exclusive, thresholds, upper_limit(ood_scores, share))


def upper_limit(values: Floats, share: float) -> float:
    """The limit that ``share`` of new values are expected to keep.

    The largest of n values is passed by 1 in n + 1. A rarer event is extrapolated with an
    exponential tail: if the k values of the upper half exceed the next one by S in all, a new
    value exceeds it by t with chance (k + 1) / (n + 1) · (1 + t / S)^-k.
    """
    ordered = np.sort(np.asarray(values, np.float64))
    rank = math.ceil(share * (len(ordered) + 1))
    if rank <= len(ordered):
        return float(ordered[rank - 1])
    if share >= 1:
        return math.inf
    upper = len(ordered) // 2
    base = ordered[-upper - 1]
    rarity = (1 - share) * (len(ordered) + 1) / (upper + 1)
    excess = (ordered[-upper:] - base).sum() * (rarity ** (-1 / upper) - 1)
    return float(max(base + excess, ordered[-1]))


def quantiles(values: Floats) -> Floats:
    """A bounded, sorted summary of some values, for ``share_below``."""
    values = np.asarray(values, np.float64)
    if len(values) <= MOST_QUANTILES:
        return np.sort(values)
    return np.quantile(values, np.linspace(0, 1, MOST_QUANTILES))


def share_below(value: float, ordered: Floats) -> float:
    """The share of the ``ordered`` values below ``value``, made strictly increasing in (0, 1).

    It is linear between them. Past the highest it follows the tail of ``upper_limit``, so that a
    value far out is rare however few there are. Below the lowest it nears 0 as 1 / distance.
    """
    levels, counts = np.unique(ordered, return_counts=True)
    shares = (np.cumsum(counts) - (counts - 1) / 2) / (len(ordered) + 1)
    spread = float(levels[-1] - levels[0]) or 1.0
    if value > levels[-1]:
        upper = np.clip(len(ordered) // 2, 1, LONGEST_TAIL)
        excess = float((ordered[-upper:] - ordered[-upper - 1 :][0]).sum()) or 1.0
        return float(1 - (1 - shares[-1]) * (1 + (value - levels[-1]) / excess) ** -float(upper))
    if value < levels[0]:
        return float(shares[0] / (1 + (levels[0] - value) / spread))
    return float(np.interp(value, levels, shares))


def doubt(probabilities: Floats, given: Bools, *, exclusive: bool) -> tuple[Bools, float]:
    """The (classes,) labels that held-out probabilities suggest, and the chance against ``given``.

    With several labels a picture, it is the chance against the least likely of the yes-or-nos.
    """
    suggested = DecisionRule(exclusive, np.full(len(given), EVEN)).decide(probabilities)
    if exclusive:
        against = 1 - probabilities[given].sum() if given.any() else probabilities.sum()
    else:
        against = np.abs(given - probabilities).max()
    return suggested, float(np.clip(against, 0, 1))
