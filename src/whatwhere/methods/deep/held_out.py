"""Each known picture's scores, by the parts of the model that never saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from whatwhere.methods.deep.classify.decision import evidence
from whatwhere.methods.deep.classify.folds import FoldClassifiers
from whatwhere.methods.deep.classify.pictures import PRIOR_WEIGHTS, BaseScores
from whatwhere.methods.deep.detect import DeepInference
from whatwhere.methods.deep.detector.checkpoint import Detectors
from whatwhere.methods.deep.detector.rounds import Taught
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.features.views import Backbone
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import WorkingPicture


def held_out_scores(
    reader: Reader,
    classifiers: FoldClassifiers,
    taught: Taught | None,
    settings: DeepSettings,
    backbone: Backbone,
) -> dict[int, BaseScores]:
    """The rounds have detected the lesson's objects already. The workers answer the others."""
    folds, normal_models = reader.training.folds, reader.normal_models
    seen, models = taught.held_out if taught else {}, list[DeepParameters]()
    for fold, own in enumerate(classifiers.without):
        normal = normal_models.for_fold(fold) if normal_models else None
        namer = taught.namers.get(fold, taught.namer) if taught else None
        models.append(DeepParameters(own, PRIOR_WEIGHTS, normal, namer=namer))

    def score(index: int) -> BaseScores:
        scores = classifiers.score(folds[index], *reader.with_anomalies(index), cut=False)
        return scores.with_objects(evidence(seen[index]))

    scores = dict(zip(seen, reader.map(score, list(seen), "Scoring pictures"), strict=True))
    rest = {i: (i, int(folds[i])) for i in np.flatnonzero(folds >= 0).tolist() if i not in seen}
    step = _Scoring(models, taught.detectors if taught else None, settings, backbone)
    scores |= reader.on_workers(step, rest, "Scoring others")
    bias = normal_models.bias if normal_models else 0
    return {
        index: own._replace(anomaly_score=own.anomaly_score and own.anomaly_score - bias)
        for index, own in scores.items()
    }


@dataclass(frozen=True)
class _Scoring:
    """The step that answers a picture, given its index and fold, with that fold's model."""

    models: Sequence[DeepParameters]
    detectors: Detectors | None
    settings: DeepSettings
    backbone: Backbone

    def __call__(
        self, picture: WorkingPicture, description: Description, given: tuple[int, int]
    ) -> BaseScores:
        (index, fold), detectors = given, self.detectors
        model = self.models[fold]
        if detectors:
            other = detectors.halves[1 - detectors.sides[index]]
            model = replace(model, detector=other, decision=detectors.of_halves)
        inference = DeepInference(picture, description, model, self.settings, self.backbone)
        return inference.base_scores()
