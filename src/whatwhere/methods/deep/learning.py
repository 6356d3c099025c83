"""Learning: what is in the pictures, checked on held-out folds, and then where it is."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from whatwhere.arrays import Bools, Floats
from whatwhere.data.targets import Targets
from whatwhere.methods.deep import classifier
from whatwhere.methods.deep.anomaly import NormalModels
from whatwhere.methods.deep.classifier import BaseClassifiers, PictureFeatures
from whatwhere.methods.deep.fold_models import FoldModels
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.reader import Reader
from whatwhere.methods.deep.self_training import fit_salience, fit_token_classifier
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.stacking import fit_weights
from whatwhere.methods.method import Fit, TrainingSet

MOST_EMBEDDINGS = 20_000
MOST_BAGS = 1500
"""So many pictures teach the models of segments, patches and tokens."""

MOST_BAGS_A_FOLD = 500
"""A fold's Noisy-OR models only score pictures, for which fewer will do."""

MOST_CLASSES_FOR_BAG_FOLDS = 40
"""With more classes, folds of the Noisy-OR models would cost more than the backbone."""

DEFECT_MARGIN = 0.05
"""A class may be a defect if anomalies tell it nearly as well as its segments, in AUROC."""

DEFECT_AUROC = 0.7
DEFECT_EXTENT = 0.08
"""And if, in the median picture, no more than this share of tokens has half the peak anomaly."""


def learn(
    training: TrainingSet, settings: DeepSettings, rng: np.random.Generator
) -> Fit[DeepParameters]:
    """Memory is bounded by the samples; past them, workers give each picture its held-out score."""
    normal_models = NormalModels.learn(training, rng) if settings.novelty else None
    reader = Reader(training, normal_models)
    drawn = training.targets.balanced_sample(MOST_BAGS, rng).tolist()
    sample = sorted({*drawn, *training.corrections})
    read = reader.map(reader.features, sample, "Reading segments")
    features = dict(zip(sample, read, strict=True))
    classifiers, *by_fold = _fit_classifiers(reader, features, rng)

    extents = np.array([picture.anomaly_extent for picture in features.values()])
    base = {i: by_fold[training.folds[i]].score(features.pop(i)) for i in sample}
    logits, targets = (
        np.stack([scores.logits for scores in base.values()]),
        training.targets[sample],
    )
    present = logits.any(axis=(0, 1))
    weights = classifier.PRIOR_WEIGHTS * present
    if present.sum() > 1:
        weights = fit_weights(logits, targets, weights)
    out_of_fold = {index: scores.stacked(weights) for index, scores in base.items()}
    if rest := [i for i in np.flatnonzero(training.targets.known).tolist() if i not in base]:
        scored = FoldModels(by_fold, normal_models).score_on_workers(training, rest)
        tracked = training.progress.track(scored, "Scoring held-out pictures", len(rest))
        out_of_fold |= {i: scores.stacked(weights) for i, scores in zip(rest, tracked, strict=True)}

    normal_model = normal_models.whole if normal_models else None
    parameters = DeepParameters(
        classifiers, weights, _defects(logits, extents, targets), normal_model
    )
    if settings.salience:
        parameters = replace(parameters, salience=fit_salience(reader, sample, rng))
    if settings.self_training:
        fitted = fit_token_classifier(reader, sample, parameters, rng)
        parameters = replace(parameters, token_classifier=fitted)
    return Fit(parameters, out_of_fold)


def _fit_classifiers(
    reader: Reader, features: Mapping[int, PictureFeatures], rng: np.random.Generator
) -> list[BaseClassifiers]:
    """The classifiers from all folds, and then for each fold those from the others."""
    targets, folds = reader.training.targets, reader.training.folds
    many, few = targets.balanced_sample(MOST_EMBEDDINGS, rng), np.array(list(features))
    embeddings = np.stack(
        [(features.get(i) or reader.description(i)).global_embedding for i in many.tolist()]
    )
    bags = {-1: few}
    for fold in range(folds.max() + 1):
        others = few[folds[few] != fold]
        bags[fold] = others[targets[others].balanced_sample(MOST_BAGS_A_FOLD, rng)]

    def fit(without: int) -> BaseClassifiers:
        kept = folds[many] != without
        fitted = BaseClassifiers.fit_probe(embeddings[kept], targets[many[kept]])
        if without >= 0 and targets.classes > MOST_CLASSES_FOR_BAG_FOLDS:
            return fitted
        return fitted.with_mil([features[i] for i in bags[without]], targets[bags[without]])

    return list(reader.map(fit, list(bags), "Fitting folds"))


def _defects(logits: Floats, extents: Floats, targets: Targets) -> Bools:
    """(classes,) whether a class is a small departure from the negatives, not a thing itself."""
    defects = np.zeros(targets.classes, bool)
    for label, shows in enumerate(
        targets.matrix.T if logits[..., classifier.ANOMALY].any() else ()
    ):
        compared = shows | targets.negative
        aurocs = [roc_auc_score(shows[compared], own) for own in logits[compared, label].T]
        by_anomaly = max(aurocs[classifier.PATCHES], aurocs[classifier.ANOMALY])
        anomalous = by_anomaly >= max(aurocs[classifier.SEGMENTS] - DEFECT_MARGIN, DEFECT_AUROC)
        defects[label] = anomalous and np.median(extents[shows]) <= DEFECT_EXTENT
    return defects
