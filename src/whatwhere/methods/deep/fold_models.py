"""Out-of-fold scores: each training picture under the classifiers that never saw its fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from whatwhere.arrays import Arrays
from whatwhere.methods.deep.anomaly import NormalModels
from whatwhere.methods.deep.classifier import BaseClassifiers, BaseScores, PictureFeatures
from whatwhere.methods.deep.reader import out_of_fold
from whatwhere.methods.method import TrainingSet

PICTURES_A_TASK = 32


@dataclass(frozen=True)
class FoldModels:
    """For each fold, the classifiers from the others. It is sent to every worker."""

    classifiers: Sequence[BaseClassifiers]
    normal_models: NormalModels | None

    def score_on_workers(self, training: TrainingSet, pictures: list[int]) -> Iterator[BaseScores]:
        """Some pictures' scores, in order. No other step of learning grows with the pictures."""
        starts = range(0, len(pictures), PICTURES_A_TASK)
        tasks = [
            [(training.signatures[i : i + 1], int(training.folds[i])) for i in some]
            for some in (pictures[start : start + PICTURES_A_TASK] for start in starts)
        ]
        return chain.from_iterable(training.workers.map(self._score, tasks))

    def _score(self, task: list[tuple[Sequence[Arrays], int]]) -> list[BaseScores]:
        return [
            self.classifiers[fold].score(
                PictureFeatures.of(*out_of_fold(signatures, fold, self.normal_models))
            )
            for [signatures], fold in task
        ]
