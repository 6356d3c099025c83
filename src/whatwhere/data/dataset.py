"""What a data set is, however the user stored it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

MAX_CLASSES = 5_000
MAX_PICTURES = 2_000_000


@dataclass(frozen=True, slots=True)
class Entry:
    """One picture of a data set.

    Attributes:
        name: The path as the table wrote it, or relative to the folder, with forward slashes.
        path: Where the file is.
        labels: Its classes; empty for a negative picture; None for an unlabelled one.
        group: Pictures of one group are never parted by a fold or a split.
        columns: The user's other columns.
    """

    name: str
    path: Path
    labels: frozenset[str] | None
    group: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """Pictures in the user's order.

    Attributes:
        root: The folder that their names are relative to.
        notes: What the user should be told about how the data was read.
    """

    root: Path
    entries: tuple[Entry, ...]
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        """Every label in use, sorted."""
        return tuple(sorted({label for entry in self.entries for label in entry.labels or ()}))
