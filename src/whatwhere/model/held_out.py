"""What models that never saw a picture made of it, which sets calibration and thresholds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.data.splits import learnable_elsewhere
from whatwhere.data.targets import Targets
from whatwhere.methods.method import Scores, TrainingSet
from whatwhere.model.calibration import Calibration, calibrate
from whatwhere.model.decision import DecisionRule, fit_rule, quantiles
from whatwhere.runtime.wording import counted, listed


def pack_scores(scores: Sequence[Scores | None], classes: int) -> Arrays:
    """The known pictures' out-of-fold scores, as the cache keeps them. NaN stands for none."""
    rows = [one or Scores(np.full(classes, np.nan), np.nan) for one in scores]
    return {
        "scored": np.array([one is not None for one in scores]),
        "logits": np.array([row.logits for row in rows], np.float32),
        "ood": np.array([row.ood_score for row in rows], float),
        "anomaly": np.array([row.anomaly_score for row in rows], float),
    }


@dataclass(frozen=True)
class HeldOut:
    """Out-of-fold scores, with a row for every picture of the job.

    Attributes:
        targets: A picture is ``known`` here if it was scored, and the other folds could teach its
            classes. The other pictures' rows mean nothing.
        probabilities: (pictures, classes).
        ood_scores, anomaly_scores: (pictures,); the latter is NaN where the method gave none.
        negatives: Whether the job has negative pictures.
    """

    targets: Targets
    probabilities: Floats
    ood_scores: Floats
    anomaly_scores: Floats
    calibration: Calibration
    negatives: bool

    @classmethod
    def of(cls, packed: Arrays, training: TrainingSet) -> Self:
        """Calibrate what ``pack_scores`` made."""
        given, rows = training.targets, {}
        for name, array in packed.items():
            rows[name] = np.zeros((len(given), *array.shape[1:]), array.dtype)
            rows[name][given.known] = array
        judged = rows["scored"] & learnable_elsewhere(given, training.folds)
        negatives = bool(given.negative.any())
        calibration = calibrate(
            rows["logits"][judged], given[judged], exclusive=given.exclusive, negatives=negatives
        )
        probabilities = np.zeros(given.matrix.shape)
        probabilities[judged] = calibration.probabilities(rows["logits"][judged])
        targets = Targets(given.matrix & judged[:, None], judged)
        return cls(targets, probabilities, rows["ood"], rows["anomaly"], calibration, negatives)

    def rule(self, recall: float | None) -> DecisionRule:
        """The thresholds, and the limit past which a picture is of no class."""
        judged = self.targets.known
        return fit_rule(
            self.probabilities[judged],
            self.ood_scores[judged],
            self.targets.matrix[judged],
            exclusive=self.calibration.exclusive,
            negatives=self.negatives,
            recall=recall,
        )

    def negative_anomaly_scores(self) -> Floats:
        """How anomalous normal pictures look: the scale for ``unusual``."""
        scores = self.anomaly_scores[self.targets.negative]
        return quantiles(scores[np.isfinite(scores)])

    def anomaly_score(self, picture: int) -> float | None:
        """That of a negative picture, under a normal model that never saw it."""
        score = float(self.anomaly_scores[picture])
        return score if self.targets.negative[picture] and math.isfinite(score) else None

    def findings(self, classes: Sequence[str], recall: float | None) -> Iterator[str]:
        """How well the model does, what ``recall`` costs, and what could not be checked."""
        sizes = self.targets.matrix.sum(axis=0)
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

    def _tally(self, rule: DecisionRule) -> str:
        judged = self.targets.known
        targets = self.targets[judged]
        answers = rule.decide(self.probabilities[judged], self.ood_scores[judged])
        alarms = (answers & ~targets.matrix).sum(axis=1) > 0
        tally = (
            f"{answers[targets.matrix].mean():.1%} of labels are found, with false alarms on "
            f"{alarms.sum():,} of {counted(len(alarms), 'picture')}"
        )
        if (negative := targets.negative).any():
            tally += f" ({alarms[negative].sum():,} of {negative.sum():,} negative ones)"
        return tally
