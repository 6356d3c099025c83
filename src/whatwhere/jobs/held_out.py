"""What models that never saw a picture made of it: calibration, thresholds and doubtful labels."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.evaluation.folds import learnable_elsewhere
from whatwhere.learners.calibration import Calibration, calibrate
from whatwhere.learners.decision import DecisionRule, doubt, fit_rule, knots
from whatwhere.methods.method import Evidence, TrainingSet
from whatwhere.runtime.wording import counted, listed
from whatwhere.store.records import Suspect


@dataclass(frozen=True)
class HeldOut:
    """The held-out pictures whose classes the other folds could teach.

    Attributes:
        pictures: (held out,) ascending places among the job's pictures.
        targets, probabilities: (held out, classes).
        strangeness, oddness: (held out,); oddness is NaN where the method gave none.
        negatives: Whether the job has negative pictures.
    """

    pictures: Ints
    targets: Bools
    probabilities: Floats
    strangeness: Floats
    oddness: Floats
    calibration: Calibration
    negatives: bool

    @staticmethod
    def pack(held_out: Mapping[int, Evidence], classes: int) -> Arrays:
        """A method's held-out evidence, in the form that the cache keeps."""
        indices = sorted(held_out)
        evidence = [held_out[index] for index in indices]
        return {
            "indices": np.array(indices, np.int64),
            "logits": np.array([e.logits for e in evidence], np.float32).reshape(-1, classes),
            "strangeness": np.array([e.strangeness for e in evidence], float),
            "oddness": np.array([e.oddness for e in evidence], float),
        }

    @classmethod
    def of(cls, packed: Arrays, training: TrainingSet, places: Ints) -> Self:
        """Calibrate. ``places`` are those of the training pictures among the job's."""
        telling = learnable_elsewhere(training.targets, training.folds)[packed["indices"]]
        kept = {name: array[telling] for name, array in packed.items()}
        labels = training.targets.sum(axis=1)
        negatives, targets = bool((labels == 0).any()), training.targets[kept["indices"]]
        calibration = calibrate(
            kept["logits"], targets, exclusive=bool(labels.max() == 1), negatives=negatives
        )
        return cls(
            pictures=places[kept["indices"]],
            targets=targets,
            probabilities=calibration.probabilities(kept["logits"]),
            strangeness=kept["strangeness"],
            oddness=kept["oddness"],
            calibration=calibration,
            negatives=negatives,
        )

    def row(self, picture: int) -> int | None:
        """Where a picture of the job stands in the arrays, if it was held out."""
        row = int(np.searchsorted(self.pictures, picture))
        return row if row < len(self.pictures) and self.pictures[row] == picture else None

    def rule(self, recall: float | None) -> DecisionRule:
        """The thresholds, and the limit past which a picture is of no class."""
        return fit_rule(
            self.probabilities,
            self.strangeness,
            self.targets,
            exclusive=self.calibration.exclusive,
            negatives=self.negatives,
            recall=recall,
        )

    def negative_oddness(self) -> Floats:
        """How odd ordinary pictures look: the scale for ``unusual``."""
        return knots(self.oddness[~self.targets.any(axis=1) & np.isfinite(self.oddness)])

    def findings(self, classes: Sequence[str], recall: float | None) -> Iterator[str]:
        """How well the model does, what ``recall`` costs, and what could not be checked."""
        sizes = self.targets.sum(axis=0)
        if unchecked := [label for label, size in zip(classes, sizes, strict=True) if not size]:
            yield (
                "Too few pictures or groups to hold any out, so the probabilities are unchecked "
                f"for: {listed(unchecked)}."
            )
        if not sizes.any():
            return
        yield f"On held-out pictures, {self._tally(self.rule(recall))}."
        if recall is None:
            return
        yield f"That is with --recall {recall:g}. Without it, {self._tally(self.rule(None))}."
        needed = math.ceil(round(recall / (1 - recall), 6)) if recall < 1 else math.inf
        if few := [label for label, size in zip(classes, sizes, strict=True) if size < needed]:
            yield (
                f"Too few pictures to promise that recall on new ones: {listed(few)}. With n "
                "pictures of a class, up to 1 in n + 1 new ones may still be missed."
            )

    def suspects(self, classes: Sequence[str], names: Sequence[str]) -> list[Suspect]:
        """The pictures whose labels are not the held-out answer, worst first."""
        suspects = []
        for picture, given, probabilities in zip(
            self.pictures.tolist(), self.targets, self.probabilities, strict=True
        ):
            suggested, score = doubt(probabilities, given, exclusive=self.calibration.exclusive)
            if (suggested != given).any():
                labels = [tuple(compress(classes, x)) for x in (given, suggested)]
                suspects.append(Suspect(picture, names[picture], labels[0], labels[1], score))
        return sorted(suspects, key=lambda suspect: -suspect.score)

    def _tally(self, rule: DecisionRule) -> str:
        answers = rule.decide(self.probabilities, self.strangeness)
        alarms = (answers & ~self.targets).sum(axis=1) > 0
        tally = (
            f"{answers[self.targets].mean():.1%} of labels are found, with false alarms on "
            f"{alarms.sum():,} of {counted(len(alarms), 'picture')}"
        )
        negative = ~self.targets.any(axis=1)
        if negative.any():
            tally += f" ({alarms[negative].sum():,} of {negative.sum():,} negative ones)"
        return tally
