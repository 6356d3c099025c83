"""The order in which pictures are put before a reviewer."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from whatwhere.store.decisions import Verdict
from whatwhere.store.records import Record

UNDECIDED = "undecided"
ANY_STATE = "all"
STATES = (UNDECIDED, *map(str, Verdict), ANY_STATE)


class Place(NamedTuple):
    """A picture's number in the store, and the labels that it is filed under."""

    number: int
    labels: tuple[str, ...]


def proposed_labels(record: Record) -> tuple[str, ...]:
    """What accepting a picture vouches for: the given or else predicted labels, and objects'."""
    given = record.result.labels if record.entry.labels is None else sorted(record.entry.labels)
    return tuple(dict.fromkeys([*(found.label for found in record.result.objects), *given]))


def sureness(record: Record) -> float:
    """How far a picture can be trusted as it stands, in [0, 1]: as far as its weakest label.

    A label counts for the score of its best outline, and for nothing without one. A picture
    without labels is as sure as its likeliest class is unlikely.
    """
    objects = record.result.objects
    probabilities = record.held_out or record.result.scores
    return min(
        (
            max((found.score for found in objects if found.label == label), default=0.0)
            for label in proposed_labels(record)
        ),
        default=1 - max(probabilities.values()),
    )


def least_sure_first(records: Iterable[Record]) -> dict[str, Place]:
    """Pictures by content hash. Copies of one file share a decision, and come up once."""
    ranked = sorted(
        (sureness(record), number, record.digest, proposed_labels(record))
        for number, record in enumerate(records)
    )
    places: dict[str, Place] = {}
    for _, number, content, labels in ranked:
        places.setdefault(content, Place(number, labels))
    return places


def tally(places: Mapping[str, Place], verdicts: Mapping[str, Verdict]) -> dict[str, int]:
    """How many of the job's pictures are in each state."""
    decided = [verdict for content, verdict in verdicts.items() if content in places]
    counts = {str(verdict): decided.count(verdict) for verdict in Verdict}
    return counts | {UNDECIDED: len(places) - len(decided)}
