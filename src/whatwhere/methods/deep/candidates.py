"""Candidates: one picture's possible objects, as columns that each step filters, joins or adds to.

A mask is local to its box, and always has the same few cells. So a speck and a whole picture cost
the same, and so does a crowd's every member, however large the picture is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from whatwhere.arrays import Bools, Floats, Ints, Pixels

SIDE = 32
"""The cells along each side of a mask."""

WHOLE_PICTURE = np.array([0, 0, 1, 1], np.float32)


@dataclass(frozen=True)
class Candidates:
    """Every column has one row for each candidate.

    Attributes:
        boxes: (n, 4) in shares of the picture.
        masks: (n, SIDE, SIDE) how much of each cell of the box is covered, from 0 to 255.
        labels, scores: (n,) the class, and the probability that class and box are right.
        cues: Further columns, by name.
    """

    boxes: Floats
    masks: Pixels
    labels: Ints
    scores: Floats
    cues: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, regions: Iterable[tuple[Floats, Pixels]], **cues: Any) -> Self:
        """From boxes with their masks, as yet unnamed. A cue may be one number for all."""
        boxes, masks = tuple(zip(*regions, strict=True)) or ((), ())
        count = len(boxes)
        return cls(
            np.array(boxes, np.float32).reshape(count, 4),
            np.array(masks, np.uint8).reshape(count, SIDE, SIDE),
            np.zeros(count, np.intp),
            np.zeros(count, np.float32),
            {name: np.full(count, cue, np.float32) for name, cue in cues.items()},
        )

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> Self:
        """One after another, with the cues that all have."""
        if not (parts := [part for part in parts if len(part)] or parts[:1]):
            return cls.of(())
        columns = ((part.boxes, part.masks, part.labels, part.scores) for part in parts)
        boxes, masks, labels, scores = map(np.concatenate, zip(*columns, strict=True))
        names = [name for name in parts[0].cues if all(name in part.cues for part in parts)]
        cues = {name: np.concatenate([part.cues[name] for part in parts]) for name in names}
        return cls(boxes, masks, labels, scores, cues)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Ints | Bools | list[int] | slice) -> "Candidates":
        cues = {name: cue[rows] for name, cue in self.cues.items()}
        columns = self.boxes[rows], self.masks[rows], self.labels[rows], self.scores[rows]
        return Candidates(*columns, cues)

    def with_cues(self, **cues: Floats) -> Self:
        """With more columns."""
        return replace(self, cues={**self.cues, **cues})

    def with_defaults(self, cues: Mapping[str, float]) -> Self:
        """With one value for all in each of some columns that it lacks."""
        filled = {name: np.full(len(self), value, np.float32) for name, value in cues.items()}
        return replace(self, cues={**filled, **self.cues})

    def best_first(self) -> "Candidates":
        return self[np.argsort(-self.scores, kind="stable")]

    @cached_property
    def areas(self) -> Floats:
        """(n,) of the masks, in shares of the picture."""
        filled = self.masks.sum(axis=(1, 2), dtype=np.float32) / (255 * SIDE**2)
        return np.asarray(filled * np.prod(self.boxes[:, 2:] - self.boxes[:, :2], axis=1))

    def covers(self, grid: tuple[int, int]) -> Floats:
        """(n, rows, columns) the share of each cell of a grid that each mask covers."""
        across, down = (
            _shared_lengths(self.boxes[:, axis::2] * cells, cells)
            for axis, cells in enumerate(grid[::-1])
        )
        return np.asarray(down @ (self.masks / np.float32(255)) @ across.transpose(0, 2, 1))

    @cached_property
    def within(self) -> Floats:
        """(n, n) the share of the row's mask that lies in the column's."""
        from whatwhere.methods.deep.select.overlaps import shared_areas

        shared = np.minimum(shared_areas(self.boxes.astype(np.float32), self.masks), self.areas)
        return np.asarray(np.minimum(shared / (self.areas[:, None] + 1e-12), 1))

    @cached_property
    def ious(self) -> Floats:
        """(n, n) of the masks."""
        shared = self.within * self.areas[:, None]
        return np.asarray(shared / (self.areas[:, None] + self.areas - shared + 1e-12))


def local_mask(
    inside: Bools, origin: tuple[float, float], size: tuple[float, float]
) -> tuple[Floats, Pixels]:
    """The box and mask of a window's pixels, from its x, y in a picture of that width, height."""
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    tight = inside[y : y + height, x : x + width].view(np.uint8) * np.uint8(255)
    box = (np.array([x, y, x + width, y + height]) + origin * 2) / (size * 2)
    return box, np.asarray(cv2.resize(tight, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def _shared_lengths(spans: Floats, cells: int) -> Floats:
    """(n, cells, SIDE): how much of each cell of an axis each part of (n, 2) spans takes."""
    ends = np.linspace(spans[:, 0], spans[:, 1], SIDE + 1, axis=1, dtype=np.float32)
    return np.diff((ends[:, None] - np.arange(cells, dtype=np.float32)[:, None]).clip(0, 1))
