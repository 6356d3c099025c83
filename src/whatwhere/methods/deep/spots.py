"""Spots: the tokens of a picture that are least like those of any negative picture."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Arrays, Floats, Ints, unit
from whatwhere.learners.novelty import Moments, Novelty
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
    """What the negative pictures look like: all of them, and in training all but each fold's.

    A picture's tokens share much, so the covariance alone would know one that it was fitted to.
    """

    novelty: Novelty
    without: Mapping[int, Novelty]

    @classmethod
    def learn(cls, training: TrainingSet, rng: np.random.Generator) -> Self | None:
        """None if there are no negatives."""
        negatives = rng.permutation(np.flatnonzero(~training.targets.any(axis=1)))[:MOST_NEGATIVES]
        if not len(negatives):
            return None

        def tokens(pictures: Ints) -> Iterator[Floats]:
            return (Description(training.signatures[int(index)]).tokens for index in pictures)

        folds = training.folds[negatives]
        by_fold = {int(fold): negatives[folds == fold] for fold in np.unique(folds)}
        moments = {fold: Moments.of(tokens(pictures)) for fold, pictures in by_fold.items()}
        gaussian = Novelty.of(Moments.total(moments.values()))
        each = min(LANDMARKS // len(negatives), MOST_LANDMARKS_A_PICTURE)
        # Each fold is covered on its own, so that leaving one out leaves no holes.
        covers = {fold: [*gaussian.cover(tokens(by_fold[fold]), each)] for fold in by_fold}

        def fit(without: int) -> Novelty:
            kept = by_fold.keys() - {without} or by_fold.keys()
            landmarks = (landmark for fold in sorted(kept) for landmark in covers[fold])
            return Novelty.of(Moments.total(moments[fold] for fold in sorted(kept)), landmarks)

        return cls(fit(-1), {fold: fit(fold) for fold in by_fold})

    @classmethod
    def from_state(cls, state: Arrays) -> Self | None:
        if "novelty/mean" not in state:
            return None
        return cls(Novelty(*(state[f"novelty/{name}"] for name in Novelty._fields)), {})

    def to_state(self) -> Arrays:
        return {f"novelty/{name}": array for name, array in self.novelty._asdict().items()}

    def spots(self, description: Description, without_fold: int = -1) -> Spots:
        """A picture's spots. One that was trained on names its fold."""
        kept = self.without.get(without_fold, self.novelty)
        white = kept.whiten(description.tokens)
        novelty = kept.squares(white)
        places = np.argsort(-novelty, kind="stable")[:SPOTS]
        return Spots(novelty, places, unit(white[places]))
