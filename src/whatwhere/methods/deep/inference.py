"""One picture under a trained ``deep`` model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from whatwhere.arrays import Bools
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.classifier import BaseScores, PictureFeatures
from whatwhere.methods.deep.dense_head import peak_logits
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.objects import ObjectFinder
from whatwhere.methods.deep.outlines import anomalous_region
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.regions import scored_regions
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Inference, Outline, Regions, Scores, WorkingPicture

BLANK = 2
"""A picture whose colours all lie within so many levels of each other shows nothing."""


class DeepInference(Inference):
    """The anomaly map and the class maps are made once, for all that is asked."""

    def __init__(
        self,
        picture: WorkingPicture,
        description: Description,
        parameters: DeepParameters,
        settings: DeepSettings,
    ) -> None:
        self._picture, self._pixels, self._description = picture, picture.pixels, description
        self._parameters, self._settings = parameters, settings
        self._maps: dict[tuple[int, ...], ClassMaps] = {}

    def scores(self) -> Scores:
        scores = self._base_scores().stacked(self._parameters.stacking_weights)
        classifier = self._parameters.token_classifier
        if len(self._parameters.stacking_weights) or classifier is None:
            return scores
        return replace(scores, logits=peak_logits(self._description, classifier))

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        return self.finder(wanted).outlines()

    def finder(self, wanted: Sequence[int]) -> ObjectFinder:
        """The step from the maps of some classes to their objects."""
        maps = self._class_maps(wanted)
        return ObjectFinder(
            self._picture,
            self._description,
            self._anomalies,
            maps,
            self._parameters,
            self._settings,
        )

    def is_blank(self) -> bool:
        if self._parameters.selectors is None:
            return False
        ranges = (np.ptp(self._pixels[::step, ::step], axis=(0, 1)) for step in (16, 1))
        return all(own.max() <= BLANK for own in ranges)

    def regions(self, wanted: Sequence[int]) -> Regions:
        maps = self._class_maps(wanted)
        return scored_regions(self._pixels, self._description, self._anomalies, maps)

    def anomalous_region(self) -> Bools | None:
        if self._anomalies is None:
            return None
        return anomalous_region(self._anomalies, self._description.grid, self._pixels)

    def _base_scores(self) -> BaseScores:
        parameters, score = self._parameters, self._parameters.classifiers.score
        uncut, cascade = (
            PictureFeatures.uncut(self._description, self._anomalies),
            parameters.cascade,
        )
        empty = cascade and cascade.if_empty(score(uncut), parameters.stacking_weights)
        return empty or score(uncut.with_segments(self._description))

    @cached_property
    def _anomalies(self) -> AnomalyMap | None:
        normal = self._parameters.normal_model
        return None if normal is None else AnomalyMap.of(self._description, normal)

    def _class_maps(self, wanted: Sequence[int]) -> ClassMaps:
        if (key := tuple(wanted)) not in self._maps:
            self._maps[key] = ClassMaps.of(
                self._description, self._anomalies, self._parameters, list(wanted)
            )
        return self._maps[key]
