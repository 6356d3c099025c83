"""The head of the ONNX file, which has tokens alone: no cuts, anomalies or segmenter.

Each token says its class and votes for a box. Tokens whose votes agree are one object, whose box
lies between their votes and their own extent. ``dense_graph`` holds the same steps as a graph.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.class_maps import raised
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import balanced
from whatwhere.methods.deep.parameters import DeepParameters, DenseHead
from whatwhere.methods.deep.pseudo_labels import TokenObject, token_probabilities
from whatwhere.methods.deep.reader import Reader
from whatwhere.methods.deep.shape_model import centres, voted_boxes

VOTERS, LEAST_VOTER, LEAST_MEMBER = 400, 0.2, 0.4
"""The likeliest tokens vote, from the first probability. From the second they give an extent."""

SAME_VOTE, SAME_OBJECT = 0.5, 0.3
"""The IoU from which two votes are averaged, and that from which a token belongs to a box."""

REACH, EXTENT_WEIGHT, SUPPORT_POWER = 0.3, 0.7, 0.3
"""How far an object reaches past a token's centre, in tokens, and two weights in box and score."""

OVERLAP, LEAST_SCORE = 0.4, 0.05
SUREST = 1e-4

CHECKED_PICTURES, COUNTED_SCORE = 100, 0.3
"""The head is compared with the model on so many pictures, by its boxes from this score."""


class Boxes(NamedTuple):
    """(n, 4) boxes, best first, with their (n,) scores and classes."""

    boxes: Floats
    scores: Floats
    labels: Ints


def peak_logits(description: Description, classifier: Floats) -> Floats:
    """(classes,) the log-odds of each one's best token."""
    everything = list(range(classifier.shape[1] - 1))
    peaks = token_probabilities(description, classifier, everything).max(axis=1)
    return np.asarray(logit(peaks.clip(SUREST, 1 - SUREST)))


def dense_boxes(description: Description, parameters: DeepParameters, labels: list[int]) -> Boxes:
    """The objects of one or more classes, given that the picture shows those and no others.

    The boxes are in shares of the picture.
    """
    assert parameters.token_classifier is not None and parameters.shape_model is not None
    maps = token_probabilities(description, parameters.token_classifier, labels)
    maps = raised(np.vstack([maps, 1 - maps.sum(axis=0)]))[:-1]
    voters = np.argsort(-maps.max(axis=0), kind="stable")[:VOTERS]
    voters = voters[maps.max(axis=0)[voters] > LEAST_VOTER]
    p, rows = maps.max(axis=0)[voters], maps.argmax(axis=0)[voters]
    by_class = np.stack([voted_boxes(description, parameters.shape_model[c]) for c in labels])
    votes, same = by_class[rows, voters].clip(0, 1), rows[:, None] == rows
    sides = np.array(description.grid[::-1])
    places = centres(description.grid)[voters] / sides

    weights = (box_ious(votes, votes) > SAME_VOTE) * same * p
    mean = weights @ votes / weights.sum(axis=1, keepdims=True)
    members = (box_ious(mean, votes) > SAME_OBJECT) & same & (p > LEAST_MEMBER)
    members |= np.eye(len(p), dtype=bool)
    near = np.where(members[..., None], places - REACH / sides, 1).min(axis=1, initial=1)
    far = np.where(members[..., None], places + REACH / sides, 0).max(axis=1, initial=0)
    boxes = mean + EXTENT_WEIGHT * (np.hstack([near, far]) - mean)

    ious = box_ious(boxes, votes) * same
    inside = ((places >= boxes[:, None, :2]) & (places <= boxes[:, None, 2:])).all(axis=2) * same
    consensus, support = (ious * inside) @ p / (inside @ p + 1e-6), ious**2 @ p
    support /= (support * same).max(axis=1, initial=1e-6)
    scores = consensus * support**SUPPORT_POWER * (members @ p**2) / (members @ p)

    free, kept, overlaps = scores > LEAST_SCORE, [], (box_ious(boxes, boxes) > OVERLAP) & same
    for number in np.argsort(-scores, kind="stable"):
        if free[number]:
            kept.append(number)
            free &= ~overlaps[number]
    return Boxes(boxes[kept], scores[kept], np.array(labels)[rows[kept]])


def count_matches(found: Boxes, objects: Sequence[tuple[int, Floats]]) -> Ints:
    """(4,) as ``DenseHead.matches``, against objects that are each a class and a box."""
    counted = found.scores >= COUNTED_SCORE
    hits = box_ious(found.boxes[counted], np.reshape([box for _, box in objects], (-1, 4))) >= 0.5
    hits &= found.labels[counted, None] == [label for label, _ in objects]
    return np.array([hits.any(axis=0).sum(), len(objects), hits.any(axis=1).sum(), len(hits)])


def fit_dense_head(
    reader: Reader,
    parameters: DeepParameters,
    logits: Mapping[int, tuple[Floats, Floats]],
    objects: Mapping[int, Sequence[TokenObject]],
) -> DenseHead:
    """Distil the picture's scores, and count how well boxes match the ``objects`` that taught them.

    Args:
        logits: By picture, the (classes,) held-out logits of the probe and of the whole stack.
    """
    classifier, targets = parameters.token_classifier, reader.training.targets
    assert classifier is not None

    def peaks(index: int) -> Floats:
        return peak_logits(reader.description(index), classifier)

    def match(index: int) -> Ints:
        found = dense_boxes(reader.description(index), parameters, targets.labels(index))
        return count_matches(found, [(one.label, one.box) for one in objects[index]])

    by_peaks = np.stack(list(reader.map(peaks, list(logits), "Distilling")))
    by_probe, stacked = np.stack(list(logits.values()), axis=1)
    weights, biases = np.array([0.0, 1.0]), np.zeros(targets.classes)
    features = np.stack([by_probe, by_peaks], axis=2)
    if len(parameters.stacking_weights):
        shares = balanced(targets.matrix[list(logits)])
        shares /= shares.sum(axis=0)
        means, mean = np.einsum("pc,pcf->cf", shares, features), (shares * stacked).sum(axis=0)
        roots = np.sqrt(shares)
        centred = ((features - means) * roots[..., None]).reshape(-1, 2)
        weights = np.linalg.lstsq(centred, ((stacked - mean) * roots).ravel())[0]
        biases = mean - means @ weights
    else:
        stacked = by_peaks
    both = np.stack([stacked, features @ weights + biases])[
        :, :: len(logits) // CHECKED_PICTURES + 1
    ]
    checked = list(objects)[:: len(objects) // CHECKED_PICTURES + 1]
    counts = sum(reader.map(match, checked, "Checking the distilled boxes"), np.zeros(4, int))
    return DenseHead(weights.astype(np.float32), biases.astype(np.float32), both, counts)
