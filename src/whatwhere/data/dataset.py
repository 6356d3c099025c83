"""What a data set is, however the user stored it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeAlias

MAX_CLASSES = 5_000
MAX_PICTURES = 2_000_000


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame of a clip. It stands where the path of a picture would.

    Attributes:
        pts: Its presentation timestamp in the clip's own units, by which it is decoded.
        time: Seconds from the clip's first frame.
        number: Its place among the frames that the clip holds, from 0.
        rate: The frames a second that the clip was filmed at.
        last: No later frame of the clip is among the job's.
        pixel_aspect: A stored pixel's width over its height.
    """

    clip: Path
    pts: int
    time: float
    number: int
    rate: float
    last: bool = True
    pixel_aspect: float = 1.0

    @property
    def tick(self) -> int:
        """Its number as players count, by the clock: a frame that was dropped has one too."""
        return round(self.time * self.rate)

    def __str__(self) -> str:
        return f"{self.clip} at {self.time:g} s"


class Shot(NamedTuple):
    """What a file says of its taking.

    Attributes:
        time: It has a zone only if the file gives one.
        camera: The make, model and serial number, as far as they are known.
        seconds: How long a clip lasts.
    """

    time: datetime | None = None
    camera: str = ""
    seconds: float = 0.0


Location: TypeAlias = Path | Frame
"""Where a picture is kept. ``read_picture`` gives its pixels, and ``content_digest`` its digest."""


def file_of(location: Location) -> Path:
    """The file that holds a picture."""
    return location.clip if isinstance(location, Frame) else location


@dataclass(frozen=True, slots=True)
class Entry:
    """One picture of a data set.

    Attributes:
        name: The file's path as the table wrote it, or relative to the folder, with forward
            slashes. A frame has its clip's name and its time, as in ``fox/1.avi#t=2.5``.
        labels: Its classes; empty for a negative picture; None for an unlabelled one.
        group: Pictures of one group are never parted by a fold or a split.
        columns: The user's other columns.
        burst: Pictures of one burst or clip are labelled together, and are never parted either.
            No two bursts of a data set have the same name.
        burst_labels: The labels that it has as one of a burst, and so may not show. They stay
            when a job narrows ``labels`` to those that it does show.
        taken: When it was taken or its clip began, once a table or the file has told.
    """

    name: str
    path: Location
    labels: frozenset[str] | None
    group: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    burst: str | None = None
    burst_labels: frozenset[str] | None = None
    taken: datetime | None = None

    @property
    def moment(self) -> datetime | None:
        """``taken`` or, for a frame, its own time, to the second."""
        if self.taken is None:
            return None
        seconds = self.path.time if isinstance(self.path, Frame) else 0
        moment = self.taken + timedelta(seconds=seconds) if seconds else self.taken
        return moment.replace(microsecond=0) if moment.microsecond else moment

    @property
    def given(self) -> frozenset[str] | None:
        """The labels that the user gave to it, or to its burst."""
        return self.labels if self.burst_labels is None else self.burst_labels


@dataclass(frozen=True)
class Dataset:
    """Pictures in the user's order.

    Attributes:
        root: The folder that their names are relative to.
        notes: What the user should be told about how the data was read.
        skipped: The files that may be pictures but cannot be read, each with the reason.
        background: The label that stood for "none of them", if the data has one.
    """

    root: Path
    entries: tuple[Entry, ...]
    notes: tuple[str, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()
    background: str | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        """Every label in use, sorted."""
        return tuple(sorted({label for entry in self.entries for label in entry.labels or ()}))

    @property
    def stated_classes(self) -> tuple[str, ...] | None:
        """``classes``, or None if not one picture is labelled or negative."""
        return self.classes if any(entry.labels is not None for entry in self.entries) else None
