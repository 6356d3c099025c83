"""The labels that held-out probabilities speak against."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.data import Entry
from whatwhere.model.decision import doubt
from whatwhere.outputs.records import STRONG_DOUBT, Suspect

FIT_TO_DOUBT, FIT_TO_JUDGE = 0.5, 0.8
"""The shares of pictures that a model must get right, before its strong doubts count, and all.
Between them, the weaker the model, the surer a doubt must be.
Below them, far more of its disputes are its own mistakes than the user's."""


class _Bag(NamedTuple):
    """A picture, or the clearest of a burst, with the probabilities that stand for the whole."""

    place: int
    entry: Entry
    probabilities: Floats


class Doubts:
    """Collects held-out probabilities. A burst is judged as a whole, and so is named once."""

    def __init__(self, classes: Sequence[str], exclusive: bool) -> None:
        self._classes, self._exclusive = classes, exclusive
        self._bags: dict[Hashable, _Bag] = {}

    def add(self, index: int, entry: Entry, probabilities: Floats) -> None:
        """Count the picture at ``index`` in the store."""
        if not self._classes:
            return
        bag = _Bag(index, entry, probabilities)
        key = (entry.burst, entry.given) if entry.burst else index
        earlier = self._bags.get(key, bag)
        clearest = max(earlier, bag, key=lambda one: one.probabilities.max())
        if not self._exclusive:
            either = np.maximum(earlier.probabilities, probabilities)
            clearest = clearest._replace(probabilities=either)
        self._bags[key] = clearest

    def suspects(self) -> list[Suspect]:
        """Those whose likeliest labels are not the given ones, as far as the model can judge."""
        disputed = list(self._disputed())
        right = len(self._bags) - len(disputed)
        if right >= FIT_TO_JUDGE * len(self._bags):
            return disputed
        share = right / len(self._bags)
        least = np.interp(share, (FIT_TO_DOUBT, FIT_TO_JUDGE), (STRONG_DOUBT, FIT_TO_JUDGE))
        return [each for each in disputed if share >= FIT_TO_DOUBT and each.score >= least]

    def _disputed(self) -> Iterator[Suspect]:
        for index, entry, probabilities in self._bags.values():
            given = np.array([label in (entry.given or ()) for label in self._classes])
            suggested, score = doubt(probabilities, given, exclusive=self._exclusive)
            if (suggested != given).any():
                were, should = (tuple(compress(self._classes, row)) for row in (given, suggested))
                yield Suspect(index, entry.name, were, should, score)
