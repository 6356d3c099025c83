"""A job that has changed little goes on from the model in its results folder.

It starts from the last model that was learned from nothing, never from one that itself went on, so
that small changes cannot add up unnoticed. That model's checkpoint is in the cache, under the
parameters of each model that came of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.jobs.indexing import IndexedPicture
from whatwhere.jobs.training_set import example_key
from whatwhere.methods.extractor import LEARN
from whatwhere.methods.method import Parameters, TrainingSet, WarmStart
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.tensors import digest, digest_arrays, nest, under

MOST_CHANGED = 0.05
"""The share of any class's pictures, or of the negatives, that may have come, gone or moved."""

MOST_NEW_EXAMPLES, NEW_EXAMPLES_SHARE = 30, 0.2
"""More than either, in pictures or of the labelled ones, are worth learning from nothing."""


@dataclass(frozen=True)
class Checkpoint:
    """What a method left to start from, and what it had learned that from."""

    arrays: Arrays

    @classmethod
    def of(cls, left: Arrays, pictures: Sequence[IndexedPicture], training: TrainingSet) -> Self:
        known = {
            name: own[training.targets.known] for name, own in _taught(pictures, training).items()
        }
        return cls(nest("left/", left) | known)

    @classmethod
    def behind(cls, parameters: Parameters, learner: str, cache: Cache) -> Self | None:
        """That of a model, if the cache has it and the ``learner_key`` is still the same."""
        arrays = cache.get(LEARN, _key(parameters, learner))
        return cls(arrays) if arrays else None

    def keep(self, parameters: Parameters, learner: str, cache: Cache) -> None:
        cache.put(LEARN, _key(parameters, learner), self.arrays)

    def start(self, pictures: Sequence[IndexedPicture], training: TrainingSet) -> WarmStart | None:
        """None if too much has changed, or if an example that it learned from no longer stands."""
        now, then = _taught(pictures, training), self.arrays
        places = {identity: index for index, identity in enumerate(then["pictures"].tolist())}
        indices = np.array([places.get(identity, -1) for identity in now["pictures"].tolist()])
        if not np.isin(then["examples"], [0, *now["examples"]]).all():
            return None
        is_new = ~np.isin(now["examples"], [0, *then["examples"]])
        before = then["outcomes"][indices] & (indices >= 0)[:, None]
        gone = ~np.isin(then["pictures"], now["pictures"])
        changed = (before != now["outcomes"])[~is_new].sum(0) + then["outcomes"][gone].sum(0)
        labelled = np.count_nonzero(training.targets.matrix.any(axis=1))
        if (changed > np.rint(MOST_CHANGED * then["outcomes"].sum(axis=0))).any():
            return None
        if is_new.sum() > min(MOST_NEW_EXAMPLES, NEW_EXAMPLES_SHARE * labelled):
            return None
        return WarmStart(under("left/", then), indices, np.flatnonzero(is_new).tolist())


def _key(parameters: Parameters, learner: str) -> str:
    return digest("checkpoint", learner, digest_arrays(parameters.to_arrays()))


def _taught(pictures: Sequence[IndexedPicture], training: TrainingSet) -> Arrays:
    """For each picture: its outcomes, and short digests of its pixels and of its objects, or 0."""
    identities = [picture.file.identity for picture in pictures]
    examples = np.zeros(len(pictures), np.int64)
    for index, objects in training.examples.items():
        examples[index] = _short(digest(identities[index], example_key(objects)))
    short = np.array(list(map(_short, identities)), np.int64)
    return {"pictures": short, "outcomes": training.targets.outcomes, "examples": examples}


def _short(hexadecimal: str) -> int:
    return int(hexadecimal[:15], 16)
