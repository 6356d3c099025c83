"""Anomaly maps: how unlike the negative pictures each token is, as in PaDiM and PatchCore."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Floats, Ints, unit
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.mahalanobis import Mahalanobis, Moments
from whatwhere.methods.method import TrainingSet

TOP_PATCHES = 16
MOST_NEGATIVES = 300
CORESET = 600
MOST_OF_CORESET_A_PICTURE = 60


class AnomalyMap(NamedTuple):
    """A picture under the normal model.

    Attributes:
        distances: (tokens,) squared; about 1 where normal.
        patches: (patches,) the most anomalous tokens, in that order.
        signatures: (patches, width) the directions in which they depart from the normal.
    """

    distances: Floats
    patches: Ints
    signatures: Floats

    @classmethod
    def of(cls, description: Description, normal: Mahalanobis) -> Self:
        white = normal.whiten(description.tokens)
        distances = normal.squares(white)
        patches = np.argsort(-distances, kind="stable")[:TOP_PATCHES]
        return cls(distances, patches, unit(white[patches]))

    @property
    def score(self) -> float:
        """The log of the peak and of the patches' mean: a speck counts, and so does a stain."""
        top = self.distances[self.patches] + 1e-3
        return float(np.log(top[0] * top.mean()))

    @property
    def excess(self) -> Floats:
        """(tokens,) from 0 at the picture's median distance to 1 at its peak."""
        above = np.maximum(self.distances - np.median(self.distances), 0)
        return np.asarray(above / max(above.max(), 1e-12))


@dataclass(frozen=True)
class NormalModels:
    """What the negative pictures look like: all of them, and all but each fold's.

    A picture's tokens share much, so the covariance alone would know one that it was fitted to.
    """

    whole: Mahalanobis
    without: Mapping[int, Mahalanobis]

    @classmethod
    def learn(cls, training: TrainingSet, rng: np.random.Generator) -> Self | None:
        """None if there are no negatives."""
        negatives = rng.permutation(np.flatnonzero(training.targets.negative))[:MOST_NEGATIVES]
        if not len(negatives):
            return None

        def tokens(pictures: Ints) -> Iterator[Floats]:
            return (Description(training.signatures[int(index)]).tokens for index in pictures)

        folds = training.folds[negatives]
        by_fold = {int(fold): negatives[folds == fold] for fold in np.unique(folds)}
        moments = {fold: Moments.of(tokens(pictures)) for fold, pictures in by_fold.items()}
        gaussian = Mahalanobis.of(Moments.total(moments.values()))
        each = min(CORESET // len(negatives), MOST_OF_CORESET_A_PICTURE)
        # Each fold is covered on its own, so that leaving one out leaves no holes.
        coresets = {f: [*gaussian.select_coreset(tokens(by_fold[f]), each)] for f in by_fold}

        def fit(without: int | None) -> Mahalanobis:
            kept = sorted(by_fold.keys() - {without} or by_fold.keys())
            coreset = (token for fold in kept for token in coresets[fold])
            return Mahalanobis.of(Moments.total(moments[fold] for fold in kept), coreset)

        return cls(fit(None), {fold: fit(fold) for fold in by_fold})

    def for_fold(self, fold: int) -> Mahalanobis:
        """The one that never saw the fold's pictures."""
        return self.without.get(fold, self.whole)
