"""Class maps: each token's probability of being one of a picture's classes, or the background."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from whatwhere.arrays import Floats
from whatwhere.methods.deep.activations import activation_maps
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.parameters import DeepParameters

BACKGROUND_ACTIVATION = 0.3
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
        activations = activation_maps(description, anomalies, parameters, labels)
        odds = np.log((activations + 0.02) / BACKGROUND_ACTIVATION)
        if parameters.token_classifier is None:
            return cls(
                labels, softmax(np.pad(4 * odds, ((0, 1), (0, 0))), axis=0), description.grid
            )
        logits = logits_of(description.tokens, parameters.token_classifier[:, [*labels, -1]]).T
        logits[:-1] += parameters.tempering[labels, None] * odds
        return cls(labels, softmax(logits, axis=0), description.grid)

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
