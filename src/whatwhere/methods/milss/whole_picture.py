"""A second opinion on what a picture shows: ridge regression on all of its words.

A few hundred stumps read a few hundred words of one segment. This reads every word, and most
where an object is likely to be. It is no part of the paper.
"""

from typing import NamedTuple, Self

import numpy as np

from whatwhere.algorithms.figure_ground.objectness import Layout, standardised
from whatwhere.algorithms.figure_ground.outlines import smoothed_scores
from whatwhere.arrays import Arrays, Bools, Floats

FOCUS = 1.25
"""A superpixel's words weigh exp(this × its objectness)."""
PENALTY = 0.1
"""Over the total variance of the histograms."""


class PictureClassifier(NamedTuple):
    """(words, classes) weights and (classes,) intercepts, which give about ±1."""

    weights: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, histograms: Floats, targets: Bools) -> Self:
        """From (pictures, words) and (pictures, classes)."""
        # Workers only predict, and are spared loading scikit-learn.
        from sklearn.linear_model import Ridge

        penalty = PENALTY * max(float(histograms.var(axis=0).sum()), 1e-3)
        ridge = Ridge(penalty).fit(histograms, np.where(targets, 1, -1).astype(np.float32))
        return cls(ridge.coef_.reshape(targets.shape[1], -1).T, np.atleast_1d(ridge.intercept_))

    def scores(self, histograms: Floats) -> Floats:
        """(..., classes) from (..., words)."""
        return histograms @ self.weights + self.intercepts


def histogram(signatures: Arrays) -> Floats:
    """(words,) the square roots of a picture's weighted word frequencies."""
    layout, words = Layout.of(signatures), signatures["words"]
    objectness = standardised(smoothed_scores(layout, layout.objectness[:, None])[:, 0])
    weights = np.repeat(layout.areas * np.exp(FOCUS * objectness), words.shape[1])
    counts = np.bincount(words.ravel(), weights, signatures["counts"].shape[1])
    return np.asarray(np.sqrt(counts / counts.sum(), dtype=np.float32))
