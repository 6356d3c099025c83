"""Class maps: each token's probability of being one of a picture's classes, or the background."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.logits import expit, log_expit, logit, softmax
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.linear import logits_of

SALIENCE_FLOOR = 0.02
PATCH_LEEWAY = 3.0
"""A patch whose logit is this far below the best one's keeps half of its activation."""

BACKGROUND_ACTIVATION = 0.3
"""A picture's activation maps, against this much for the background, temper the classifier."""

FAINTEST, FAINT_PEAK = 0.05, 0.7
"""A class whose best token lies between these has its odds raised until that is at the second."""


@dataclass(frozen=True)
class MapModel:
    """All that the maps are made with. A step that was switched off is None.

    Attributes:
        segment_mil, patch_mil: As in ``BaseClassifiers``.
        defect, texture: (classes,) as in ``Treatments``.
        tempering: (classes,) the power of a picture's activation map in its class map.
        salience: (width + 1,) tells things from stuff.
        token_classifier: (width + 1, classes + 1), the background last.
        crowded: (classes,) textures that are made of distinct things, such as cells on a slide.
    """

    segment_mil: Floats
    defect: Floats
    texture: Floats
    tempering: Floats
    patch_mil: Floats | None = None
    salience: Floats | None = None
    token_classifier: Floats | None = None
    crowded: Bools | None = None

    @property
    def fill_pictures(self) -> Bools:
        """(classes,) those whose object is the whole picture."""
        return (self.texture > 0.5) & (True if self.crowded is None else ~self.crowded)

    def logits(
        self, description: Description, anomalies: AnomalyMap | None, labels: list[int]
    ) -> Floats:
        """(labels + 1, tokens), the background last."""
        activations = self.activations(description, anomalies, labels)
        odds = np.log((activations + 0.02) / BACKGROUND_ACTIVATION)
        if self.token_classifier is None:
            return np.pad(4 * odds, ((0, 1), (0, 0)))
        logits = logits_of(description.tokens, self.token_classifier[:, [*labels, -1]]).T
        logits[:-1] += self.tempering[labels, None] * odds
        return logits

    def peak_logits(self, description: Description) -> Floats:
        """(classes,) the log-odds of each one's best token."""
        if self.token_classifier is None:
            return np.zeros_like(self.defect)
        peaks = softmax(logits_of(description.tokens, self.token_classifier), axis=1).max(axis=0)
        return np.asarray(logit(peaks[:-1].clip(1e-4, 1 - 1e-4)))

    def salient(self, description: Description) -> Floats | None:
        """(tokens,) in [0, 1]."""
        if self.salience is None:
            return None
        return np.asarray(expit(logits_of(description.tokens, self.salience)))

    def activations(
        self, description: Description, anomalies: AnomalyMap | None, labels: Sequence[int]
    ) -> Floats:
        """(labels, tokens): where the picture-level classifiers find their evidence, up to 1.

        A thing is where its segments are, a defect is on the anomalous patches that look like it,
        and a texture is everywhere.
        """
        maps = self.segment_maps(description, labels)
        defect, texture = self.defect[labels, None], self.texture[labels, None]
        if anomalies is not None and self.patch_mil is not None and defect.any():
            logits = logits_of(anomalies.signatures, self.patch_mil[:, labels]).T
            alike = expit(logits - logits.max(axis=1, keepdims=True) + PATCH_LEEWAY)
            patches = np.zeros_like(maps)
            patches[:, anomalies.patches] = alike * anomalies.excess[anomalies.patches]
            maps = _to_one((1 - defect) * maps + defect * _to_one(patches))
        return np.asarray((1 - texture) * maps + texture)

    def segment_maps(self, description: Description, labels: Sequence[int]) -> Floats:
        """(labels, tokens): the summed probability of the segments round each, times salience."""
        log_p = log_expit(logits_of(description.signatures, self.segment_mil[:, labels])).T
        shares = np.exp(log_p - log_p.max(axis=1, keepdims=True)) * description.stability
        maps = shares @ description.segments
        if (salient := self.salient(description)) is not None:
            maps *= salient + SALIENCE_FLOOR
        return _to_one(maps)


def raised(logits: Floats) -> Floats:
    """(labels + 1, tokens) probabilities, given that the picture shows those labels."""
    probabilities = softmax(logits, axis=0)
    peaks = np.clip(probabilities[:-1].max(axis=1), FAINTEST, FAINT_PEAK)
    gains = np.r_[FAINT_PEAK / (1 - FAINT_PEAK) * (1 - peaks) / peaks, 1].astype(np.float32)
    scaled = probabilities * gains[:, None]
    return np.asarray(scaled / scaled.sum(axis=0), np.float32)


def _to_one(maps: Floats) -> Floats:
    return np.asarray(maps / np.maximum(maps.max(axis=1, keepdims=True), 1e-30))
