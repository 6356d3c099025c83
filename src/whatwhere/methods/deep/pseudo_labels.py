"""Pseudo-labels: what each token of a training picture is taken to be, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import softmax

from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.activations import activation_maps, salience
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.colocalisation import Commonness
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.parameters import DeepParameters

FOREGROUND_THRESHOLD, BACKGROUND_THRESHOLD = 0.5, 0.2
"""Above one activation a token is the class; below the other it is not."""

SURELY_SALIENT = 0.75
"""Such a token is never called background. It may be the part that close classes share."""

MISSED = 0.9
"""A token this probable, and in no object that was found, may be of one that was missed."""

HALO = 0.5
"""Unless it is beside an object: then it is background, with this weight."""

IN_A_BOX = 0.5
"""The weight, as background, of what lies in an example's box but off its mask."""


class PseudoLabels(NamedTuple):
    """(tokens,) class numbers, the background last, and (tokens,) weights; 0 is unsure."""

    labels: Ints
    weights: Floats


class TokenObject(NamedTuple):
    """An object on a picture's grid.

    Attributes:
        cover: (tokens,) the share of each that its mask covers.
        box: (4,) in shares of the picture.
        weight: How far it is trusted, up to 1.
    """

    label: int
    cover: Floats
    box: Floats
    weight: float = 1.0

    @property
    def inside(self) -> Ints:
        """Its tokens. A crack fills none, so cover counts against the best covered one."""
        return np.flatnonzero(self.cover > self.cover.max() / 2)


@dataclass(frozen=True)
class FromLabels:
    """Pseudo-labels of a picture of which only the classes are known.

    Attributes:
        everywhere: (classes,) 1 for those that every picture shows, which follow ``commonness``.
        reliance: (classes,) how far each follows the ``example_classifier`` instead.
    """

    parameters: DeepParameters
    everywhere: Floats
    reliance: Floats
    commonness: Commonness | None = None
    example_classifier: Floats | None = None

    def __call__(
        self, description: Description, anomalies: AnomalyMap | None, labels: list[int]
    ) -> PseudoLabels:
        tokens, background = len(description.tokens), len(self.reliance)
        if not labels:
            return PseudoLabels(np.full(tokens, background), np.ones(tokens))
        salient = salience(description, self.parameters)
        maps = self._maps(description, anomalies, salient, labels)
        best, defect = maps.max(axis=0), self.parameters.treatments.defect[labels]
        sure = (best < BACKGROUND_THRESHOLD) * self._not_a_part(salient, labels)
        if anomalies is not None:
            sure *= 1 - (1 - self.reliance[labels].min()) * defect.max() * (anomalies.excess > 0)
        seeded = best > FOREGROUND_THRESHOLD
        seeds = np.where(seeded, np.array(labels)[maps.argmax(axis=0)], background)
        return PseudoLabels(seeds, np.where(seeded, 1, sure))

    def sparing_parts(
        self, given: PseudoLabels, description: Description, labels: list[int]
    ) -> PseudoLabels:
        """Other pseudo-labels, without the background tokens that may be a part of a thing."""
        sure = self._not_a_part(salience(description, self.parameters), labels)
        is_background = given.labels == len(self.reliance)
        return given._replace(weights=given.weights * np.where(is_background, sure, 1))

    def _not_a_part(self, salient: Floats | None, labels: list[int]) -> Floats:
        if salient is None:
            return np.ones(1)
        shares = self.parameters.treatments.defect, self.everywhere, self.reliance
        doubt = np.prod([1 - own[labels].min() for own in shares])
        return np.asarray(1 - doubt * (salient > SURELY_SALIENT))

    def _maps(
        self,
        description: Description,
        anomalies: AnomalyMap | None,
        salient: Floats | None,
        labels: list[int],
    ) -> Floats:
        maps = activation_maps(description, anomalies, self.parameters, labels)
        if self.commonness and self.everywhere[labels].any():
            common = self.commonness.activation(description, salient)
            maps += self.everywhere[labels, None] * (common - maps)
        if self.example_classifier is not None:
            learned = token_probabilities(description, self.example_classifier, labels)
            maps += self.reliance[labels, None] * (learned - maps)
        return maps


def token_probabilities(description: Description, classifier: Floats, labels: list[int]) -> Floats:
    """(labels, tokens), given that the picture shows no other class."""
    logits = logits_of(description.tokens, classifier[:, [*labels, -1]])
    return np.asarray(softmax(logits.T, axis=0)[:-1])


def from_objects(
    objects: Sequence[TokenObject], best: Floats, grid: tuple[int, int], background: int
) -> PseudoLabels:
    """From the objects that were found, and the (tokens,) highest probability of any class."""
    labels, beside = np.full(len(best), background), np.zeros(len(best))
    for one in objects:
        cover = (one.cover / one.cover.max()).astype(np.float32).reshape(grid)
        beside = np.maximum(
            beside, one.weight * cv2.dilate(cover, np.ones((3, 3), np.uint8)).ravel()
        )
    weights = np.where(best < MISSED, 1, HALO * beside)
    for one in sorted(objects, key=lambda one: one.weight):
        labels[one.inside], weights[one.inside] = one.label, one.weight
    return PseudoLabels(labels, weights)


def from_examples(
    objects: Sequence[TokenObject], grid: tuple[int, int], background: int
) -> PseudoLabels:
    """From all of a picture's objects."""
    labels, weights = np.full(grid[0] * grid[1], background), np.ones(grid[0] * grid[1])
    for one in objects:
        x0, y0, x1, y1 = np.rint(one.box * (grid[::-1] * 2)).astype(int)
        weights.reshape(grid)[y0:y1, x0:x1] = IN_A_BOX
    for one in sorted(objects, key=lambda one: -one.cover.sum()):
        labels[one.inside], weights[one.inside] = one.label, 1
    return PseudoLabels(labels, weights)
