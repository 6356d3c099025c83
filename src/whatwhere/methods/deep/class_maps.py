"""Class maps: each token's probability of being one of a picture's classes, or the background."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from whatwhere.arrays import Floats
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.pseudo_labels import activation_maps

BACKGROUND_ACTIVATION, ACTIVATION_POWER = 0.3, 0.5
"""A picture's activation maps, against this much for the background, temper the classifier."""

FAINTEST = 0.05
"""A class whose best token is less probable than this is not found."""

FAINT_PEAK = 0.7
"""A class that is found at all has its odds raised until its best token is this probable."""


@dataclass(frozen=True)
class ClassMaps:
    """(labels + 1, tokens) probabilities, given that the picture shows no other class."""

    labels: list[int]
    probabilities: Floats
    grid: tuple[int, int]

    @classmethod
    def of(
        cls,
        description: Description,
        anomalies: AnomalyMap | None,
        parameters: DeepParameters,
        labels: list[int],
    ) -> Self:
        if not labels:
            return cls.empty(description.grid)
        background = np.full(len(description.tokens), BACKGROUND_ACTIVATION, np.float32)
        activations = activation_maps(description, anomalies, parameters, labels)
        logits = np.log(np.vstack([activations + 0.02, background]))
        if parameters.token_classifier is None:
            return cls(labels, softmax(4 * logits, axis=0), description.grid)
        # A defect's activations reach only its patches, and so say nothing of its extent.
        logits[:-1][parameters.defects[labels]] = math.log(BACKGROUND_ACTIVATION)
        learned = logits_of(description.tokens, parameters.token_classifier[:, [*labels, -1]]).T
        return cls(labels, softmax(learned + ACTIVATION_POWER * logits, axis=0), description.grid)

    @classmethod
    def empty(cls, grid: tuple[int, int]) -> Self:
        """Of a picture that is all background."""
        return cls([], np.ones((1, math.prod(grid)), np.float32), grid)

    @cached_property
    def peaks(self) -> Floats:
        """(labels,) the probability of each class's best token."""
        return np.asarray(self.probabilities[:-1].max(axis=1))

    @cached_property
    def raised(self) -> Floats:
        """(labels + 1, rows, columns), with faint classes raised to ``FAINT_PEAK``."""
        peaks = np.clip(self.peaks, FAINTEST, FAINT_PEAK)
        gains = np.r_[FAINT_PEAK / (1 - FAINT_PEAK) * (1 - peaks) / peaks, 1].astype(np.float32)
        raised = self.probabilities * gains[:, None]
        return np.asarray(raised / raised.sum(axis=0)).reshape(-1, *self.grid)
