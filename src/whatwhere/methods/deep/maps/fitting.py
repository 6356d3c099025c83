"""Learning the maps: how each class is treated, its seeds, and a token classifier from those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.classify.folds import FoldClassifiers
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.maps.colocalisation import REFERENCES, Commonness
from whatwhere.methods.deep.maps.pseudo_labels import Seeds
from whatwhere.methods.deep.maps.self_training import (
    draw_tokens,
    fit_salience,
    fit_token_classifier,
)
from whatwhere.methods.deep.maps.treatments import (
    TextureSigns,
    Treatments,
    defect_shares,
    texture_share,
    texture_signs,
)
from whatwhere.methods.deep.settings import DeepSettings

TEMPERING = 0.5
"""The power of a thing's activation map. That of a defect says nothing of its extent."""

TEXTURE_PICTURES = 40
"""So many pictures of a class tell whether it is a texture."""


def fit_maps(
    reader: Reader,
    classifiers: FoldClassifiers,
    sample: list[int],
    settings: DeepSettings,
    rng: np.random.Generator,
) -> MapModel:
    """From the labels of a sample."""
    training, everywhere = reader.training, reader.training.targets.everywhere
    defect, whole = _defect_shares(reader, classifiers, sample), classifiers.whole
    salience = fit_salience(reader, sample, rng) if settings.salience else None
    assert whole.segment_mil is not None
    none = np.zeros_like(defect)
    model = MapModel(whole.segment_mil, defect, none, none, whole.patch_mil, salience)
    treatments = Treatments(defect, _texture_shares(reader, sample, model, rng))
    defect, texture = treatments.overruled(training.classes, settings)
    tempering = TEMPERING * (1 - defect) * ~everywhere
    model = replace(model, defect=defect, texture=texture, tempering=tempering)
    if not settings.self_training:
        return model
    commonness = None
    if everywhere.any():
        some = map(reader.description, rng.permutation(sample)[:REFERENCES])
        commonness = Commonness.of([(one, model.salient(one)) for one in some])
    drawn = draw_tokens(reader, sample, Seeds(model, everywhere, commonness), rng)
    classifier = fit_token_classifier(drawn, defect, training.workers.jobs)
    return replace(model, token_classifier=classifier)


def _defect_shares(reader: Reader, classifiers: FoldClassifiers, sample: list[int]) -> Floats:
    """(classes,). With no negatives, nothing is a defect."""
    training = reader.training
    if not reader.normal_models:
        return np.zeros(training.targets.classes, np.float32)

    def measure(index: int) -> tuple[Floats, float]:
        description, anomalies = reader.with_anomalies(index)
        scores = classifiers.score(int(training.folds[index]), description, anomalies, cut=True)
        return scores.logits, anomalies.extent if anomalies else 1

    logits, extents = zip(*reader.map(measure, sample, "Looking for defects"), strict=True)
    return defect_shares(np.array(logits), np.array(extents), training.targets[sample])


def _texture_shares(
    reader: Reader, sample: Sequence[int], model: MapModel, rng: np.random.Generator
) -> Floats:
    """(classes,). A class that every picture shows has no activation to judge by, and is none."""
    targets, order = reader.training.targets, rng.permutation(sample)
    shown = targets.matrix[order] & ~targets.everywhere
    shown &= shown.cumsum(axis=0) <= TEXTURE_PICTURES

    def signs(place: int) -> dict[int, TextureSigns]:
        description = reader.description(order[place])
        labels, salient = np.flatnonzero(shown[place]).tolist(), model.salient(description)
        maps = zip(labels, model.segment_maps(description, labels), strict=True)
        return {label: texture_signs(description, one, salient) for label, one in maps}

    places = np.flatnonzero(shown.any(axis=1)).tolist()
    found = list(reader.map(signs, places, "Looking for textures"))
    by_class = ([one[label] for one in found if label in one] for label in range(targets.classes))
    return np.array([texture_share(own) if own else 0 for own in by_class], np.float32)
