"""How well results say what is in pictures. Every figure is a share, in [0, 1]."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from whatwhere.arrays import Bools, Floats
from whatwhere.evaluation.metrics import NONE, Figures
from whatwhere.results import Result

_CALIBRATION_BINS = 15


def expected_calibration_error(confidence: Floats, correct: Bools) -> float:
    """Σ over 15 equal bins of (the bin's share of pictures) × |accuracy − mean confidence|."""
    bins = np.clip(np.ceil(confidence * _CALIBRATION_BINS) - 1, 0, _CALIBRATION_BINS - 1)
    gaps = np.bincount(bins.astype(np.intp), weights=correct - confidence)
    return float(np.abs(gaps).sum() / len(confidence))


class LabelScorer:
    """Keeps each picture's scores and labels. A label that is not a class counts as none."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._scores: list[Floats] = []
        self._true: list[Bools] = []
        self._answered: list[Bools] = []
        self._defective: list[bool] = []
        self._unusual: list[float | None] = []

    def add(self, result: Result, labels: frozenset[str]) -> None:
        """Count one picture."""
        self._scores.append(np.array([result.scores[name] for name in self._classes]))
        self._true.append(np.array([name in labels for name in self._classes]))
        self._answered.append(np.array([name in result.labels for name in self._classes]))
        self._defective.append(bool(labels))
        self._unusual.append(result.unusual.score if result.unusual else None)

    def report(self, figures: Figures) -> None:
        """Enter every figure that the pictures allow."""
        is_mixed = len(set(self._defective)) == 2
        if self._scores and self._classes:
            self._report_classes(figures)
            if is_mixed:
                figures.pooled("auroc", [roc_auc_score(self._defective, np.sum(self._scores, 1))])
        if is_mixed and any(score is not None for score in self._unusual):
            unusual = [score or 0 for score in self._unusual]
            figures.pooled("auroc_unusual", [roc_auc_score(self._defective, unusual)])

    def _report_classes(self, figures: Figures) -> None:
        scores, true, answered = map(np.array, (self._scores, self._true, self._answered))
        labelled, correct = true.any(axis=1), true[np.arange(len(true)), scores.argmax(axis=1)]
        if len(self._classes) > 1:
            rows = dict(zip(self._classes, true.T, strict=True))
            right, counted = correct, labelled
        else:
            # With one class the best class says nothing, so it is the answer that must be right.
            rows = {self._classes[0]: labelled, NONE: ~labelled}
            right, counted = answered[:, 0] == labelled, np.ones_like(labelled)
        figures.by_class("accuracy", {name: right[row] for name, row in rows.items()})
        figures.pooled("accuracy_per_picture", right[counted])
        figures.pooled("exact_match", (answered == true).all(axis=1))
        figures.by_class(
            "recall", {name: answered[true[:, at], at] for at, name in enumerate(self._classes)}
        )
        figures.pooled("labels_found", answered[true])
        figures.pooled("false_alarms", answered[~labelled].any(axis=1))
        figures.by_class(
            "map",
            {
                name: [average_precision_score(true[:, at], scores[:, at])]
                for at, name in enumerate(self._classes)
                if 0 < true[:, at].sum() < len(true)
            },
        )
        figures.pooled("ece", [expected_calibration_error(scores.max(axis=1), correct)])

    def confusion(self) -> dict[str, dict[str, int]]:
        """True class to best class to pictures, for pictures with one label or none.

        As in accuracy, the best class counts even if it was not given, except for a negative
        picture or a model of one class, where no label counts as ``NONE``.
        """
        table: dict[str, dict[str, int]] = {name: {} for name in [*self._classes, NONE]}
        for scores, true, answered in zip(self._scores, self._true, self._answered, strict=True):
            if self._classes and true.sum() <= 1:
                ranked = answered.any() or (true.any() and len(self._classes) > 1)
                best = self._classes[int(scores.argmax())] if ranked else NONE
                row = table[self._classes[int(true.argmax())] if true.any() else NONE]
                row[best] = row.get(best, 0) + 1
        return {name: row for name, row in table.items() if row}
