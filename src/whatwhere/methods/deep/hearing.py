"""Each training picture before the scorers that never saw its fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.deep import what
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.spots import Ordinary
from whatwhere.methods.method import TrainingSet

PICTURES_A_TASK = 32


class Hearing(NamedTuple):
    """The first three arguments of ``what.evidence``."""

    opinions: Floats
    unlike: Floats
    oddness: float | None


@dataclass(frozen=True)
class Juries:
    """For each fold, the scorers from the others. It is sent to every worker."""

    by_fold: Sequence[Arrays]
    ordinary: Ordinary | None

    def hear(self, clues: what.Clues, fold: int) -> Hearing:
        state = self.by_fold[fold]
        unlike = what.strangeness(clues.gist, state)
        return Hearing(what.opinions(clues, state), unlike, clues.oddness)

    def hear_all(self, training: TrainingSet) -> Iterator[Hearing]:
        """Every picture, in order. No other step of learning grows with the pictures."""
        starts = range(0, len(training.folds), PICTURES_A_TASK)
        spans = (slice(start, start + PICTURES_A_TASK) for start in starts)
        tasks = [(training.signatures[span], training.folds[span].tolist()) for span in spans]
        return chain.from_iterable(training.workers.map(self._hear_some, tasks))

    def _hear_some(self, task: tuple[Sequence[Arrays], list[int]]) -> list[Hearing]:
        hearings = []
        for signatures, fold in zip(*task, strict=True):
            description = Description(signatures)
            spots = self.ordinary.spots(description, fold) if self.ordinary else None
            hearings.append(self.hear(what.Clues.of(description, spots), fold))
        return hearings
