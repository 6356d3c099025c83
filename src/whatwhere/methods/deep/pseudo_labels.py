"""Pseudo-labels: the tokens that are surely a picture's classes, or surely the background."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy.special import expit, log_expit

from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.results import Mask

UNSURE = -1

FOREGROUND_THRESHOLD, BACKGROUND_THRESHOLD = 0.5, 0.2
"""Above one activation a token is the class; below the other it is not."""

SURELY_SALIENT = 0.75
"""Such a token is never called background. It may be the part that close classes share."""

SALIENCE_FLOOR = 0.02
PATCH_LEEWAY = 3.0
"""A patch whose logit is this far below the best one's keeps half of its activation."""


def salience(description: Description, parameters: DeepParameters) -> Floats | None:
    """(tokens,) in [0, 1], if the model has that step."""
    if parameters.salience is None:
        return None
    return np.asarray(expit(logits_of(description.tokens, parameters.salience)))


def activation_maps(
    description: Description,
    anomalies: AnomalyMap | None,
    parameters: DeepParameters,
    labels: Sequence[int],
) -> Floats:
    """(labels, tokens), each label's highest being 1.

    A token's activation is the summed probability of the segments that hold it, times its
    salience. For a defect, it is instead the anomaly of the patches that look like the class.
    """
    segment_mil, patch_mil = parameters.classifiers.segment_mil, parameters.classifiers.patch_mil
    assert segment_mil is not None
    log_p = log_expit(logits_of(description.signatures, segment_mil[:, labels])).T
    shares = np.exp(log_p - log_p.max(axis=1, keepdims=True)) * description.stability
    maps = shares @ description.segments
    if (salient := salience(description, parameters)) is not None:
        maps *= salient + SALIENCE_FLOOR
    for row, label in enumerate(labels):
        if anomalies is not None and patch_mil is not None and parameters.defects[label]:
            logits = logits_of(anomalies.signatures, patch_mil[:, label])
            maps[row] = 0
            maps[row, anomalies.patches] = expit(logits - logits.max() + PATCH_LEEWAY)
            maps[row] *= anomalies.excess
    return np.asarray(maps / np.maximum(maps.max(axis=1, keepdims=True), 1e-30))


def pseudo_labels(
    description: Description,
    anomalies: AnomalyMap | None,
    parameters: DeepParameters,
    labels: list[int],
) -> Ints:
    """(tokens,) class numbers, or ``UNSURE``. The number of classes stands for background."""
    seeds = np.full(len(description.tokens), len(parameters.defects))
    if not labels:
        return seeds
    maps = activation_maps(description, anomalies, parameters, labels)
    best, defects = maps.max(axis=0), parameters.defects[labels]
    seeds[best >= BACKGROUND_THRESHOLD] = UNSURE
    if anomalies is not None and defects.any():
        seeds[anomalies.excess > 0] = UNSURE
    if not defects.all() and (salient := salience(description, parameters)) is not None:
        seeds[salient > SURELY_SALIENT] = UNSURE
    return np.where(best > FOREGROUND_THRESHOLD, np.array(labels)[maps.argmax(axis=0)], seeds)


def corrected(
    seeds: Ints, grid: tuple[int, int], outlines: Mapping[int, Mask], background: int
) -> Ints:
    """Pseudo-labels with a person's outlines in place of those classes' own."""
    rows, columns = grid
    others = (seeds != UNSURE) & ~np.isin(seeds, list(outlines))
    settled = np.where(others, seeds, background)
    for label, mask in outlines.items():
        fine = mask.scaled(columns * 14, rows * 14).to_array().astype(np.float32)
        cover = cv2.resize(fine, (columns, rows), interpolation=cv2.INTER_AREA).ravel()
        # A crack fills no token, so cover counts against the best covered one.
        settled[cover > cover.max() / 2] = label
    return settled
