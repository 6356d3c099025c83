"""A fitted MILBoost: weighted stumps for each class (eq. 1)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.algorithms.milboost.binning import VALUE
from whatwhere.arrays import Floats, Ints


class Stumps(NamedTuple):
    """H(s) = bias + Σ step · (+1 if s[feature] > threshold else −1).

    ``biases`` is (classes,) and the others are (classes, stumps).
    """

    biases: Floats
    features: Ints
    thresholds: Floats
    steps: Floats

    def of_classes(self, labels: Ints) -> "Stumps":
        """The stumps of some classes only."""
        return Stumps(
            self.biases[labels], self.features[labels], self.thresholds[labels], self.steps[labels]
        )

    def logits(self, instances: NDArray[Any]) -> Floats:
        """H, (instances, classes), from (instances, features)."""
        above = instances[:, self.features].astype(VALUE) > self.thresholds
        logits: Floats = self.biases + np.where(above, self.steps, -self.steps).sum(axis=2)
        return logits
