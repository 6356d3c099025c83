"""A picture that the cheap classifiers already find empty is never cut into segments."""

from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.data.targets import Targets
from whatwhere.methods.deep.classifier import SEGMENTS, BaseScores

OF_LABELLED, OF_NEGATIVES = 0.01, 0.9
"""The limit is under these quantiles of the held-out pictures."""


class Cascade(NamedTuple):
    """Fitted on held-out pictures.

    Attributes:
        segments: (classes,) the usual logits of a negative picture's segments, which stand in.
        limit: (1,) the best stacked logit, with those, under which a picture is empty.
    """

    segments: Floats
    limit: Floats

    @classmethod
    def fit(cls, logits: Floats, weights: Floats, targets: Targets) -> Self | None:
        """From (pictures, classes, base classifiers) logits. None where there are no negatives."""
        if not (negative := targets.negative).any():
            return None
        segments = np.median(logits[negative, :, SEGMENTS], axis=0)
        if not targets.classes:
            return cls(segments, np.zeros(1, np.float32))
        best = (_with(logits, segments) @ weights).max(axis=1)
        limit = min(
            np.quantile(best[~negative], OF_LABELLED, method="lower"),
            np.quantile(best[negative], OF_NEGATIVES),
        )
        return cls(segments, np.array([limit], np.float32))

    def if_empty(self, uncut: BaseScores, weights: Floats) -> BaseScores | None:
        """The scores in full, from those without segments, unless the picture may show a class."""
        logits = _with(uncut.logits, self.segments)
        return uncut._replace(logits=logits) if (logits @ weights < self.limit).all() else None


def _with(logits: Floats, segments: Floats) -> Floats:
    filled = logits.copy()
    filled[..., SEGMENTS] = segments
    return filled
