"""A job's pictures as a review left them. The store keeps the model's own answers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from whatwhere.outputs.decisions import Decision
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
        """A decision that names a class which the job does not have is passed over."""
        result = record.result
        if decision is None or any(o.label not in result.scores for o in decision.objects):
            return cls(record, result, None)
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
    def state(self) -> str | None:
        """The verdict on it, or "example"."""
        if self.decision:
            return self.decision.verdict.value
        return "example" if self.record.example else None


def reviewed_pictures(store: Store, decisions: Mapping[str, Decision]) -> Iterator[Reviewed]:
    """Every picture, in order, without its candidates."""
    return (Reviewed.of(record, decisions.get(record.digest)) for record in store.records())
