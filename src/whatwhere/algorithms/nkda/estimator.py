"""NKDA as a scikit-learn classifier."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from whatwhere.algorithms.nkda.discriminants import fit_discriminants
from whatwhere.arrays import Floats

_DTYPES = [np.float64, np.float32]


class NKDA(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel Fisher discriminants for all pairs of classes, coupled into one posterior.

    Time grows with rows × classes × landmarks. Rows of float32 are worked in float32, which is
    about twice as fast. As for any Gaussian kernel, features should be on like scales.

    Args:
        n_landmarks: The most landmarks of a class. A class with no more rows is fitted exactly.
        gamma: The kernel is exp(−γ‖x − x′‖² / v), where v is the total variance of the rows.
        alpha: The regulariser: a variance added along every direction of feature space.
        balanced: Take all classes as equally likely, whatever their share of the training rows.
        n_jobs: Threads that fit pairs. The answer does not depend on it.
        random_state: Seeds the k-means that places the landmarks.

    Attributes:
        classes_: (classes,) the labels, sorted.
        priors_: (classes,) the class probabilities that are assumed.
    """

    def __init__(
        self,
        n_landmarks: int = 64,
        *,
        gamma: float = 0.5,
        alpha: float = 1e-3,
        balanced: bool = True,
        n_jobs: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.alpha = alpha
        self.balanced = balanced
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from (rows, features) and (rows,) labels."""
        for name in "n_landmarks", "n_jobs":
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in "gamma", "alpha":
            check_scalar(getattr(self, name), name, Real, min_val=0, include_boundaries="neither")
        rows, labels = validate_data(self, X, y, dtype=_DTYPES)
        check_classification_targets(labels)
        self.classes_, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
        weights = np.ones(len(counts)) if self.balanced else counts
        self.priors_ = weights / weights.sum()
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        # The pairs' matrices are too small for BLAS to gain from threads of its own.
        with threadpool_limits(1):
            self._discriminants = fit_discriminants(
                [rows[indices == label] for label in range(len(counts))],
                np.random.default_rng(seed),
                landmarks=self.n_landmarks,
                gamma=float(self.gamma),
                alpha=float(self.alpha),
                threads=self.n_jobs,
            )
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(rows, classes) probabilities, in the order of ``classes_``."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_DTYPES, reset=False)
        joint = self._discriminants.posteriors(rows) * self.priors_
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """(rows,) the most probable labels."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
