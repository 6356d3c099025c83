"""What a finished job tells of the data's own word on its pictures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from whatwhere.outputs.decisions import Verdict
from whatwhere.outputs.records import Record
from whatwhere.outputs.statements import Statement
from whatwhere.outputs.store import Store

_Labels: TypeAlias = frozenset[str] | None


def statements_in(
    store: Store, records: Sequence[Record], verdicts: Mapping[str, Verdict]
) -> dict[str, Statement]:
    """For some decided pictures of a store, with all their copies, as far as it is known."""
    given, stated = with_copies((record.digest, record.entry.given) for record in records), {}
    for record in records:
        # If the job went by a reviewer's labels, only an acceptance shows what the data said.
        shows = verdicts.get(record.digest) is Verdict.ACCEPTED and not record.entry.burst
        if shows or not store.has_learned_from(record.digest):
            objects = record.result.objects if record.example else None
            stated[record.digest] = Statement.of(given[record.digest], objects)
    return stated


def with_copies(pictures: Iterable[tuple[str, _Labels]]) -> dict[str, _Labels]:
    """By digest, the labels of a file and its copies together."""
    merged: dict[str, _Labels] = {}
    for content, labels in pictures:
        known = merged.get(content)
        merged[content] = known if labels is None else labels | (known or frozenset())
    return merged
