"""The order in which pictures are put before a reviewer."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from whatwhere.data.labels import tidy
from whatwhere.outputs.decisions import Verdict
from whatwhere.outputs.records import Record

UNDECIDED = "undecided"
ANY_STATE = "all"
STATES = (UNDECIDED, *map(str, Verdict), ANY_STATE)
ORDERS = ("least sure", "name", "highest score", "lowest score")
# A given "none of them" is wrong less often than an outline with the same doubt.
EMPTY_WEIGHT = 0.25

_NUMBER = re.compile(r"\d+")


class QueueItem(NamedTuple):
    """A picture's number in the store, and what it is found by.

    Attributes:
        names: Its own and those of its copies, in lower case, a line each.
        score: That of its best object.
    """

    number: int
    labels: tuple[str, ...]
    names: str
    score: float
    example: bool

    @property
    def has_copies(self) -> bool:
        return "\n" in self.names

    def matches(self, search: str) -> bool:
        """Whether each of some words is part of its name."""
        return all(
            word in self.names for word in tidy(search).casefold().replace("\\", "/").split()
        )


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
    return EMPTY_WEIGHT * max((record.held_out or record.result.scores).values(), default=0)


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
    ranked = sorted((-doubt(r), n, r.digest, _item(n, r)) for n, r in enumerate(records))
    items: dict[str, QueueItem] = {}
    for *_, content, item in ranked:
        first = items.setdefault(content, item)
        if first is not item:
            items[content] = first._replace(names=f"{first.names}\n{item.names}")
    return items


def _item(number: int, record: Record) -> QueueItem:
    score = max((found.score for found in record.result.objects), default=0)
    names = tidy(record.entry.name).casefold()
    return QueueItem(number, proposed_labels(record), names, score, record.example)


def ordered(items: Mapping[str, QueueItem], order: str) -> list[tuple[str, QueueItem]]:
    """In one of ``ORDERS``; by default the first."""
    keys: dict[str, Callable[[QueueItem], Any]] = {
        "name": lambda item: _NUMBER.sub(lambda digits: digits[0].zfill(20), item.names),
        "highest score": lambda item: -item.score,
        "lowest score": lambda item: item.score,
    }
    pairs = list(items.items())
    return sorted(pairs, key=lambda pair: keys[order](pair[1])) if order in keys else pairs


def states(items: Mapping[str, QueueItem], verdicts: Mapping[str, Verdict]) -> dict[str, str]:
    """Of each of the job's pictures. An example counts as accepted."""
    return {
        content: verdicts.get(content, Verdict.ACCEPTED if item.example else UNDECIDED)
        for content, item in items.items()
    }


def tally(states: Mapping[str, str]) -> dict[str, int]:
    """How many pictures are in each state."""
    counts = Counter(states.values())
    return {str(state): counts[state] for state in (*Verdict, UNDECIDED)}
