"""Classes that a review has added or renamed, and labels brought up to date with them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from whatwhere.data import Entry
from whatwhere.outputs.records import Job, Record, Suspect
from whatwhere.results import Object

T = TypeVar("T")


class ClassChange(NamedTuple):
    """A class was renamed, or with no ``old`` name added, after the decision ``revision``.

    An addition that was taken back has neither name.
    """

    old: str | None
    new: str
    revision: int


class Renaming(dict[str, str]):
    """From some classes to the names that they have now. Any other class keeps its name."""

    @classmethod
    def of(cls, classes: Iterable[str], changes: Iterable[ClassChange]) -> "Renaming":
        """A change never joins two of ``classes``: data that has both names means two classes."""
        first_names = {name: name for name in classes}
        for old, new, _ in changes:
            if old in first_names and new not in first_names:
                first_names[new] = first_names.pop(old)
        return cls({first: now for now, first in first_names.items() if first != now})

    def __missing__(self, name: str) -> str:
        return name

    def labels(self, labels: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self[label] for label in labels))

    def objects(self, objects: Iterable[Object]) -> tuple[Object, ...]:
        return tuple(replace(found, label=self[found.label]) for found in objects)

    def entry(self, entry: Entry) -> Entry:
        if not self:
            return entry
        labels, of_burst = (
            own and frozenset(self.labels(own)) for own in (entry.labels, entry.burst_labels)
        )
        return replace(entry, labels=labels, burst_labels=of_burst)

    def record(self, record: Record) -> Record:
        if not self:
            return record
        result = replace(
            record.result,
            labels=self.labels(record.result.labels),
            dismissed=self.labels(record.result.dismissed),
            scores=self._keyed(record.result.scores),
            objects=self.objects(record.result.objects),
            doubtful=self.objects(record.result.doubtful),
            candidates=tuple(
                replace(each, scores=self._keyed(each.scores)) for each in record.result.candidates
            ),
        )
        held_out = record.held_out and self._keyed(record.held_out)
        answered = record.held_out_labels and self.labels(record.held_out_labels)
        entry = self.entry(record.entry)
        return replace(
            record, entry=entry, result=result, held_out=held_out, held_out_labels=answered
        )

    def job(self, job: Job) -> Job:
        return replace(
            job,
            classes=self.labels(job.classes),
            thresholds=self._keyed(job.thresholds),
            treatments=self._keyed(job.treatments),
            checked=self._keyed(job.checked),
        )

    def suspect(self, suspect: Suspect) -> Suspect:
        labels, suggested = map(self.labels, (suspect.labels, suspect.suggested))
        return replace(suspect, labels=labels, suggested=suggested)

    def _keyed(self, by_class: Mapping[str, T]) -> dict[str, T]:
        return {self[name]: value for name, value in by_class.items()}


def name_after(name: str, changes: Iterable[ClassChange]) -> str:
    """What a class is called after the changes."""
    for old, new, _ in changes:
        name = new if name == old else name
    return name


def lasting_order(classes: Iterable[str], changes: Sequence[ClassChange]) -> list[str]:
    """An order that neither renaming nor learning changes, for keys and colours.

    The data's classes are sorted by the names that they had first. The added ones follow in turn.
    """
    back = [ClassChange(new, old, revision) for old, new, revision in reversed(changes) if old]
    added = added_classes(changes)
    given = (name for name in classes if name not in added)
    return [*sorted(given, key=lambda name: name_after(name, back)), *added]


def added_classes(changes: Sequence[ClassChange]) -> dict[str, int]:
    """The classes that were added, under the names that they have now, with their places."""
    added = ((at, change) for at, change in enumerate(changes) if change.old is None and change.new)
    return {name_after(change.new, changes[at:]): at for at, change in added}
