"""How well results' boxes meet the true ones: CorLoc, IoU, AP, F1 and counts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Bools, Floats
from whatwhere.data.annotations import Annotation
from whatwhere.evaluation.metrics import Figures
from whatwhere.results import Box, Mask, Object, Result


def eleven_point_precision(scores: Floats, hits: Bools, objects: int) -> float:
    """VOC 2007's AP: the mean, over r = 0, 0.1 … 1, of the best precision at a recall ≥ r."""
    found = np.cumsum(hits[np.argsort(-scores, kind="stable")])
    precision = found / np.arange(1, len(found) + 1)
    best = [precision[10 * found >= tenths * objects].max(initial=0) for tenths in range(11)]
    return float(np.mean(best))


def count_right(found: Sequence[Object], true: Sequence[Object]) -> int:
    """How many of one class's objects are right. They come best first."""
    ious = box_ious(_corners(found), _corners(true))
    return sum(_judged(np.zeros(len(true), bool), ious))


class BoxScorer:
    """Keeps two numbers for each label of a picture, and two for each object.

    AP ranks the doubtful objects too. Every other figure is of those that were found.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._best_ious: dict[str, list[float]] = defaultdict(list)
        self._mask_ious: dict[str, list[float]] = defaultdict(list)
        self._detections: dict[str, list[tuple[float, bool]]] = defaultdict(list)
        self._true: Counter[str] = Counter()
        self._found: Counter[str] = Counter()
        self._right: Counter[str] = Counter()
        self._miscounted: Counter[str] = Counter()

    def add(self, result: Result, labels: frozenset[str], truth: Sequence[Annotation]) -> None:
        """Count one picture. A label with no true box has no place to find."""
        everything = (*result.objects, *result.doubtful)
        for label in {each.label for each in everything} | {each.label for each in truth}:
            found, ranked = _best_first(result.objects, label), _best_first(everything, label)
            true = [each for each in truth if each.label == label]
            ious = box_ious(_corners(found), _corners(true))
            if true and label in labels:
                self._best_ious[label].append(ious[0].max() if found else 0)
                self._mask_ious[label].append(_masks_on_boxes(found, true) if found else 0)
            difficult = np.array([each.difficult for each in true], bool)
            wanted, judged = int((~difficult).sum()), _judged(difficult, ious)
            self._true[label] += wanted
            self._found[label] += len(judged)
            self._right[label] += sum(judged)
            self._miscounted[label] += abs(len(judged) - wanted)
            all_ious = box_ious(_corners(ranked), _corners(true))
            self._detections[label] += _voc_detections(ranked, difficult, all_ious)

    def tallies(self) -> dict[str, tuple[int, int, int]]:
        """The objects found, the right ones and the true ones, of each class that has any."""
        counts = {k: (self._found[k], self._right[k], self._true[k]) for k in self._classes}
        return {label: own for label, own in counts.items() if any(own)}

    def report(self, figures: Figures) -> None:
        """Enter every figure that the pictures allow."""
        ious = {name: np.array(self._best_ious[name]) for name in self._classes}
        figures.by_class("corloc", {name: own >= 0.5 for name, own in ious.items()})
        figures.by_class("corloc30", {name: own >= 0.3 for name, own in ious.items()})
        figures.by_class("box_iou", ious)
        figures.by_class("mask_box_iou", {name: self._mask_ious[name] for name in self._classes})
        shares: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for name in filter(self._true.get, self._classes):
            true, found, right = self._true[name], self._found[name], self._right[name]
            scores, hits = np.array(self._detections[name]).reshape(-1, 2).T
            shares["ap50"][name] = [eleven_point_precision(scores, hits > 0, true)]
            shares["f1"][name] = [2 * right / (found + true)]
            shares["object_precision"][name] = [right / found] if found else []
            shares["object_recall"][name] = [right / true]
            shares["count_error"][name] = [self._miscounted[name] / true]
        for metric, by_class in shares.items():
            figures.by_class(metric, by_class)


def _best_first(objects: Sequence[Object], label: str) -> list[Object]:
    return sorted((each for each in objects if each.label == label), key=lambda each: -each.score)


def _corners(objects: Sequence[Object] | Sequence[Annotation]) -> Floats:
    return np.array([each.box for each in objects], dtype=float).reshape(-1, 4)


def _judged(difficult: Bools, ious: Floats) -> list[bool]:
    """Whether each object has an IoU of ½ with a true box that no surer object took, as in COCO.

    One that meets only a difficult box is neither right nor wrong, and is left out.

    Args:
        ious: (objects, true boxes), the surest object first.
    """
    judged, free = [], ~difficult
    for overlaps in ious:
        if (overlaps[free] >= 0.5).any():
            free[(overlaps * free).argmax()] = False
            judged.append(True)
        elif not (overlaps[difficult] >= 0.5).any():
            judged.append(False)
    return judged


def _voc_detections(
    found: Sequence[Object], difficult: Bools, ious: Floats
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
