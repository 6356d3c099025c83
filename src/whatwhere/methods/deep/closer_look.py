"""Whether a data set's objects are so small that its pictures should be seen in more tokens."""

from collections.abc import Iterator, Sequence
from statistics import median

import cv2
import numpy as np

from whatwhere.arrays import Bools
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.method import TrainingSet
from whatwhere.results import Object

CLOSER = 3
"""A closer look takes so many times the tokens, and about five times as long."""

SMALL = 12.0
"""Objects of fewer tokens gain most from it, as ``python -m benchmarks.deep closer`` shows."""

MANY = 0.1
"""It is taken if so many of all labels have only small objects, or half of one class's."""

FEWEST_PICTURES = 3


def small_classes(training: TrainingSet, parameters: DeepParameters) -> Bools:
    """(classes,) those that ask for a closer look."""
    pictures = [np.flatnonzero(shows).tolist() for shows in training.targets.matrix.T]
    return are_small(
        [
            [_largest(training, i, label, parameters) for i in own]
            for label, own in enumerate(pictures)
        ],
        [list(_of_examples(training, label)) for label in range(len(pictures))],
    )


def are_small(found: Sequence[Sequence[float]], drawn: Sequence[Sequence[float]]) -> Bools:
    """From the tokens of each class's largest object in each picture: on its map, and in examples.

    Examples tell the usual size better. But a review begins with the worst pictures, so they do not
    tell how many objects are small.
    """
    usual = [
        median(given or own) if given or len(own) >= FEWEST_PICTURES else SMALL
        for own, given in zip(found, drawn, strict=True)
    ]
    counts = np.array([sum(size < SMALL for size in own) for own in found])
    many = counts.sum() >= max(MANY * sum(map(len, found)), FEWEST_PICTURES)
    return np.asarray(np.less(usual, SMALL) | (many & (counts > 0)))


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
