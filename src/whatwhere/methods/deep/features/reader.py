"""A training set as ``deep`` reads it: from the cache, on threads or on the workers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from whatwhere.arrays import Arrays
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.background.fitting import NormalModels
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.method import TrainingSet, WorkingPicture
from whatwhere.runtime.parallel import Workers

T = TypeVar("T")
R = TypeVar("R")

Step = Callable[[WorkingPicture, Description, T], R]
"""Work on one picture that needs its pixels, and something that is given for it."""


@dataclass(frozen=True)
class Reader:
    """Reads training pictures by index. It keeps their anomaly maps, so it is for a sample."""

    training: TrainingSet
    normal_models: NormalModels | None = None
    _anomalies: dict[int, AnomalyMap] = field(default_factory=dict)

    def description(self, index: int) -> Description:
        return Description(self.training.signatures[index])

    def with_anomalies(self, index: int) -> tuple[Description, AnomalyMap | None]:
        """Its anomalies are found without the negatives of its own fold."""
        description = self.description(index)
        if self.normal_models and index not in self._anomalies:
            normal = self.normal_models.for_fold(int(self.training.folds[index]))
            self._anomalies[index] = AnomalyMap.of(description, normal)
        return description, self._anomalies.get(index)

    def to_locate(self, index: int) -> tuple[Description, AnomalyMap | None]:
        """The same, but a labelled picture is set against all the negatives.

        Those of its own group show best what is normal there, such as the same smear of grease.
        """
        if not self.normal_models or self.training.targets.negative[index]:
            return self.with_anomalies(index)
        description = self.description(index)
        return description, AnomalyMap.of(description, self.normal_models.whole)

    def map(self, step: Callable[[T], R], items: Sequence[T], doing: str) -> Iterable[R]:
        """``step`` of each item, in order, on threads."""
        answers = Workers(self.training.workers.jobs).map(step, items, light=True)
        return self.training.progress.track(answers, doing, len(items))

    def on_workers(self, step: Step[T, R], given: Mapping[int, T], doing: str) -> dict[int, R]:
        """By picture index, as what is ``given`` is."""
        training = self.training
        signatures, pictures = training.signatures, training.pictures
        tasks = [(pictures[i : i + 1], signatures[i : i + 1], own) for i, own in given.items()]
        answers = training.workers.map(partial(_run, step), tasks)
        return dict(zip(given, training.progress.track(answers, doing, len(tasks)), strict=True))


def _run(step: Step[T, R], task: tuple[Sequence[WorkingPicture], Sequence[Arrays], T]) -> R:
    [picture], [signatures], given = task
    return step(picture, Description(signatures), given)
