"""A training set as ``deep`` reads it: from the cache, on every core of this machine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from whatwhere.arrays import Arrays
from whatwhere.methods.deep.anomaly import AnomalyMap, NormalModels
from whatwhere.methods.deep.classifier import PictureFeatures
from whatwhere.methods.deep.description import Description
from whatwhere.methods.method import TrainingSet
from whatwhere.runtime.parallel import Workers

T = TypeVar("T")
R = TypeVar("R")


def out_of_fold(
    signatures: Arrays, fold: int, normal_models: NormalModels | None
) -> tuple[Description, AnomalyMap | None]:
    """A training picture, with its anomalies as found without the negatives of its own fold."""
    description = Description(signatures)
    if normal_models is None:
        return description, None
    return description, AnomalyMap.of(description, normal_models.for_fold(fold))


@dataclass(frozen=True)
class Reader:
    """Reads training pictures by index."""

    training: TrainingSet
    normal_models: NormalModels | None

    def map(self, step: Callable[[T], R], items: Sequence[T], doing: str) -> Iterable[R]:
        """``step`` of each item, in order, on threads."""
        answers = Workers(self.training.workers.jobs).map(step, items, light=True)
        return self.training.progress.track(answers, doing, len(items))

    def description(self, index: int) -> Description:
        return Description(self.training.signatures[index])

    def with_anomalies(self, index: int) -> tuple[Description, AnomalyMap | None]:
        fold = int(self.training.folds[index])
        return out_of_fold(self.training.signatures[index], fold, self.normal_models)

    def features(self, index: int) -> PictureFeatures:
        return PictureFeatures.of(*self.with_anomalies(index))
