"""Learning: what is in the pictures, checked on held-out folds, and then where it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep import classifier, selection
from whatwhere.methods.deep.activations import salience, segment_maps
from whatwhere.methods.deep.anomaly import NormalModels
from whatwhere.methods.deep.cascade import Cascade
from whatwhere.methods.deep.classifier import BaseClassifiers, PictureFeatures
from whatwhere.methods.deep.dense_head import fit_dense_head
from whatwhere.methods.deep.fold_models import FoldModels
from whatwhere.methods.deep.localisation import Localisation
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.reader import Reader
from whatwhere.methods.deep.self_training import fit_salience
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.stacking import fit_weights
from whatwhere.methods.deep.treatments import (
    TextureSigns,
    Treatments,
    defect_shares,
    texture_share,
    texture_signs,
)
from whatwhere.methods.method import Fit, TrainingSet

MOST_EMBEDDINGS = 20_000
MOST_BAGS = 1500
"""So many pictures teach the models of segments, patches and tokens."""

MOST_BAGS_A_FOLD = 500
"""A fold's Noisy-OR models only score pictures, for which fewer will do."""

MOST_DISTILLED = 600
"""So many pictures teach the ONNX file's scores."""

TEXTURE_PICTURES = 40
"""So many pictures of a class tell whether it is a texture."""


def learn(
    training: TrainingSet, settings: DeepSettings, rng: np.random.Generator
) -> Fit[DeepParameters]:
    """Memory is bounded by the samples; past them, workers give each picture its held-out score.

    Steps have generators of their own. So a changed label changes the model little, and most of
    what it asks the segmenter is cached.
    """
    targets, (for_normal, for_classifiers, for_where) = training.targets, rng.spawn(3)
    normal_models = NormalModels.learn(training, for_normal) if settings.novelty else None
    reader = Reader(training, normal_models)
    sample = sorted({*targets.balanced_sample(MOST_BAGS, rng).tolist(), *training.examples})
    read = reader.map(reader.features, sample, "Reading segments")
    features = dict(zip(sample, read, strict=True))
    classifiers, *by_fold = _fit_classifiers(reader, features, for_classifiers)

    extents = np.array([one.anomalies.extent if one.anomalies else 1 for one in features.values()])
    base = {i: by_fold[training.folds[i]].score(features.pop(i)) for i in sample}
    logits = np.stack([scores.logits for scores in base.values()])
    present = logits.any(axis=(0, 1))
    weights = classifier.PRIOR_WEIGHTS * present
    if present.sum() > 1 and not targets.everywhere.all():
        weights = fit_weights(logits, targets[sample], weights)
    out_of_fold = {index: scores.stacked(weights) for index, scores in base.items()}
    if rest := [i for i in np.flatnonzero(targets.known).tolist() if i not in base]:
        scored = FoldModels(by_fold, normal_models).score_on_workers(training, rest)
        tracked = training.progress.track(scored, "Scoring held-out pictures", len(rest))
        out_of_fold |= {i: scores.stacked(weights) for i, scores in zip(rest, tracked, strict=True)}

    defect = defect_shares(logits, extents, targets[sample])
    parameters = DeepParameters(
        classifiers=classifiers,
        stacking_weights=weights,
        treatments=Treatments(defect, 0 * defect),
        tempering=0 * defect,
        normal_model=normal_models.whole if normal_models else None,
        selectors=np.array([selection.FIRST_ROUND, selection.COLOUR_ONLY]),
        cascade=Cascade.fit(logits, weights, targets[sample]),
    )
    if not targets.classes:
        return Fit(parameters, out_of_fold)
    if settings.salience:
        parameters = replace(parameters, salience=fit_salience(reader, sample, rng))
    treatments = Treatments(defect, _texture_shares(reader, sample, parameters, rng))
    parameters = replace(parameters, treatments=treatments.overruled(training.classes, settings))
    if not settings.self_training:
        return Fit(parameters, out_of_fold)
    if training.examples and len(training.examples) == (~targets.negative[sample]).sum():
        # So few pictures teach a picture-level classifier nothing, but their tokens are many.
        parameters = replace(parameters, stacking_weights=weights[:0], cascade=None)
        out_of_fold = {}
    where = Localisation(reader, sample, parameters, settings, for_where)
    parameters = where.learn()
    if where.objects:
        some = sample[:: len(sample) // MOST_DISTILLED + 1]
        head = fit_dense_head(reader, parameters, {i: base[i].logits for i in some}, where.objects)
        parameters = replace(parameters, dense_head=head)
    return Fit(parameters, out_of_fold, where.checked, where.checked_examples)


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
        if not (kept := folds[many] != without).any():
            return fit(-1)
        fitted = BaseClassifiers.fit_probe(embeddings[kept], targets[many[kept]])
        if without >= 0 and targets.classes > classifier.MOST_CLASSES_FOR_BAG_FOLDS:
            return fitted
        threads = reader.training.workers.jobs if without < 0 else 1
        own = bags[without]
        return fitted.with_mil([features[i] for i in own], targets[own], threads)

    return list(reader.map(fit, list(bags), "Fitting folds"))


def _texture_shares(
    reader: Reader, sample: Sequence[int], parameters: DeepParameters, rng: np.random.Generator
) -> Floats:
    """(classes,). A class that every picture shows has no activation to judge by, and is none."""
    targets, order = reader.training.targets, rng.permutation(sample)
    shown = targets.matrix[order] & ~targets.everywhere
    shown &= shown.cumsum(axis=0) <= TEXTURE_PICTURES

    def signs(place: int) -> dict[int, TextureSigns]:
        description, labels = (
            reader.description(order[place]),
            np.flatnonzero(shown[place]).tolist(),
        )
        maps = zip(labels, segment_maps(description, parameters, labels), strict=True)
        salient = salience(description, parameters)
        return {label: texture_signs(description, one, salient) for label, one in maps}

    places = np.flatnonzero(shown.any(axis=1)).tolist()
    found = list(reader.map(signs, places, "Looking for textures"))
    by_class = ([one[label] for one in found if label in one] for label in range(targets.classes))
    return np.array([texture_share(own) if own else 0 for own in by_class], np.float32)
