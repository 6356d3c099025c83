"""The objects of a picture whose labels are known, with no detector: maps, proposals, selection."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from whatwhere.algorithms.boxes import are_doubles
from whatwhere.arrays import Floats
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.candidates import SIDE, WHOLE_PICTURE, Candidates
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.maps.class_maps import MapModel, raised
from whatwhere.methods.deep.propose.prompts import segmenter_for
from whatwhere.methods.deep.propose.proposals import propose
from whatwhere.methods.deep.select import selector
from whatwhere.methods.deep.select.cues import Evidence
from whatwhere.methods.deep.select.priors import BoxPriors
from whatwhere.methods.deep.select.selector import Cues, Selector
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import WorkingPicture
from whatwhere.segmenters.loading import NONE

LEAST_SCORE, TEXTURE_SCORE = 0.03, 0.5
_IMPOSSIBLE = np.float32(-20)

ONE_OBJECT = 0.6
"""Boxes of two classes with this IoU are one object, which has one class."""

Given = tuple[AnomalyMap | None, list[int]]
"""A picture's anomalies and labels."""


@dataclass(frozen=True)
class Teacher:
    """A step for the workers."""

    maps: MapModel
    selector: Selector
    settings: DeepSettings
    priors: BoxPriors = field(default_factory=BoxPriors)

    @classmethod
    def of(cls, maps: MapModel, settings: DeepSettings, priors: BoxPriors | None = None) -> Self:
        """With the selector that suits the settings."""
        return cls(
            maps, selector.shipped(settings.segmenter != NONE), settings, priors or BoxPriors()
        )

    def __call__(
        self, picture: WorkingPicture, description: Description, given: Given
    ) -> Candidates:
        """Each object once, the best first, with the ``logits`` of all classes as a cue."""
        anomalies, labels = given
        whole = np.array([label for label in labels if self.maps.fill_pictures[label]], np.intp)
        found = Candidates.of([(WHOLE_PICTURE, np.full((SIDE, SIDE), 255))] * len(whole))
        logits = np.where(whole[:, None] == np.arange(len(self.maps.defect)), 0, _IMPOSSIBLE)
        found = replace(found, labels=whole, scores=found.scores + TEXTURE_SCORE)
        parts = [found.with_cues(logits=logits, drawn=found.boxes)]
        if rest := [label for label in labels if label not in whole]:
            parts.append(self._selected(picture, description, (anomalies, rest)))
        return Candidates.joined(parts).best_first()

    def distinctness(
        self, picture: WorkingPicture, description: Description, given: Given
    ) -> float:
        """As in ``Evidence``."""
        return self.weigh(picture, description, given)[0].distinctness()

    def _selected(
        self, picture: WorkingPicture, description: Description, given: Given
    ) -> Candidates:
        labels, parts = given[1], []
        evidence, maps, all_cues = self.weigh(picture, description, given)
        logits = np.full((len(evidence.proposals), len(self.maps.defect)), _IMPOSSIBLE)
        logits[:, labels] = np.log(evidence.mean(maps[:-1].T) + 1e-3)
        for label, cues in zip(labels, all_cues, strict=True):
            gains, boxes = self.priors.weigh(evidence, label)
            rows, chosen = self.selector.choose(cues, evidence.proposals.within, gains)
            scores, own = self.selector.scores(chosen), evidence.proposals[rows]
            named = replace(own, labels=np.full(len(rows), label), scores=scores, cues={})
            named = named.with_cues(logits=logits[rows], drawn=boxes[rows])
            parts.append(named[scores >= min(LEAST_SCORE, scores.max())])
        found = Candidates.joined(parts).best_first()
        return found[~are_doubles(found.boxes, ONE_OBJECT)]

    def weigh(
        self, picture: WorkingPicture, description: Description, given: Given
    ) -> tuple[Evidence, Floats, Iterator[Cues]]:
        """The proposals, the (labels + 1, tokens) maps, and the cues under each label."""
        anomalies, labels = given
        logits = self.maps.logits(description, anomalies, labels)
        maps, segmenter = raised(logits), segmenter_for(picture, self.settings)
        proposals = propose(maps.reshape(-1, *description.grid), picture.pixels, segmenter)
        evidence = Evidence(proposals, description, anomalies, self.maps)
        return evidence, maps, map(evidence.cues, labels, maps, logits - logits[-1])
