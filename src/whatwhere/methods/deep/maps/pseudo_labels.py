"""Pseudo-labels: what each token of a training picture is taken to be, and how surely."""

from dataclasses import dataclass

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.maps.colocalisation import Commonness

FOREGROUND_THRESHOLD, BACKGROUND_THRESHOLD = 0.5, 0.2
"""Above one activation a token is the class; below the other it is not."""

SURELY_SALIENT = 0.75
"""Such a token is never called background. It may be the part that close classes share."""


@dataclass(frozen=True)
class Seeds:
    """The (classes,) that are ``everywhere`` have no activation, and follow ``commonness``."""

    model: MapModel
    everywhere: Bools
    commonness: Commonness | None

    def __call__(
        self, description: Description, anomalies: AnomalyMap | None, labels: list[int]
    ) -> tuple[Ints, Floats]:
        """(tokens,) class numbers, the background last, and (tokens,) weights; 0 is unsure."""
        tokens, background = len(description.tokens), len(self.everywhere)
        if not labels:
            return np.full(tokens, background), np.ones(tokens)
        salient, everywhere = self.model.salient(description), self.everywhere[labels]
        maps = self.model.activations(description, anomalies, labels)
        if self.commonness and everywhere.any():
            maps[everywhere] = self.commonness.activation(description, salient)
        best, defect = maps.max(axis=0), self.model.defect[labels]
        sure = (best < BACKGROUND_THRESHOLD).astype(np.float32)
        if salient is not None and not everywhere.all():
            sure *= 1 - (1 - defect.min()) * (salient > SURELY_SALIENT)
        if anomalies is not None:
            sure *= 1 - defect.max() * (anomalies.excess > 0)
        seeded = best > FOREGROUND_THRESHOLD
        seeds = np.where(seeded, np.array(labels)[maps.argmax(axis=0)], background)
        return seeds, np.where(seeded, 1, sure)
