"""The answer for a burst or a clip, from those for its frames."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from whatwhere.outputs.records import Record
from whatwhere.results import Result


def clarity(result: Result) -> tuple[float, float]:
    """The best frame has the surest object or, where there is none, the likeliest class."""
    surest = max((found.score for found in result.objects), default=-1.0)
    return surest, max(result.scores.values(), default=0.0)


@dataclass
class Burst:
    """What its frames have between them.

    Attributes:
        given: The user's labels; None if it has none.
        predicted: The classes that the model sees in any frame.
        held_out: The same, by models that had not learned from it. None if there are none.
        outlined: The classes that have an object in any frame, whatever its length.
        score: The highest probability of a class in a frame.
        count: The most objects in one frame.
        best: The name of the best frame.
    """

    pictures: int = 0
    given: frozenset[str] | None = None
    predicted: set[str] = field(default_factory=set)
    held_out: frozenset[str] | None = None
    outlined: set[str] = field(default_factory=set)
    score: float = 0.0
    count: int = 0
    best: str = ""
    _clarity: tuple[float, float] = (-2.0, 0.0)

    def add(self, given: frozenset[str] | None, result: Result) -> None:
        """Take in one more frame."""
        self.pictures += 1
        if given is not None:
            self.given = given | (self.given or frozenset())
        self.predicted.update(result.labels)
        self.outlined.update((found.label for found in result.objects), result.dismissed)
        self.score = max([self.score, *result.scores.values()])
        self.count = max(self.count, len(result.objects))
        if clarity(result) > self._clarity:
            self.best, self._clarity = result.picture, clarity(result)

    @property
    def not_found(self) -> frozenset[str]:
        """The given labels for which no frame has an object."""
        return (self.given or frozenset()) - self.outlined


def bursts_of(pictures: Iterable[tuple[Record, Result]]) -> dict[str, Burst]:
    """Each burst by name, in order, from records and their results as they now stand."""
    bursts: dict[str, Burst] = {}
    for record, result in pictures:
        if record.entry.burst:
            burst = bursts.setdefault(record.entry.burst, Burst())
            burst.add(record.entry.given, result)
            if record.held_out_labels is not None:
                burst.held_out = frozenset(record.held_out_labels).union(burst.held_out or ())
    return bursts
