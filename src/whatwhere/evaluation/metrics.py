"""The figures of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rich.cells import cell_len, set_cell_size

from whatwhere.runtime.wording import counted

NONE = "(none)"
"""Stands in tables for a picture with no label, and for the pixels of no class."""

TITLES = {
    "exact_match": "All labels right",
    "labels_found": "Labels found",
    "recall": "Recall",
    "false_alarms": "False alarms on negatives",
    "accuracy": "Best class right",
    "accuracy_per_picture": "Best class right, over pictures",
    "map": "mAP",
    "ece": "ECE",
    "auroc": "AUROC",
    "auroc_unusual": "AUROC of 'unusual'",
    "corloc": "CorLoc",
    "corloc30": "CorLoc30",
    "box_iou": "Box IoU",
    "mask_box_iou": "Mask on box IoU",
    "mask_iou": "Mask IoU",
    "miou": "mIoU",
    "ap50": "AP50",
    "f1": "F1",
    "object_precision": "Object precision",
    "object_recall": "Object recall",
    "count_error": "Count error",
}
_ALSO_POOLED = ("recall", "accuracy")


@dataclass
class Figures:
    """Collects shares as percentages. A figure with nothing to average is left out."""

    overall: dict[str, float] = field(default_factory=dict)
    per_class: dict[str, dict[str, float]] = field(default_factory=dict)

    def pooled(self, metric: str, shares: ArrayLike) -> None:
        """Enter the mean of some shares."""
        if np.size(shares):
            self.overall[metric] = _mean(shares)

    def by_class(self, metric: str, shares: Mapping[str, ArrayLike]) -> None:
        """Enter each class's mean, and the mean of those."""
        means = {name: _mean(own) for name, own in shares.items() if np.size(own)}
        for name, mean in means.items():
            self.per_class.setdefault(name, {})[metric] = mean
        if means:
            self.overall[metric] = round(float(np.mean(list(means.values()))), 6)


def _mean(values: ArrayLike) -> float:
    return round(100 * float(np.asarray(values).mean()), 6)


@dataclass(frozen=True)
class Metrics:
    """Figures in percent, under the names in ``TITLES``. Those that cannot be had are absent.

    Attributes:
        confusion: True class to best class to the number of pictures.
        pictures: How many were scored.
        held_out: No picture was new, so these are the figures of the model's own training
            pictures, from while they were held out.
        notes: What was left out of the figures, and why.
    """

    overall: Mapping[str, float]
    per_class: Mapping[str, Mapping[str, float]]
    confusion: Mapping[str, Mapping[str, int]]
    pictures: int
    notes: tuple[str, ...] = ()
    held_out: bool = False

    def __getitem__(self, metric: str) -> float:
        return self.overall[metric]

    def __str__(self) -> str:
        """What ``whatwhere evaluate`` prints: the classes, the overall figures and the notes."""
        columns = [name for name in TITLES if any(name in row for row in self.per_class.values())]
        classes = [["Class", *(TITLES[name] for name in columns)]]
        for label, row in self.per_class.items():
            classes.append([label, *(_figure(row.get(name)) for name in columns)])
        overall = [[counted(self.pictures, "held-out training " * self.held_out + "picture"), "%"]]
        overall += [
            [title + ", mean of classes" * (name in _ALSO_POOLED), _figure(self[name])]
            for name, title in TITLES.items()
            if name in self.overall
        ]
        notes = "\n".join(self.notes)
        return "\n\n".join(filter(None, [text_table(classes), text_table(overall), notes]))

    def to_json(self) -> dict[str, Any]:
        """What ``whatwhere evaluate --json`` prints."""
        tables = {"per_class": self.per_class, "confusion": self.confusion}
        scored = {"pictures": self.pictures, "held_out": self.held_out}
        return {**scored, **self.overall, **tables, "notes": list(self.notes)}


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """Names to the left and figures to the right; nothing if there is only the header."""
    first, *others = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([set_cell_size(name, first), *map(str.rjust, cells, others)])
        for name, *cells in rows
    ]
    return "\n".join(lines) if len(rows) > 1 else ""
