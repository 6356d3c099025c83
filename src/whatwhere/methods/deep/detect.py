"""Answering: tokens ─ detector ─ names ─ the picture's scores ─ found or not ─ masks.

``graph`` is the same for the ONNX file, but for the segmenter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from whatwhere.algorithms.boxes import are_doubles
from whatwhere.arrays import Bools, Pixels
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.background.frame_checks import BAD_FRAME, frame_checks
from whatwhere.methods.deep.background.trimming import anomalous_region
from whatwhere.methods.deep.candidates import WHOLE_PICTURE, Candidates
from whatwhere.methods.deep.classify.decision import evidence, named
from whatwhere.methods.deep.classify.naming import Cropping
from whatwhere.methods.deep.classify.pictures import BaseScores, PictureFeatures
from whatwhere.methods.deep.detector.samples import at_cell_size, inputs, relief
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.views import Backbone
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.propose.prompts import segmenter_for
from whatwhere.methods.deep.select.sharpening import Sharp, drawn, sharpened
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Inference, Outline, Regions, Scores, WorkingPicture

RUNNERS_UP = 3

DOUBLE = 0.7
"""Boxes of this IoU are one object. The segmenter may take two candidates to one mask."""

IN_A_LOOSE_BOX = 0.3
"""The least IoU of a mask with a box that is drawn round it."""


@dataclass(frozen=True)
class DeepInference(Inference):
    """One picture under a model."""

    picture: WorkingPicture
    description: Description
    parameters: DeepParameters
    settings: DeepSettings
    backbone: Backbone
    _named: dict[tuple[int, ...], Candidates] = field(default_factory=dict)

    @cached_property
    def detections(self) -> Candidates | None:
        """The detector's candidates, with probabilities and names. They wait for no label."""
        parameters, description = self.parameters, self.description
        if not (parameters.detector and parameters.decision):
            return None
        found = parameters.detector(
            inputs(description.quantised, relief(self._anomalies, description.grid)), self._cells
        )
        if parameters.namer:
            crops = Cropping(self.backbone)(self.picture, description, found)
            found = parameters.namer(found, crops)
        return parameters.decision.calibrated(found)

    def scores(self) -> Scores:
        scores = self.base_scores().stacked(self.parameters.stacking)
        normal, anomalies = self.parameters.normal, self._anomalies
        if not (anomalies and normal) or normal.limits is None:
            return scores
        is_bad = (frame_checks(self._cells, anomalies.distances) < normal.limits).any()
        return replace(scores, anomaly_score=anomalies.score + BAD_FRAME * bool(is_bad))

    def base_scores(self) -> BaseScores:
        """With a detector, a picture is never cut into segments."""
        parameters, found = self.parameters, self.detections
        cut = not found and parameters.classifiers.probe.size > 0
        features = PictureFeatures.of(self.description, self._anomalies, cut=cut)
        scores, maps = parameters.classifiers.score(features), parameters.maps
        if found:
            return scores.with_objects(evidence(found))
        return scores.with_objects(maps.peak_logits(self.description)) if maps else scores

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        objects, maps = self._objects(wanted), self.parameters.maps
        assert maps
        found, sharp = objects.cues["found"] > 0, dict[int, Sharp | None]()
        if len(asked := np.flatnonzero(found & ~maps.fill_pictures[objects.labels])):
            segmenter = segmenter_for(self.picture, self.settings)
            masks = sharpened(objects[asked], self.picture.pixels, segmenter)
            sharp = dict(zip(asked.tolist(), masks, strict=True))
        outlines = [self._outline(objects, n, sharp.get(n)) for n in range(len(objects))]
        boxes = np.reshape([one.box for one in outlines], (-1, 4))[found]
        found[found] = ~are_doubles(boxes, DOUBLE)
        return [replace(one, found=own) for one, own in zip(outlines, found.tolist(), strict=True)]

    def runners_up(self, label: int) -> list[Outline]:
        objects = named(self.detections or Candidates.of(()), [label])
        return [self._outline(objects, n, None) for n in range(min(len(objects), RUNNERS_UP))]

    def regions(self, wanted: Sequence[int]) -> Regions:
        from whatwhere.methods.deep.features.regions import scored_regions

        pixels, objects = self.picture.pixels, self._objects(wanted)
        return scored_regions(pixels, self.description, self._anomalies, objects, wanted)

    def anomalous_region(self) -> Bools | None:
        anomalies, grid = self._anomalies, self.description.grid
        return (
            anomalous_region(anomalies.excess.reshape(grid), self.picture.pixels)
            if anomalies
            else None
        )

    def is_blank(self) -> bool:
        return self.picture.is_blank

    @cached_property
    def _cells(self) -> Pixels:
        return at_cell_size(self.picture.pixels, self.description.grid)

    @cached_property
    def _anomalies(self) -> AnomalyMap | None:
        normal = self.parameters.normal
        return AnomalyMap.of(self.description, normal) if normal else None

    def _objects(self, wanted: Sequence[int]) -> Candidates:
        if (key := tuple(wanted)) not in self._named:
            self._named[key] = named(self.detections or self._selected(list(wanted)), wanted)
        return self._named[key]

    def _selected(self, labels: list[int]) -> Candidates:
        from whatwhere.methods.deep.select.teacher import Teacher

        if not (labels and self.parameters.maps):
            return Candidates.of(())
        teacher = Teacher.of(self.parameters.maps, self.settings, self.parameters.priors)
        return teacher(self.picture, self.description, (self._anomalies, labels))

    def _outline(self, objects: Candidates, number: int, sharp: Sharp | None) -> Outline:
        """The segmenter may move a box that the detector drew, unless a user draws it loosely."""
        label, decision = int(objects.labels[number]), self.parameters.decision
        own, box = objects.boxes[number], objects.cues.get("drawn", objects.boxes)[number]
        size, loose = (
            (self.picture.width, self.picture.height),
            not decision or decision.loose[label],
        )
        if sharp and (not loose or sharp.iou >= (IN_A_LOOSE_BOX if decision else DOUBLE)):
            box = box if loose else sharp.mask.boxes[0]
            mask = drawn(sharp.logits, WHOLE_PICTURE, box, *size)
        else:
            mask = drawn(objects.masks[number] - np.float32(127.5), own, own, *size)
        return Outline(label, float(objects.scores[number]), mask, box, found=False)
