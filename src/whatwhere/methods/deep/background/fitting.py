"""Learning what is normal from the negative pictures, with each fold left out in turn."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Floats, Ints, unit
from whatwhere.methods.deep.background.anomaly import AnomalyMap, NormalModel, nearest_in
from whatwhere.methods.deep.background.mahalanobis import Mahalanobis, Moments
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.method import TrainingSet

MOST_NEGATIVES = 300
CORESET = 600
MOST_OF_CORESET_A_PICTURE = 60

BANK = 1200
"""The memory bank starts from the coreset, and so many more normal tokens, drawn by chance."""

BANK_ROUNDS = 2
"""Of k-means. A mean of like tokens lies nearer to new ones than any of those does."""

RESCORED = 30
"""So many negatives show how much their scores fall as a normal model gets more pictures."""


@dataclass(frozen=True)
class NormalModels:
    """What the negative pictures look like: all of them, and all but each fold's.

    A picture's tokens share much, so the covariance alone would know one that it was fitted to.

    Attributes:
        bias: By so much a fold's model scores a new picture higher than the whole one does.
    """

    whole: NormalModel
    without: Mapping[int, NormalModel]
    bias: float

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
        drawn = min(BANK // len(negatives), MOST_OF_CORESET_A_PICTURE * 2)
        coresets, banks = dict[int, list[Floats]](), dict[int, Floats]()
        # Each fold is covered on its own, so that leaving one out leaves no holes.
        for fold, own in by_fold.items():
            coresets[fold] = [*gaussian.select_coreset(tokens(own), each)]
            bank = np.vstack([*coresets[fold], *(rng.permutation(t)[:drawn] for t in tokens(own))])
            for _ in range(BANK_ROUNDS):
                bank = _recentred(bank, tokens(own))
            banks[fold] = bank

        def fit(*without: int) -> NormalModel:
            kept = sorted(by_fold.keys() - without or by_fold.keys())
            coreset = (token for fold in kept for token in coresets[fold])
            fitted = Mahalanobis.of(Moments.total(moments[fold] for fold in kept), coreset)
            return NormalModel(*fitted, np.vstack([banks[fold] for fold in kept]))

        without, falls = {fold: fit(fold) for fold in by_fold}, list[float]()
        # Scores fall with the log of the pictures, and leaving out a second fold shows how fast.
        for fold, other in zip(by_fold, np.roll([*by_fold], 1).tolist(), strict=True):
            most = len(negatives) - len(by_fold[fold])
            if (fewer := most - len(by_fold[other])) > 0:
                worse = fit(fold, other)
                reach = np.log(len(negatives) / most) / np.log(most / fewer)
                for index in negatives[:RESCORED][folds[:RESCORED] == fold].tolist():
                    one = Description(training.signatures[index])
                    high, low = (AnomalyMap.of(one, m).score for m in (worse, without[fold]))
                    falls.append(reach * (high - low))
        return cls(fit(), without, max(float(np.median(falls or 0)), 0))

    def for_fold(self, fold: int) -> NormalModel:
        """The one that never saw the fold's pictures."""
        return self.without.get(fold, self.whole)


def _recentred(bank: Floats, batches: Iterable[Floats]) -> Floats:
    """One round of spherical k-means. A row that no token is nearest to stays."""
    sums = bank.copy()
    for tokens in batches:
        np.add.at(sums, nearest_in(bank, tokens), tokens)
    return unit(sums)
