"""The picture classifiers, fitted to all folds and to all but each, and their held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.classify.pictures import (
    MOST_CLASSES_FOR_BAG_FOLDS,
    BaseClassifiers,
    BaseScores,
    PictureFeatures,
)
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.reader import Reader

MOST_EMBEDDINGS = 20_000

MOST_BAGS_A_FOLD = 500
"""A fold's Noisy-OR models only score pictures, for which fewer will do."""


@dataclass(frozen=True)
class FoldClassifiers:
    """Those from all folds, and for each fold those from the others."""

    whole: BaseClassifiers
    without: Sequence[BaseClassifiers]

    @classmethod
    def fit(cls, reader: Reader, sample: list[int], rng: np.random.Generator) -> Self:
        """The sample teaches the Noisy-OR models, and many more pictures the probe."""
        targets, folds = reader.training.targets, reader.training.folds

        def read(index: int) -> PictureFeatures:
            return PictureFeatures.of(*reader.with_anomalies(index), cut=True)

        features = dict(zip(sample, reader.map(read, sample, "Reading segments"), strict=True))
        many, few = targets.balanced_sample(MOST_EMBEDDINGS, rng), np.array(sample)
        embeddings = np.stack(
            [(features.get(i) or reader.description(i)).global_embedding for i in many.tolist()]
        )
        bags = {-1: few}
        for fold in range(folds.max() + 1):
            others = few[folds[few] != fold]
            bags[fold] = others[targets[others].balanced_sample(MOST_BAGS_A_FOLD, rng)]

        def fit(without: int) -> BaseClassifiers:
            if not (kept := folds[many] != without).any():
                return fit(-1)
            fitted = BaseClassifiers.fit_probe(embeddings[kept], targets[many[kept]])
            if without >= 0 and targets.classes > MOST_CLASSES_FOR_BAG_FOLDS:
                return fitted
            threads = reader.training.workers.jobs if without < 0 else 1
            own = bags[without]
            return fitted.with_mil([features[i] for i in own], targets[own], threads)

        whole, *without = reader.map(fit, list(bags), "Fitting folds")
        return cls(whole, without)

    def score(
        self, fold: int, description: Description, anomalies: AnomalyMap | None, *, cut: bool
    ) -> BaseScores:
        """Of a picture of that fold, by the classifiers that never saw it."""
        return self.without[fold].score(PictureFeatures.of(description, anomalies, cut=cut))
