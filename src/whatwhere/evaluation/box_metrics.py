"""How well results' boxes meet the true ones: CorLoc, IoU, precision, recall and counts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Bools, Floats
from whatwhere.data.annotations import Annotation
from whatwhere.evaluation.metrics import COUNT_ERROR, Figures
from whatwhere.results import Box, Mask, Object, Result


def eleven_point_precision(scores: Floats, hits: Bools, objects: int) -> float:
    """VOC 2007's AP: the mean, over r = 0, 0.1 … 1, of the best precision at a recall ≥ r."""
    found = np.cumsum(hits[np.argsort(-scores, kind="stable")])
    precision = found / np.arange(1, len(found) + 1)
    best = [precision[10 * found >= tenths * objects].max(initial=0) for tenths in range(11)]
    return float(np.mean(best))


def count_right(found: Sequence[Object], true: Sequence[Object]) -> int:
    """How many of one class's objects are the first to meet a true box by IoU ½."""
    ious = box_ious(_corners(found), _corners(true))
    return sum(hit for _, hit in _match(found, [False] * len(true), ious))


class BoxScorer:
    """Keeps three numbers for each label of a picture, and two for each object found."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._best_ious: dict[str, list[float]] = defaultdict(list)
        self._mask_ious: dict[str, list[float]] = defaultdict(list)
        self._detections: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        self._objects: Counter[str] = Counter()
        self._miscounts: dict[str, list[int]] = defaultdict(list)

    def add(self, result: Result, labels: frozenset[str], truth: Sequence[Annotation]) -> None:
        """Count one picture. A label with no true box has no place to find."""
        ranked = sorted(result.objects, key=lambda found: -found.score)
        for label in {each.label for each in ranked} | {each.label for each in truth}:
            found = [each for each in ranked if each.label == label]
            true = [each for each in truth if each.label == label]
            ious = box_ious(_corners(found), _corners(true))
            if true and label in labels:
                self._best_ious[label].append(ious[0].max() if found else 0)
                self._mask_ious[label].append(_masks_on_boxes(found, true) if found else 0)
            difficult = [each.difficult for each in true]
            wanted, detections = difficult.count(False), _match(found, difficult, ious)
            self._objects[label] += wanted
            self._detections[label] += detections
            if wanted or detections:
                self._miscounts[label].append(abs(len(detections) - wanted))

    def report(self, figures: Figures) -> None:
        """Enter every figure that the pictures allow."""
        ious = {name: np.array(self._best_ious[name]) for name in self._classes}
        figures.by_class("corloc", {name: own >= 0.5 for name, own in ious.items()})
        figures.by_class("corloc30", {name: own >= 0.3 for name, own in ious.items()})
        figures.by_class("box_iou", ious)
        figures.by_class("mask_box_iou", {name: self._mask_ious[name] for name in self._classes})
        averages, precisions, recalls = {}, {}, {}
        for name in filter(self._objects.get, self._classes):
            scores, hits = np.array(self._detections[name]).reshape(-1, 2).T
            averages[name] = [eleven_point_precision(scores, hits > 0, self._objects[name])]
            precisions[name], recalls[name] = hits, [hits.sum() / self._objects[name]]
        figures.by_class("ap50", averages)
        figures.by_class("object_precision", precisions)
        figures.by_class("object_recall", recalls)
        figures.by_class(COUNT_ERROR, {name: self._miscounts[name] for name in averages})


def _corners(objects: Sequence[Object] | Sequence[Annotation]) -> Floats:
    return np.array([each.box for each in objects], dtype=float).reshape(-1, 4)


def _match(
    found: Sequence[Object], difficult: Sequence[bool], ious: Floats
) -> list[tuple[float, bool]]:
    """Each object's score, and whether it is the first to hit its nearest true box."""
    detections, taken = [], set()
    for each, overlaps in zip(found, ious, strict=True):
        if overlaps.max(initial=0) < 0.5:
            detections.append((each.score, False))
        elif not difficult[nearest := int(overlaps.argmax())]:
            detections.append((each.score, nearest not in taken))
            taken.add(nearest)
    return detections


def _masks_on_boxes(found: Sequence[Object], true: Sequence[Annotation]) -> float:
    outline = Mask.union(each.mask for each in found)
    boxes = (Box(*map(round, each.box)) for each in true)
    return outline.iou(Mask.union(Mask.from_box(b, outline.width, outline.height) for b in boxes))
