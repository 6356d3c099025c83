"""How well results' masks meet the true outlines. Void pixels count neither way."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from whatwhere.evaluation.metrics import NONE, Figures
from whatwhere.formats.annotations import VOID
from whatwhere.formats.class_map import paint_classes
from whatwhere.results import Mask, Object, Result


class MaskScorer:
    """Keeps one number for each label of a picture, and pixel counts for each class."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._numbers = {name: number for number, name in enumerate([NONE, *classes])}
        self._ious: dict[str, list[float]] = defaultdict(list)
        self._shared = np.zeros(len(self._numbers), np.int64)
        self._either = np.zeros(len(self._numbers), np.int64)

    def add(self, result: Result, labels: frozenset[str], outlines: Mapping[str, Mask]) -> None:
        """Count one picture, given each class's true pixels."""
        void = outlines.get(VOID)
        for label in labels & outlines.keys():
            masks = [found.mask for found in result.objects if found.label == label]
            self._ious[label].append(_iou(Mask.union(masks), outlines[label], void) if masks else 0)
        known = [Object(name, 1, mask) for name, mask in outlines.items() if name in self._numbers]
        true, painted = (
            paint_classes(objects, self._numbers, result.width, result.height).ravel("F")
            for objects in (known, result.objects)
        )
        if void:
            counted = ~void.to_array().ravel("F")
            true, painted = true[counted], painted[counted]
        shared, in_truth, in_result = (
            np.bincount(numbers, minlength=len(self._numbers))
            for numbers in (true[true == painted], true, painted)
        )
        self._shared += shared
        self._either += in_truth + in_result - shared

    def report(self, figures: Figures) -> None:
        """Enter the mean IoU of pictures, and VOC's, which pools pixels and has a background."""
        figures.by_class("mask_iou", {name: self._ious[name] for name in self._numbers})
        figures.by_class(
            "miou",
            {
                name: [self._shared[number] / self._either[number]]
                for name, number in self._numbers.items()
                if self._either[number]
            },
        )


def _iou(found: Mask, true: Mask, void: Mask | None) -> float:
    shared = found.intersection(true).area
    counted = found.area - (found.intersection(void).area if void else 0)
    return shared / max(counted + true.area - shared, 1)
