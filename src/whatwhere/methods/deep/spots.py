"""Spots: the tokens of a picture that are least like those of any negative picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Arrays, Floats, Ints, unit
from whatwhere.learners.novelty import Novelty
from whatwhere.methods.deep.description import Description
from whatwhere.methods.method import TrainingSet

SPOTS = 16
MOST_NEGATIVES = 300
LANDMARKS = 600
MOST_LANDMARKS_A_PICTURE = 60


class Spots(NamedTuple):
    """A picture's novelty, and its peaks.

    Attributes:
        novelty: (tokens,) about 1 where ordinary.
        places: (spots,) the most novel tokens, in that order.
        signatures: (spots, width) the directions in which they depart from the ordinary.
    """

    novelty: Floats
    places: Ints
    signatures: Floats

    @property
    def oddness(self) -> float:
        """The log of the peak and of the spots' mean: a speck counts, and so does a stain."""
        top = self.novelty[self.places] + 1e-3
        return float(np.log(top[0] * top.mean()))

    @property
    def excess(self) -> Floats:
        """(tokens,) from 0 at the picture's median novelty to 1 at its peak."""
        above = np.maximum(self.novelty - np.median(self.novelty), 0)
        return np.asarray(above / max(above.max(), 1e-12))


@dataclass(frozen=True)
class Ordinary:
    """What the negative pictures look like. ``folds`` says whence each landmark came."""

    novelty: Novelty
    folds: Ints

    @classmethod
    def learn(cls, training: TrainingSet, rng: np.random.Generator) -> Self | None:
        """None if there are no negatives."""
        negatives = rng.permutation(np.flatnonzero(~training.targets.any(axis=1)))[:MOST_NEGATIVES]
        if not len(negatives):
            return None

        def tokens(pictures: Ints) -> Iterator[Floats]:
            return (Description(training.signatures[int(index)]).tokens for index in pictures)

        gaussian = Novelty.of_gaussian(tokens(negatives))
        each = min(LANDMARKS // len(negatives), MOST_LANDMARKS_A_PICTURE)
        folds = np.unique(training.folds[negatives])
        # Each fold is covered on its own, so that leaving one out leaves no holes.
        covers = [
            gaussian.covering(tokens(negatives[training.folds[negatives] == fold]), each).landmarks
            for fold in folds
        ]
        novelty = gaussian._replace(landmarks=np.concatenate(covers))
        return cls(novelty, np.repeat(folds, [len(cover) for cover in covers]))

    @classmethod
    def from_state(cls, state: Arrays) -> Self | None:
        if "novelty/mean" not in state:
            return None
        novelty = Novelty(*(state[f"novelty/{name}"] for name in Novelty._fields))
        return cls(novelty, np.zeros(len(novelty.landmarks), np.intp))

    def to_state(self) -> Arrays:
        return {f"novelty/{name}": array for name, array in self.novelty._asdict().items()}

    def spots(self, description: Description, without_fold: int = -1) -> Spots:
        """A picture's spots. One that was trained on names its fold."""
        kept = self.novelty._replace(landmarks=self.novelty.landmarks[self.folds != without_fold])
        white = kept.whiten(description.tokens)
        novelty = kept.squares(white)
        places = np.argsort(-novelty, kind="stable")[:SPOTS]
        return Spots(novelty, places, unit(white[places]))
