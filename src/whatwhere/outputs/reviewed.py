"""A job's pictures as a review left them. The store keeps the model's own answers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from whatwhere.outputs.checked import with_checks
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.decisions import Decision, Decisions
from whatwhere.outputs.origin import renaming_of
from whatwhere.outputs.records import Record
from whatwhere.outputs.store import Store
from whatwhere.results import Result


class Reviewed(NamedTuple):
    """A picture, its result with the objects that a person left it, and their decision."""

    record: Record
    result: Result
    decision: Decision | None

    @classmethod
    def of(cls, record: Record, decision: Decision | None) -> Self:
        result = record.result
        if decision is None:
            return cls(record, with_checks(result, record.checks), None)
        settled = replace(result, objects=decision.apply(result).objects, doubtful=())
        return cls(record, settled, decision)

    @property
    def rejected(self) -> bool:
        """Its objects were wrong, and nobody has said what the right ones are."""
        return self.decision is not None and not self.decision.approved

    @property
    def vouched(self) -> bool:
        """A person drew or approved its objects."""
        return self.decision.approved if self.decision else self.record.example

    @property
    def named(self) -> set[str]:
        """The classes that a person has given to it or to its objects."""
        if self.decision:
            return set(self.decision.labels)
        return {check.label for check in self.record.checks if check.label}

    @property
    def state(self) -> str | None:
        """The verdict on it, or "example"."""
        if self.decision:
            return self.decision.verdict.value
        return "example" if self.record.example else None


class RenamedStore(Store):
    """A store with the review's names for its classes, and with its checks on single objects."""

    def __init__(self, out: Path, *, bound_for: Path | None = None, as_given: bool = False) -> None:
        changes = Decisions(bound_for or out).class_changes()
        self._checks = Checks(bound_for or out).all()
        super().__init__(out, bound_for=bound_for, as_given=as_given)
        self._names = names = renaming_of(out, self.job.classes, changes)
        self.job, self.suspects = names.job(self.job), tuple(map(names.suspect, self.suspects))
        self.unread = tuple(each._replace(entry=names.entry(each.entry)) for each in self.unread)

    def _record(self, *row: Any) -> Record:
        record = self._names.record(super()._record(*row))
        checks = self._checks.get(record.digest)
        return replace(record, checks=checks) if checks else record


def reviewed_pictures(store: Store, decisions: Mapping[str, Decision]) -> Iterator[Reviewed]:
    """Every picture, in order, without its candidates."""
    return (Reviewed.of(record, decisions.get(record.digest)) for record in store.records())
