"""Activation maps: where in one picture the picture-level classifiers find their evidence."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit

from whatwhere.arrays import Floats
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.parameters import DeepParameters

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
    """(labels, tokens), each label's highest being 1, mixed by how the class is treated.

    A thing is where its segments are, a defect is on the anomalous patches that look like it, and
    a texture is everywhere.
    """
    maps, patch_mil = (
        segment_maps(description, parameters, labels),
        parameters.classifiers.patch_mil,
    )
    defect, texture = (shares[labels, None] for shares in parameters.treatments)
    if anomalies is not None and patch_mil is not None and defect.any():
        logits = logits_of(anomalies.signatures, patch_mil[:, labels]).T
        alike = expit(logits - logits.max(axis=1, keepdims=True) + PATCH_LEEWAY)
        patches = np.zeros_like(maps)
        patches[:, anomalies.patches] = alike * anomalies.excess[anomalies.patches]
        maps = _to_one((1 - defect) * maps + defect * _to_one(patches))
    return np.asarray((1 - texture) * maps + texture)


def segment_maps(
    description: Description, parameters: DeepParameters, labels: Sequence[int]
) -> Floats:
    """(labels, tokens): the summed probability of the segments round a token, times salience."""
    segment_mil = parameters.classifiers.segment_mil
    assert segment_mil is not None
    log_p = log_expit(logits_of(description.signatures, segment_mil[:, labels])).T
    shares = np.exp(log_p - log_p.max(axis=1, keepdims=True)) * description.stability
    maps = shares @ description.segments
    if (salient := salience(description, parameters)) is not None:
        maps *= salient + SALIENCE_FLOOR
    return _to_one(maps)


def _to_one(maps: Floats) -> Floats:
    return np.asarray(maps / np.maximum(maps.max(axis=1, keepdims=True), 1e-30))
