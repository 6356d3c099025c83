"""Whether a data set's objects are so small that its pictures should be seen in more tokens."""

from collections.abc import Iterator

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.method import TrainingSet
from whatwhere.results import Object

CLOSER = 3
"""A closer look takes so many times the tokens, and about five times as long."""

SMALL = 12.0
"""It is taken if a class's usual object has fewer tokens than this, and the pictures allow it."""

FEWEST_PICTURES = 3


def usual_tokens(training: TrainingSet, parameters: DeepParameters) -> Floats:
    """(classes,) the tokens of the median picture's largest object, among its examples if any."""
    sizes = np.full(training.targets.classes, np.inf)
    for label, shows in enumerate(training.targets.matrix.T):
        own = list(_of_examples(training, label))
        if not own and shows.sum() >= FEWEST_PICTURES:
            pictures = np.flatnonzero(shows).tolist()
            own = [_largest(training, index, label, parameters) for index in pictures]
        if own:
            sizes[label] = np.median(own)
    return sizes


def _of_examples(training: TrainingSet, label: int) -> Iterator[float]:
    for index, objects in training.examples.items():
        shares = [_box_share(one) for one in objects if one.label == training.classes[label]]
        if shares:
            yield training.signatures[index]["attention"].size * max(shares)


def _box_share(one: Object) -> float:
    x0, y0, x1, y1 = one.box
    return (x1 - x0) * (y1 - y0) / (one.mask.width * one.mask.height)


def _largest(training: TrainingSet, index: int, label: int, parameters: DeepParameters) -> float:
    """A small defect's class map is blurred, so as far as it is one, its anomaly is measured."""
    description, normal = Description(training.signatures[index]), parameters.normal_model
    anomalies, labels = (
        normal and AnomalyMap.of(description, normal),
        training.targets.labels(index),
    )
    maps = ClassMaps.of(description, anomalies, parameters, labels)
    inside, defect = maps.raised[labels.index(label)] > 0.5, parameters.treatments.defect[label]
    core = inside & (anomalies.excess.reshape(inside.shape) > 0.5) if anomalies else inside
    return float(_largest_piece(inside) ** (1 - defect) * _largest_piece(core) ** defect)


def _largest_piece(inside: Bools) -> int:
    _, pieces = cv2.connectedComponents(inside.view(np.uint8))
    return int(np.bincount(pieces.ravel())[1:].max(initial=1))
