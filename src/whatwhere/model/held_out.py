"""What models that never saw a picture made of it, which sets calibration and thresholds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.data.splits import learnable_elsewhere
from whatwhere.data.targets import Targets
from whatwhere.methods.method import Scores, TrainingSet
from whatwhere.model.answers import Answers, bags_of
from whatwhere.model.calibration import Calibration, calibrate
from whatwhere.model.decision import DecisionRule, fit_rule, quantiles
from whatwhere.runtime.wording import counted, listed

STRANGERS = (
    "The model learned from no negative pictures, so it may give one of its labels to a picture "
    "of something else, even with a high score. If such pictures can occur, add some as negatives."
)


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
        # Labels that are the same for every picture can be neither checked nor calibrated. With
        # no classes, the negatives still give the scale for `unusual`.
        judged &= given.classes > 1 or negatives
        fitted = judged & (given.classes > 0)
        calibration = calibrate(
            rows["logits"][fitted], given[fitted], exclusive=given.exclusive, negatives=negatives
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

    def findings(
        self, classes: Sequence[str], recall: float | None, bursts: Sequence[str | None] = ()
    ) -> Iterator[str]:
        """How well the model does, what ``recall`` costs, and what cannot be relied on.

        With each picture's burst, a burst counts once, as it does in the report.
        """
        if len(classes) + self.negatives > 1:
            yield from self._figures(classes, recall, bursts)
        if not self.negatives:
            yield self._on_strangers(self.rule(recall).ood_limit)

    def _on_strangers(self, limit: float) -> str:
        risk = "With no negative pictures, the model may give a label to a picture of anything."
        if math.isinf(limit):
            return risk
        strange = (self.ood_scores[self.targets.known] > limit).sum()
        return (
            f"{risk} It refuses only those that look strangest, which would also take the labels "
            f"of {counted(strange, 'held-out picture')}."
        )

    def _figures(
        self, classes: Sequence[str], recall: float | None, bursts: Sequence[str | None]
    ) -> Iterator[str]:
        sizes = self.targets.matrix.sum(axis=0)
        if unchecked := [label for label, size in zip(classes, sizes, strict=True) if not size]:
            yield (
                "Too few pictures or groups to hold any out, so the probabilities are unchecked "
                f"for: {listed(unchecked)}."
            )
        if not sizes.any():
            return
        bags = bags_of(bursts or [None] * len(self.targets))
        answers = self._answers(self.rule(recall), bags)
        noun = "pictures or bursts" if any(bursts) else "pictures"
        yield f"On held-out pictures, {_tally(answers, noun)}."
        if answers.learned_nothing:
            yield "That is no better than chance: nothing was learned from these labels."
        if recall is None:
            return
        plain = _tally(self._answers(self.rule(None), bags), noun)
        yield f"Those figures are with --recall {recall:g}. Without it, {plain}."
        needed = math.ceil(round(recall / (1 - recall), 6)) if recall < 1 else math.inf
        if few := [label for label, size in zip(classes, sizes, strict=True) if size < needed]:
            yield (
                f"Too few pictures to promise that recall on new ones: {listed(few)}. With n "
                "pictures of a class, up to 1 in n + 1 new ones may still be missed."
            )

    def _answers(self, rule: DecisionRule, bags: Ints) -> Answers:
        """By the thresholds alone, which is all that a results folder keeps."""
        judged = self.targets.known
        probabilities = self.probabilities[judged]
        answered = replace(rule, ood_limit=math.inf).decide(probabilities)
        return Answers.of(self.targets.matrix[judged], answered, probabilities, bags[judged])


def _tally(answers: Answers, noun: str) -> str:
    alarms = answers.alarms
    tally = (
        f"{answers.exact:.1%} get exactly their labels and {answers.found:.1%} of labels are "
        f"found, with false alarms on {alarms.sum():,} of {len(alarms):,} {noun}"
    )
    if (negative := ~answers.given.any(axis=1)).any():
        tally += f" ({alarms[negative].sum():,} of {counted(negative.sum(), 'negative one')})"
    return tally
