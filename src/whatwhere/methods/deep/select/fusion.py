"""Comparing two sets of objects of one picture, and fusing them into one."""

from dataclasses import replace

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.classify.decision import SUREST

SAME = 0.5
"""Boxes of this IoU are one object."""

NESTED = 0.6
"""After fusion, an object drops out if it and a surer one share this much of either."""


def matches(objects: Candidates, others: Candidates, *, by_name: bool = False) -> Ints:
    """(objects,) the number of each one's match among the others, or -1. The first pick first."""
    ious, found = box_ious(objects.boxes, others.boxes), np.full(len(objects), -1)
    if by_name:
        ious *= objects.labels[:, None] == others.labels
    for number in np.flatnonzero((ious >= SAME).any(axis=1)).tolist():
        if ious[number].max() >= SAME:
            found[number] = ious[number].argmax()
            ious[:, found[number]] = 0
    return found


def fused(first: Candidates, second: Candidates, weights: Floats) -> Candidates:
    """The weighted mean of two opinions, where an object that one lacks has a score of 0 from it.

    An object of both has the first's outline, unless that weighs less, and the second's logits.

    Args:
        weights: (classes,) those of the first.
    """
    pairs = matches(first, second)
    paired, partners = pairs >= 0, pairs[pairs >= 0]
    weight = weights[first.labels]
    scores, others = first.scores * weight, second.scores * (1 - weights[second.labels])
    scores[paired] = others[partners] = np.minimum(scores[paired] + others[partners], SUREST)
    logits = first.cues["logits"].copy()
    logits[paired] = second.cues["logits"][partners]
    kept = np.ones(len(second), bool)
    kept[partners] = weight[paired] < 0.5
    joined = Candidates.joined(
        [
            replace(first, scores=scores).with_cues(logits=logits)[~paired | (weight >= 0.5)],
            replace(second, scores=others)[kept],
        ]
    ).best_first()
    return joined[_unnested(joined)]


def _unnested(objects: Candidates) -> Bools:
    nested = np.triu(np.maximum(objects.within, objects.within.T) > NESTED, 1)
    kept = np.ones(len(objects), bool)
    for number in np.flatnonzero(nested.any(axis=1)).tolist():
        if kept[number]:
            kept &= ~nested[number]
    return kept
