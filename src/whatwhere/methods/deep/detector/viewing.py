"""From a picture to the detector's samples. A few pictures go far, if each is seen many ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whatwhere.geometry import Object, sample_mask
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.background.fitting import NormalModels
from whatwhere.methods.deep.candidates import SIDE, Candidates
from whatwhere.methods.deep.detector.samples import Sample, at_cell_size, relief
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.views import Backbone, describe_view, turned, turned_objects
from whatwhere.methods.deep.propose.prompts import segmenter_for
from whatwhere.methods.deep.select.sharpening import sharpened
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.extractor import identify
from whatwhere.methods.method import WorkingPicture

VIEWS = 16
"""So many differ. A picture's pixels choose with which of them it begins."""

FITS = 0.6
"""The segmenter's mask stands for a bare box from this IoU."""


class Given(NamedTuple):
    """What is known of a picture, and in how many views it is wanted."""

    fold: int
    anomalies: AnomalyMap | None
    examples: Sequence[Object]
    views: int


@dataclass(frozen=True)
class Viewing:
    """The step that takes a picture to its samples."""

    backbone: Backbone
    settings: DeepSettings
    classes: Sequence[str]
    normal_models: NormalModels | None

    def __call__(
        self, picture: WorkingPicture, description: Description, given: Given
    ) -> list[Sample]:
        objects, grid = self._objects(picture, given.examples), description.grid
        cells = at_cell_size(picture.pixels, grid)
        samples = [Sample(description.quantised, relief(given.anomalies, grid), cells, objects)]
        normal = self.normal_models.for_fold(given.fold) if self.normal_models else None
        first = int(identify(picture), 16)
        for view in (1 + (first + n) % (VIEWS - 1) for n in range(given.views - 1)):
            (pixels, own), moved = turned(picture.pixels, grid, view), turned_objects(objects, view)
            seen = Description(describe_view(self.backbone, picture, pixels, own, view))
            anomalies = AnomalyMap.of(seen, normal) if normal else None
            cells = at_cell_size(pixels, own)
            samples.append(Sample(seen.quantised, relief(anomalies, own), cells, moved, view))
        return samples

    def _objects(self, picture: WorkingPicture, given: Sequence[Object]) -> Candidates:
        """A bare box gets the segmenter's mask, or an ellipse. The ``fit`` is that mask's IoU."""
        sizes = np.reshape([(one.mask.width, one.mask.height) * 2 for one in given], (-1, 4))
        boxes = (np.reshape([one.box for one in given], (-1, 4)) / sizes).astype(np.float32)
        places = (np.arange(SIDE) + 0.5) / SIDE
        masks = np.ones((len(given), SIDE, SIDE), bool)
        for mask, one in zip(masks, given, strict=True):
            x0, y0, x1, y1 = one.box
            columns, rows = x0 + places * (x1 - x0), y0 + places * (y1 - y0)
            mask[:] = sample_mask(one.mask, columns.astype(int), rows.astype(int))
        segmenter = segmenter_for(picture, self.settings) if given else None
        bare = Candidates.of(zip(boxes, masks * np.uint8(255), strict=True))
        sharp = sharpened(bare, picture.pixels, segmenter, masked=False)
        for mask, own in zip(masks, sharp, strict=True):
            if mask.all() or not mask.any():
                ellipse = np.hypot(*np.meshgrid(places - 0.5, places - 0.5)) < 0.5
                mask[:] = own.mask.masks[0] > 127 if own and own.iou >= FITS else ellipse
        labels = np.array([self.classes.index(one.label) for one in given], np.intp)
        scores, fits = np.ones(len(given), np.float32), [own.iou if own else 0 for own in sharp]
        return Candidates(boxes, masks * np.uint8(255), labels, scores, {"fit": np.array(fits)})
