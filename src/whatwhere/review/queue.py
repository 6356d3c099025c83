"""The order in which pictures are put before a reviewer."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from whatwhere.outputs.decisions import Verdict
from whatwhere.outputs.records import Record

UNDECIDED = "undecided"
ANY_STATE = "all"
STATES = (UNDECIDED, *map(str, Verdict), ANY_STATE)
# A given "none of them" is wrong less often than an outline with the same doubt.
EMPTY_WEIGHT = 0.25


class QueueItem(NamedTuple):
    """A picture's number in the store, and the labels that it is filed under."""

    number: int
    labels: tuple[str, ...]


def proposed_labels(record: Record) -> tuple[str, ...]:
    """What accepting a picture vouches for: the given or else predicted labels, and objects'."""
    given = record.result.labels if record.entry.labels is None else sorted(record.entry.labels)
    if record.entry.burst_labels:
        given = ()  # Its burst shows them, and it may not.
    return tuple(dict.fromkeys([*(found.label for found in record.result.objects), *given]))


def doubt(record: Record) -> float:
    """Roughly how many mistakes a picture holds: the sum of the doubts on its labels.

    Without labels, it grows with the probability of the likeliest class.
    """
    if labels := proposed_labels(record):
        return sum(1 - _trust(record, label) for label in labels)
    return EMPTY_WEIGHT * max((record.held_out or record.result.scores).values())


def _trust(record: Record, label: str) -> float:
    """Its objects' mean score by area, down to half where a held-out model missed the label.

    That is divided by the number of its pieces, each counting as its share of the best score:
    an outline in many sure pieces is seldom right.
    """
    objects = [found for found in record.result.objects if found.label == label]
    areas = [found.mask.area for found in objects]
    score = sum(o.score * area for o, area in zip(objects, areas, strict=True)) / (sum(areas) or 1)
    if score:
        score *= max(o.score for o in objects) / sum(o.score for o in objects)
    return score * (1 + record.held_out.get(label, 1)) / 2 if record.held_out else score


def least_sure_first(records: Iterable[Record]) -> dict[str, QueueItem]:
    """Pictures by content hash. Copies of one file share a decision, and come up once."""
    ranked = sorted(
        (-doubt(record), number, record.digest, proposed_labels(record))
        for number, record in enumerate(records)
    )
    items: dict[str, QueueItem] = {}
    for _, number, content, labels in ranked:
        items.setdefault(content, QueueItem(number, labels))
    return items


def tally(items: Mapping[str, QueueItem], verdicts: Mapping[str, Verdict]) -> dict[str, int]:
    """How many of the job's pictures are in each state."""
    decided = [verdict for content, verdict in verdicts.items() if content in items]
    counts = {str(verdict): decided.count(verdict) for verdict in Verdict}
    return counts | {UNDECIDED: len(items) - len(decided)}
