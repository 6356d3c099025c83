"""A training set as ``deep`` reads it: from the cache, on every core of this machine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.spots import Ordinary, Spots
from whatwhere.methods.deep.what import Clues
from whatwhere.methods.method import TrainingSet
from whatwhere.runtime.parallel import Workers

R = TypeVar("R")


@dataclass(frozen=True)
class Reader:
    """Reads training pictures by index."""

    training: TrainingSet
    ordinary: Ordinary | None

    def map(self, step: Callable[[int], R], items: Sequence[int], doing: str) -> Iterable[R]:
        """``step`` of each item, in order, on threads."""
        answers = Workers(self.training.workers.jobs).map(step, items, light=True)
        return self.training.progress.track(answers, doing, len(items))

    def description(self, index: int) -> Description:
        return Description(self.training.signatures[index])

    def spots(self, index: int, description: Description) -> Spots | None:
        """They are found without the negatives of the picture's own fold."""
        fold = int(self.training.folds[index])
        return self.ordinary.spots(description, fold) if self.ordinary else None

    def clues(self, index: int) -> Clues:
        description = self.description(index)
        return Clues.of(description, self.spots(index, description))
