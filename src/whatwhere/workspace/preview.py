"""A data set as a job would read it, for a person to check before the job."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from whatwhere.data import DataOptions, Dataset, Entry, list_pictures, read_dataset
from whatwhere.data.dataset import file_of
from whatwhere.data.reading import NOTHING
from whatwhere.data.suffixes import PICTURES, TABLES, suffix_of
from whatwhere.data.tables import find_sheet
from whatwhere.errors import WhatwhereError
from whatwhere.workspace.boundary import Boundary

T = TypeVar("T")

SAMPLES, FEW = 5, 10
"""The pictures shown of a class, and how many it needs for held-out scores to mean much."""

_UNKNOWN = {"unlabelled", "unlabeled", "unsorted", "untagged", "unknown", "new"}


class Pile(NamedTuple):
    """The pictures of one class, the negative ones or the unlabelled ones."""

    name: str
    size: int
    samples: Sequence[Path]

    @classmethod
    def of(cls, name: str, entries: Sequence[Entry]) -> Self:
        return cls(name, len(entries), samples([file_of(entry.path) for entry in entries]))

    @property
    def may_mean_nothing(self) -> bool:
        return self.name.casefold() in NOTHING

    @property
    def may_mean_unknown(self) -> bool:
        return self.name.casefold() in _UNKNOWN

    @property
    def is_small(self) -> bool:
        return self.size < FEW


@dataclass(frozen=True)
class Preview:
    """``has_labels`` is False if not one picture is labelled or negative."""

    pictures: int
    classes: Sequence[Pile]
    negative: Pile
    unlabelled: Pile
    has_labels: bool
    groups: int
    notes: Sequence[str]
    skipped: Sequence[tuple[str, str]]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        by_class, entries = defaultdict(list), dataset.entries
        for entry in entries:
            for label in entry.labels or ():
                by_class[label].append(entry)
        return cls(
            len(entries),
            [Pile.of(label, by_class[label]) for label in dataset.classes],
            Pile.of("", [entry for entry in entries if entry.labels == frozenset()]),
            Pile.of("", [entry for entry in entries if entry.labels is None]),
            dataset.stated_classes is not None,
            len({entry.group for entry in entries} - {None}),
            # The page asks that question beside the class.
            [note for note in dataset.notes if "no object at all" not in note],
            dataset.skipped,
        )


def samples(files: Sequence[Path]) -> list[Path]:
    """A few that are no clips."""
    return spread([file for file in files if suffix_of(file) in PICTURES])


def spread(items: Sequence[T]) -> list[T]:
    """A few, from all along them."""
    return list(items[:: max(len(items) // SAMPLES, 1)][:SAMPLES])


def read_labelled(data: Path, options: Mapping[str, Any], boundary: Boundary) -> Dataset:
    """As ``label`` reads it, or as a review does that starts from no labels."""
    with boundary.fenced():
        dataset = read_dataset(data, DataOptions(**options, needs_labels=False))
    boundary.check(file_of(entry.path) for entry in dataset.entries)
    return dataset


def read_new(data: Path, options: Mapping[str, Any], boundary: Boundary) -> Dataset:
    """As ``predict`` reads it."""
    with boundary.fenced():
        dataset = list_pictures([data], DataOptions(**options))
    boundary.check(file_of(entry.path) for entry in dataset.entries)
    return dataset


def is_table(data: Path) -> bool:
    return suffix_of(data) in TABLES and data.is_file()


def columns_of(table: Path, picture_column: str | None) -> list[str]:
    """Empty until the column of pictures is known, since the header is found by it."""
    with suppress(WhatwhereError):
        return [name for name in find_sheet(table, picture_column).header if name]
    return []
