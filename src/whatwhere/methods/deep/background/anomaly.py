"""Anomaly maps: how unlike the negative pictures each token is, as in PaDiM and PatchCore."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Floats, Ints, unit
from whatwhere.methods.deep.background.mahalanobis import ROWS_AT_ONCE, Mahalanobis, Moments
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.method import TrainingSet

TOP_PATCHES = 16
MOST_NEGATIVES = 300
CORESET = 600
MOST_OF_CORESET_A_PICTURE = 60

BANK = 1200
"""The memory bank holds the coreset, and so many more normal tokens, drawn by chance."""

GAUSSIAN_WEIGHT = 0.5
"""In a picture's anomaly score, beside the bank's."""


@dataclass(frozen=True)
class NormalModel:
    """Two views of what is normal: a ``Mahalanobis`` model, and a (tokens, width) memory bank.

    Attributes:
        limits: (4,) of the ``frame_checks``.
    """

    mean: Floats
    whitening: Floats
    coreset: Floats
    bank: Floats | None = None
    limits: Floats | None = None

    @property
    def gaussian(self) -> Mahalanobis:
        return Mahalanobis(self.mean, self.whitening, self.coreset)


class AnomalyMap(NamedTuple):
    """A picture under the normal model.

    Attributes:
        distances: (tokens,) squared; about 1 where normal.
        patches: (patches,) the most anomalous tokens, in that order.
        signatures: (patches, width) the directions in which they depart from the normal.
        residuals: (patches, width) of the tokens farthest from the bank, each less its nearest.
    """

    distances: Floats
    patches: Ints
    signatures: Floats
    residuals: Floats | None = None

    @classmethod
    def of(cls, description: Description, normal: NormalModel) -> Self:
        tokens, residuals = description.tokens, None
        white = normal.gaussian.whiten(tokens)
        distances = normal.gaussian.squares(white)
        patches = np.argsort(-distances, kind="stable")[:TOP_PATCHES]
        if normal.bank is not None:
            blocks = np.array_split(tokens, len(tokens) // ROWS_AT_ONCE + 1)
            nearest = np.concatenate([(block @ normal.bank.T).argmax(axis=1) for block in blocks])
            residuals = tokens - normal.bank[nearest]
            lengths = np.einsum("ij,ij->i", residuals, residuals)
            residuals = residuals[np.argsort(-lengths, kind="stable")[:TOP_PATCHES]]
        return cls(distances, patches, unit(white[patches]), residuals)

    @property
    def score(self) -> float:
        """How anomalous the picture is, by both views."""
        if self.residuals is None:
            return self.gaussian_score
        return GAUSSIAN_WEIGHT * self.gaussian_score + self.bank_score

    @property
    def bank_score(self) -> float:
        """The log of the farthest tokens' mean cosine distance, on the other score's scale."""
        if self.residuals is None:
            return 0.0
        return float(4 * np.log(np.square(self.residuals).sum(axis=1).mean() / 2 + 1e-4))

    @property
    def gaussian_score(self) -> float:
        """The log of the peak and of the patches' mean: a speck counts, and so does a stain."""
        top = self.distances[self.patches] + 1e-3
        return float(np.log(top[0] * top.mean()))

    @property
    def extent(self) -> float:
        """The share of the tokens that have half of the peak's excess."""
        return float(np.mean(self.excess > 0.5))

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

    whole: NormalModel
    without: Mapping[int, NormalModel]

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
        drawn = min(BANK // len(negatives), MOST_OF_CORESET_A_PICTURE * 2)
        banks = {
            fold: np.vstack([*coresets[fold], *(rng.permutation(t)[:drawn] for t in tokens(own))])
            for fold, own in by_fold.items()
        }

        def fit(without: int | None) -> NormalModel:
            kept = sorted(by_fold.keys() - {without} or by_fold.keys())
            coreset = (token for fold in kept for token in coresets[fold])
            fitted = Mahalanobis.of(Moments.total(moments[fold] for fold in kept), coreset)
            return NormalModel(*fitted, np.vstack([banks[fold] for fold in kept]))

        return cls(fit(None), {fold: fit(fold) for fold in by_fold})

    def for_fold(self, fold: int) -> NormalModel:
        """The one that never saw the fold's pictures."""
        return self.without.get(fold, self.whole)
