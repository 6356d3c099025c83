"""What a results folder knows of a job and of each picture."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from whatwhere.data.dataset import Entry
from whatwhere.data.scale import Scale
from whatwhere.outputs.label_record import LabelRecord
from whatwhere.results import Object, Result

STRONG_DOUBT = 0.95
"""The score from which a suspect is counted apart. Most of the others are the model's mistakes."""


class Tally(NamedTuple):
    """Of one class: the objects found, the right ones, and the true."""

    found: int
    right: int
    true: int


@dataclass(frozen=True)
class Job:
    """What was done.

    Attributes:
        kind: ``label``, ``predict`` or ``evaluate``.
        root: The folder that the pictures' names are relative to.
        thresholds: By class, the probability from which a picture gets the label.
        exclusive: No training picture had two labels, so a picture's probabilities sum to at
            most one; the rest is the probability of "none of them".
        notes: What the job told the user, as plain sentences.
        calibrated: An object's score is the probability that it is right. Else it only ranks.
        treatments: By class, its shares of being a ``thing``, a ``defect`` and a ``texture``,
            where the method tells them apart.
        checked: By class, how the examples and corrected pictures were outlined by models that
            had not learned from them. After ``evaluate``, how all pictures were, by the true boxes.
        scale: How its pictures of more than eight bits were brought to eight.
    """

    kind: str
    method: str
    classes: tuple[str, ...]
    root: Path
    thresholds: Mapping[str, float] = field(default_factory=dict)
    exclusive: bool = True
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0
    notes: tuple[str, ...] = ()
    seconds: float = 0.0
    calibrated: bool = False
    treatments: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    checked: Mapping[str, Tally] = field(default_factory=dict)
    scale: Scale = field(default_factory=dict)


@dataclass(frozen=True)
class ModelUsed:
    """The model behind a ``predict`` or ``evaluate`` job.

    Attributes:
        name: Its file with its folder, since every ``label`` job names its model alike. Empty if
            it was never saved.
        has_negatives: It learned from pictures that show none of its classes.
        record: How it labelled its training pictures while they were held out, if it knows.
    """

    name: str
    has_negatives: bool
    record: LabelRecord | None = None

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        record = fields.get("record")
        return cls(fields["name"], fields["has_negatives"], record and LabelRecord(**record))


@dataclass(frozen=True)
class Check:
    """A person's verdict on one object, which says nothing of the rest of its picture.

    Attributes:
        found: The object as the model gave it, found or doubtful.
        label: Its right class, or None if it is to be removed.
        was_double: Another object of its class lay on the same spot.
    """

    found: Object
    label: str | None
    was_double: bool = False


@dataclass(frozen=True)
class Record:
    """One picture that was read.

    Attributes:
        entry: The picture with the labels that the job went by, a reviewer's included.
        digest: The SHA-256 of the file, in hexadecimal.
        result: ``labels`` and ``scores`` are the model's view. After ``label``, the objects of
            a labelled picture are those of its given labels, and a negative picture has none.
        held_out: Class probabilities from a model that never saw the picture, where there is one.
        example: Its objects are the user's own, from ``--examples``, and not the model's.
        held_out_labels: The labels that go with ``held_out``. The store works them out on reading.
        learned: After ``predict`` or ``evaluate``: it is one of the model's training pictures.
        checks: A review's, oldest first, where the store is read with them. ``result`` is without.
    """

    entry: Entry
    digest: str
    result: Result
    held_out: Mapping[str, float] | None = None
    example: bool = False
    held_out_labels: tuple[str, ...] | None = field(default=None, compare=False)
    learned: bool = False
    checks: tuple[Check, ...] = ()

    @property
    def not_found(self) -> frozenset[str]:
        """The labels for which there is no object. For a frame, ask its ``Burst`` instead."""
        outlined = (found.label for found in self.result.objects)
        return (self.entry.labels or frozenset()).difference(outlined, self.result.dismissed)


@dataclass(frozen=True)
class Skipped:
    """A file that was passed over, or could not be read."""

    picture: str
    reason: str


class Unread(NamedTuple):
    """A skipped picture with all that the data says of it.

    Attributes:
        place: How many pictures before it were read.
    """

    entry: Entry
    reason: str
    place: int


@dataclass(frozen=True)
class Suspect:
    """A picture whose labels look wrong. No labels stand for a negative picture.

    Attributes:
        index: The picture's place in the store.
        score: In [0, 1]; the higher, the surer the held-out model is of the mistake.
    """

    index: int
    picture: str
    labels: tuple[str, ...]
    suggested: tuple[str, ...]
    score: float


def count_strong(suspects: Iterable[Suspect]) -> int:
    """How many are in strong doubt."""
    return sum(suspect.score >= STRONG_DOUBT for suspect in suspects)
