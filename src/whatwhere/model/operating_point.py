"""Limits that are moved after training, to miss less or to raise fewer false alarms.

A new score is equally likely to fall in each of the n + 1 gaps between n known ones. So a limit
that k of the known ones lie beyond is passed by k + 1 in n + 1 new ones, whatever their spread.
"""

import math
from dataclasses import replace

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.model.decision import EVEN, DecisionRule


def at_threshold(rule: DecisionRule, threshold: float) -> DecisionRule:
    """With one threshold for all classes. Above ½, the best class is no longer given anyway."""
    thresholds = np.full_like(rule.thresholds, threshold)
    return replace(rule, thresholds=thresholds, exclusive=rule.exclusive and threshold <= EVEN)


def reach(rule: DecisionRule, probabilities: Floats) -> Floats:
    """(..., classes): up to which threshold ``at_threshold`` would give each label."""
    anyway = replace(rule, thresholds=np.full_like(rule.thresholds, np.inf)).decide(probabilities)
    return np.where(anyway, np.maximum(probabilities, EVEN), probabilities)


def limit_for_false_alarms(scores: Floats, share: float) -> float:
    """The lowest that at most ``share`` of new negatives are expected to reach.

    It lies just above one of their scores, even in the single precision of an ONNX file.
    """
    highest = np.sort(scores)[-_rank(share, len(scores))]
    return float(np.nextafter(np.float32(highest), np.float32(np.inf)))


def limit_for_recall(scores: Floats, share: float) -> float:
    """The highest that at least ``share`` of new positives are expected to reach."""
    return float(np.sort(scores)[_rank(1 - share, len(scores)) - 1])


def fewest_for(errors: float) -> float:
    """How many scores it takes to promise so small a share of errors."""
    return math.ceil(round(1 / errors - 1, 6)) if errors else math.inf


def _rank(errors: float, count: int) -> int:
    return min(max(math.floor(round(errors * (count + 1), 6)), 1), count)
