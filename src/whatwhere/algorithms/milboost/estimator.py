"""MILBoost as a scikit-learn classifier of bags."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_is_fitted

from whatwhere.algorithms.milboost.binning import MOST_BINS, VALUE, Binned
from whatwhere.algorithms.milboost.boosting import Schedule, boost_classes
from whatwhere.algorithms.milboost.descent import Bags
from whatwhere.algorithms.noisy_or import bag_logits, bag_offsets
from whatwhere.arrays import Floats
from whatwhere.runtime.parallel import usable_cores


class MILBoost(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns to classify instances from labels on bags of them: stumps boosted under a Noisy-OR.

    ``X`` is a sequence of bags, each an (instances, features) array, dense or sparse. Of two
    classes, the second of ``classes_`` is the one that a single instance can give to its bag. More
    classes, or the columns of an indicator matrix, are learned one against all.

    Args:
        stumps: Rounds of boosting for each class.
        learning_rate: The share of the line search's step that is taken.
        feature_share: The share of the features that a round chooses from; never fewer than 8.
        search_instances: About how many instances a round looks at to choose its stump, drawn in
            proportion to their gradient. 0 looks at all. The step is always fitted on all.
        bins: Each feature is cut into at most this many quantiles, from 2 to 256.
        n_jobs: Classes that are fitted at once, in threads; -1 is one for each core.
        random_state: Seeds the drawing of features and instances, whatever ``n_jobs`` is.

    Attributes:
        classes_: The labels, sorted; for an indicator matrix, its column numbers.
        n_features_in_: The length of an instance.
    """

    def __init__(
        self,
        stumps: int = 500,
        *,
        learning_rate: float = 0.1,
        feature_share: float = 0.1,
        search_instances: int = 256,
        bins: int = 64,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.stumps = stumps
        self.learning_rate = learning_rate
        self.feature_share = feature_share
        self.search_instances = search_instances
        self.bins = bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Iterable[ArrayLike], y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from bags, with one label and optionally one weight for each."""
        schedule = Schedule(
            self.stumps, self.learning_rate, self.feature_share, self.search_instances
        )
        if self.bins not in range(2, MOST_BINS + 1):
            raise ValueError(f"bins must be from 2 to {MOST_BINS}, not {self.bins!r}.")
        if (self.n_jobs or 1) < -1:
            raise ValueError(f"n_jobs must be None, -1 or a count, not {self.n_jobs!r}.")
        bags = _checked_bags(X)
        classes, targets = _one_against_all(y)
        weights = np.ones(len(bags)) if sample_weight is None else _checked_weights(sample_weight)
        if not len(bags) == len(targets) == len(weights):
            raise ValueError(f"y and sample_weight need one entry for each of {len(bags)} bags.")

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        offsets = bag_offsets(map(len, bags))
        problems = [Bags(offsets, weights, np.repeat(has, np.diff(offsets))) for has in targets.T]
        binned = Binned.of(bags.__getitem__, offsets, int(self.bins), rng)
        jobs = usable_cores() if self.n_jobs == -1 else self.n_jobs or 1
        self._stumps, _ = boost_classes(binned, problems, schedule, rng, jobs)
        self._multilabel = is_multilabel(y)
        self.classes_, self.n_features_in_ = classes, bags[0].shape[1]
        return self

    def decision_function(self, X: Iterable[ArrayLike]) -> Floats:
        """The log-odds of each class's Noisy-OR: (bags, classes), or (bags,) for two classes."""
        logits = self._instance_logits(X)
        return _squeezed(bag_logits(np.vstack(logits), bag_offsets(map(len, logits))))

    def predict_proba(self, X: Iterable[ArrayLike]) -> Floats:
        """(bags, classes). Rows sum to one, unless ``y`` was an indicator matrix."""
        logits = self.decision_function(X)
        if logits.ndim == 1:
            logits = np.column_stack([-logits, logits])
        chances: Floats = expit(logits) if self._multilabel else softmax(log_expit(logits), axis=1)
        return chances

    def predict(self, X: Iterable[ArrayLike]) -> NDArray[Any]:
        """Each bag's class, or its row of indicators."""
        logits = self.decision_function(X)
        if self._multilabel:
            return (logits > 0).astype(np.int64)
        places = (logits > 0).astype(np.intp) if logits.ndim == 1 else logits.argmax(axis=1)
        return np.take(self.classes_, places)

    def predict_instance_proba(self, X: Iterable[ArrayLike]) -> list[Floats]:
        """For each bag, p(class | instance): (instances, classes), or (instances,) for two."""
        return [_squeezed(expit(logits)) for logits in self._instance_logits(X)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.classifier_tags.multi_label = True
        return tags

    def _instance_logits(self, X: Iterable[ArrayLike]) -> list[Floats]:
        check_is_fitted(self)
        return [self._stumps.logits(bag) for bag in _checked_bags(X, self.n_features_in_)]


def _checked_bags(X: Iterable[Any], features: int | None = None) -> list[NDArray[Any]]:
    bags = []
    for number, given in enumerate(X):
        bag = given.toarray() if issparse(given) else np.asarray(given)
        if bag.ndim != 2 or bag.size == 0:
            raise ValueError(
                f"Bag {number} has the shape {bag.shape}. X must be a sequence of bags, each a "
                "non-empty (instances, features) array."
            )
        features = features or bag.shape[1]
        if bag.shape[1] != features:
            raise ValueError(f"Bag {number} has {bag.shape[1]} features, not {features}.")
        if bag.dtype.kind not in "biu":
            with np.errstate(over="ignore"):
                bag = bag.astype(VALUE, copy=False)
            if not np.isfinite(bag).all():
                raise ValueError(f"Bag {number} holds NaN, infinity or a value beyond float32.")
        bags.append(bag)
    if not bags:
        raise ValueError("X holds no bags.")
    return bags


def _one_against_all(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The classes, and (bags, classifiers) targets."""
    check_classification_targets(y)
    if is_multilabel(y):
        targets = (y.toarray() if issparse(y) else np.asarray(y)) > 0
        return np.arange(targets.shape[1]), targets
    classes, places = np.unique(column_or_1d(y), return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y holds only one class. Add bags of another.")
    targets = places[:, None] == np.arange(len(classes))
    return classes, targets[:, 1:] if len(classes) == 2 else targets


def _checked_weights(given: ArrayLike) -> Floats:
    weights: Floats = column_or_1d(check_array(given, ensure_2d=False, dtype=np.float64, copy=True))
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be non-negative, and not all zero.")
    return weights


def _squeezed(by_class: Floats) -> Floats:
    return by_class[:, 0] if by_class.shape[1] == 1 else by_class
