"""The boosting loop (eq. 4), for each class against all others."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from whatwhere.algorithms.milboost.binning import VALUE, Binned
from whatwhere.algorithms.milboost.descent import SHORT_STEP, Bags, gradient, line_search
from whatwhere.algorithms.milboost.predictor import Stumps
from whatwhere.algorithms.milboost.splitting import best_sorted_stump, best_stump, thin
from whatwhere.algorithms.noisy_or import prior_logit
from whatwhere.arrays import Floats, Ints
from whatwhere.runtime.progress import Progress

LARGEST_LOGIT = 300.0
"""Keeps odds finite and above zero."""
FEWEST_FEATURES = 8


@dataclass(frozen=True)
class Schedule:
    """How to boost. ``longest_step`` bounds the line search; the estimator explains the rest."""

    stumps: int
    learning_rate: float
    feature_share: float
    search_instances: int
    longest_step: float = SHORT_STEP

    def __post_init__(self) -> None:
        for name, least in ("stumps", 1), ("search_instances", 0):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise ValueError(f"{name} must be a whole number from {least}, not {value!r}.")
        for name in "learning_rate", "feature_share":
            if not 0 < (value := getattr(self, name)) <= 1:
                raise ValueError(f"{name} must be above 0 and at most 1, not {value!r}.")


def boost_classes(
    binned: Binned,
    classes: Sequence[Bags],
    schedule: Schedule,
    rng: np.random.Generator,
    jobs: int = 1,
    progress: Progress = Progress(),  # noqa: B008
) -> tuple[Stumps, Floats]:
    """The model, and the (instances, classes) logits that it gives, held-out bags included."""
    pool = ThreadPoolExecutor(jobs)
    try:
        fits = pool.map(
            lambda bags, own: _boost(binned, bags, schedule, own), classes, rng.spawn(len(classes))
        )
        models, logits = zip(*progress.track(fits, "Boosting", len(classes)), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return Stumps(*map(np.concatenate, zip(*models, strict=True))), np.column_stack(logits)


def _boost(
    binned: Binned, bags: Bags, schedule: Schedule, rng: np.random.Generator
) -> tuple[Stumps, Floats]:
    bias = _prior(bags)
    logits = np.full(len(bags.suspects), bias)
    features, steps = np.zeros(schedule.stumps, np.int32), np.zeros(schedule.stumps)
    thresholds = np.zeros(schedule.stumps, VALUE)
    width, places = binned.thresholds.shape
    choices = min(width, max(FEWEST_FEATURES, round(schedule.feature_share * width)))

    def some_features() -> Ints:
        return np.sort(rng.choice(width, choices, replace=False, shuffle=False))

    for stump in range(schedule.stumps):
        odds = np.exp(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT))
        slopes = gradient(odds, bags)
        if not slopes.any():
            break
        if schedule.search_instances:
            slopes = thin(slopes, float(schedule.search_instances), rng.random())
            feature, place = best_stump(binned.bins, places, slopes, some_features())
        else:
            feature, place = best_sorted_stump(binned.sorted_columns, slopes, some_features())
        above = binned.bins[:, feature] > place
        step = schedule.learning_rate * line_search(odds, bags, above, schedule.longest_step)
        logits += step * (2.0 * above - 1.0)
        features[stump], steps[stump] = feature, step
        thresholds[stump] = binned.thresholds[feature, place]
    return Stumps(np.array([bias]), features[None], thresholds[None], steps[None]), logits


def _prior(bags: Bags) -> float:
    """The constant that gives bags their prior. From p = ½, a few instances saturate the OR."""
    positive = np.logical_or.reduceat(bags.suspects, bags.offsets[:-1])
    shares = bags.weights * np.count_nonzero(bags.weights) / bags.weights.sum()
    share = (shares[positive].sum() + 1) / (shares.sum() + 2)
    return prior_logit(share, np.average(np.diff(bags.offsets), weights=bags.weights))
