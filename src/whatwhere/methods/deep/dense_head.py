"""The head of the ONNX file, which has tokens alone: no cuts, anomalies or segmenter.

Its scores are here, and its boxes in ``dense_boxes``. ``dense_graph`` holds both as a graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Floats, Ints, unit
from whatwhere.methods.deep.classifier import EXTREMES, PROBE
from whatwhere.methods.deep.dense_boxes import Boxes, dense_boxes, fit_votes
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import balanced, logits_of
from whatwhere.methods.deep.parameters import DeepParameters, DenseHead
from whatwhere.methods.deep.pseudo_labels import TokenObject, token_probabilities
from whatwhere.methods.deep.reader import Reader

POOLS, POOL_TEMPERATURE, LEAST_EVIDENCE = 64, 0.1, 1e-6
"""So many tokens, each averaged with those like it, stand in for the segments of the cuts."""

SUREST = 1e-4

CHECKED_PICTURES, COUNTED_SCORE = 100, 0.3
"""The head is compared with the model on so many pictures, by its boxes from this score."""


def peak_logits(description: Description, classifier: Floats) -> Floats:
    """(classes,) the log-odds of each one's best token."""
    everything = list(range(classifier.shape[1] - 1))
    peaks = token_probabilities(description, classifier, everything).max(axis=1)
    return np.asarray(logit(peaks.clip(SUREST, 1 - SUREST)))


def pooled_logits(description: Description, segment_mil: Floats | None) -> Floats:
    """(classes,) close to the log-odds under the Noisy-OR model of the segments."""
    assert segment_mil is not None
    tokens = description.tokens
    likeness = tokens[np.arange(POOLS) * len(tokens) // POOLS] @ tokens.T
    pools = unit(np.exp(likeness / POOL_TEMPERATURE) @ tokens)
    evidence = np.logaddexp(0, logits_of(pools, segment_mil)).sum(axis=0) + LEAST_EVIDENCE
    return np.asarray(evidence + np.log(evidence / (1 + evidence)))


def count_matches(found: Boxes, objects: Sequence[tuple[int, Floats]]) -> Ints:
    """(4,) as ``DenseHead.matches``, against objects that are each a class and a box."""
    counted = found.scores >= COUNTED_SCORE
    hits = box_ious(found.boxes[counted], np.reshape([box for _, box in objects], (-1, 4))) >= 0.5
    hits &= found.labels[counted, None] == [label for label, _ in objects]
    return np.array([hits.any(axis=0).sum(), len(objects), hits.any(axis=1).sum(), len(hits)])


def fit_dense_head(
    reader: Reader,
    parameters: DeepParameters,
    logits: Mapping[int, Floats],
    objects: Mapping[int, Sequence[TokenObject]],
) -> DenseHead:
    """Distil the picture's scores and the ``objects``, and count how well boxes match those.

    Args:
        logits: By picture, the (classes, base classifiers) held-out logits.
    """
    scores, labels = _distil_scores(reader, parameters, logits), reader.training.targets.labels
    objects = {index: own for index, own in objects.items() if labels(index)}
    head = DenseHead(*scores, np.zeros(4, int), fit_votes(reader, parameters, objects))
    taught = replace(parameters, dense_head=head)

    def match(index: int) -> Ints:
        found = dense_boxes(reader.description(index), taught, labels(index))
        return count_matches(found, [(one.label, one.box) for one in objects[index]])

    checked = list(objects)[:: len(objects) // CHECKED_PICTURES + 1]
    counts = reader.map(match, checked, "Checking the distilled boxes")
    return head._replace(matches=sum(counts, head.matches))


def _distil_scores(
    reader: Reader, parameters: DeepParameters, logits: Mapping[int, Floats]
) -> tuple[Floats, Floats, Floats]:
    """The weights, biases and logits of a ``DenseHead``."""
    classifier, targets = parameters.token_classifier, reader.training.targets
    assert classifier is not None

    def features_of(index: int) -> Floats:
        description = reader.description(index)
        pooled = pooled_logits(description, parameters.classifiers.segment_mil)
        probe, extremes = logits[index][:, [PROBE, EXTREMES]].T
        return np.column_stack([probe, peak_logits(description, classifier), pooled, extremes])

    features = np.stack(list(reader.map(features_of, list(logits), "Distilling")))
    weights, biases = np.array([0.0, 1.0, 0.0, 0.0]), np.zeros(targets.classes)
    stacked = features @ weights
    if len(parameters.stacking_weights):
        stacked = np.stack(list(logits.values())) @ parameters.stacking_weights
        shares = balanced(targets.matrix[list(logits)])
        shares /= shares.sum(axis=0)
        means, mean = np.einsum("pc,pcf->cf", shares, features), (shares * stacked).sum(axis=0)
        roots = np.sqrt(shares)
        centred = ((features - means) * roots[..., None]).reshape(-1, len(weights))
        weights = np.linalg.lstsq(centred, ((stacked - mean) * roots).ravel())[0]
        biases = mean - means @ weights
    both = np.stack([stacked, features @ weights + biases])
    step = len(logits) // CHECKED_PICTURES + 1
    return weights.astype(np.float32), biases.astype(np.float32), both[:, ::step]
