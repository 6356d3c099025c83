"""Where a model found something: its pictures counted by class and by group."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Bools, Ints
from whatwhere.model.answers import pooled
from whatwhere.outputs.survey import Survey

MOST_GROUPS = 100


class Finds(NamedTuple):
    """Of some pictures, or of some bursts: how many, how many with a find, and with each class."""

    total: int
    with_find: int
    by_class: Ints

    @classmethod
    def of(cls, labels: Bools) -> Self:
        return cls(len(labels), int(labels.any(axis=1).sum()), labels.sum(axis=0))

    @property
    def commonest(self) -> list[int]:
        """The classes that were found."""
        order = np.argsort(-self.by_class, kind="stable")
        return [at for at in order.tolist() if self.by_class[at]]


@dataclass(frozen=True)
class Census:
    """A job's finds. A picture in no burst counts as a burst of its own.

    Attributes:
        groups: Each group's finds, by burst: those with the most. Where the pictures have no
            groups but lie in several folders, those stand in.
        group_count: How many there are in all.
    """

    pictures: Finds
    bursts: Finds
    groups: dict[str, Finds]
    group_count: int
    by_folder: bool

    @classmethod
    def of(cls, survey: Survey) -> Self:
        by_folder = not any(survey.group_names)
        folders = (name.rpartition("/")[0] for name in survey.names)
        names = [name or "" for name in (folders if by_folder else survey.group_names)]
        labels, rows = pooled(survey.labels, survey.bags), dict[str, list[int]]()
        for row, first in enumerate(np.unique(survey.bags).tolist()):
            rows.setdefault(names[first], []).append(row)
        has_find = labels.sum(axis=1) > 0
        richest = sorted(rows, key=lambda name: -has_find[rows[name]].sum())[:MOST_GROUPS]
        shown = sorted(richest) if len(rows) > 1 else []
        groups = {name: Finds.of(labels[rows[name]]) for name in shown}
        return cls(Finds.of(survey.labels), Finds.of(labels), groups, len(rows), by_folder)
