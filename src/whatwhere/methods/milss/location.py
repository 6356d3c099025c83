"""Where a class is: by the paper's rule, or by votes on superpixels.

The paper returns the most probable segments. But a class's usual background tells it apart as well
as the object does, and often no single segment fits the object. So by default three things vote on
each superpixel: its objectness, the segments that hold it, and its visual words.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from whatwhere.algorithms.milboost.predictor import Stumps
from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.methods.method import Outline, TrainingSet
from whatwhere.methods.milss import superpixels
from whatwhere.methods.milss.objectness import Layout, standardised
from whatwhere.methods.milss.outlines import disjoint_segments, peaks, smoothed_scores
from whatwhere.methods.milss.word_odds import WordOdds

SEGMENT_WEIGHT = 0.3
"""Of the segments' vote; objectness and words weigh 1."""
RIVAL_WEIGHT = 1.0
"""Of the lead that the segments give to another class of the same picture."""
CORRECTION_WEIGHT = 10.0
"""How many of the method's own outlines a corrected one counts for."""


def by_segments(
    signatures: Arrays, logits: Floats, wanted: Sequence[int], most: int
) -> list[Outline]:
    """The most probable segments that carry a class's label (eq. 8) and do not overlap."""
    segments, outlines = signatures["segments"], []
    for label in wanted:
        order = np.argsort(-logits[:, label], kind="stable")
        carriers = order[logits[order].argmax(axis=1) == label]
        outlines += [
            Outline(label, float(expit(logits[row, label])), segments[row, signatures["nodes"]])
            for row in disjoint_segments(segments, carriers, most)
        ]
    return outlines


def by_votes(
    signatures: Arrays, logits: Floats, word_odds: Floats, wanted: Sequence[int], most: int
) -> list[Outline]:
    """The peaks of each class's summed votes."""
    words = np.column_stack([word_odds[c, signatures["words"]].mean(axis=1) for c in wanted])
    found = _peaks(signatures, logits[:, wanted], standardised(words), most)
    return [
        Outline(label, score, _drawn(region, signatures["nodes"]))
        for label, own in zip(wanted, found, strict=True)
        for region, score in own
    ]


def learn_word_odds(training: TrainingSet, pictures: Sequence[int], stumps: Stumps) -> Floats:
    """(classes, words), from corrected outlines and those that the other two votes give."""
    tally = WordOdds(training.targets.classes, training.signatures[pictures[0]]["counts"].shape[1])
    for picture in training.progress.track(pictures, "Learning outlines", len(pictures)):
        signatures = training.signatures[picture]
        labels = np.flatnonzero(training.targets.matrix[picture])
        logits = stumps.of_classes(labels).logits(signatures["counts"])
        found = _peaks(signatures, logits, 0.0, most=1)
        guessed = {c: own[0][0] * 1.0 for c, own in zip(labels.tolist(), found, strict=True)}
        corrected = corrected_shares(training, picture, signatures["nodes"])
        weights = signatures["areas"] / signatures["areas"].mean()
        weight = CORRECTION_WEIGHT if corrected else 1.0
        tally.add(signatures["words"], weight * weights, guessed | corrected)
    return tally.log_odds()


def corrected_shares(training: TrainingSet, picture: int, nodes: Ints) -> dict[int, Floats]:
    """By class, the share of each superpixel that a person's outline covers."""
    height, width = nodes.shape
    return {
        label: superpixels.means(nodes, mask.scaled(width, height).to_array())
        for label, mask in training.corrections.get(picture, {}).items()
    }


def _peaks(
    signatures: Arrays, logits: Floats, words: Floats | float, most: int
) -> list[list[tuple[Bools, float]]]:
    """For each column of the (segments, classes) ``logits``, its regions and their scores."""
    layout = Layout(*(signatures[name] for name in Layout._fields))
    votes = standardised(signatures["segments"].T @ logits)
    behind = votes.max(axis=1, keepdims=True, initial=-np.inf) - votes
    scores = layout.objectness[:, None] + words + SEGMENT_WEIGHT * votes - RIVAL_WEIGHT * behind
    return [peaks(layout, heights, most) for heights in smoothed_scores(layout, scores).T]


def _drawn(region: Bools, nodes: Ints) -> Bools:
    """At twice the superpixels' resolution, with their corners rounded."""
    return np.asarray(cv2.pyrUp(region[nodes].astype(np.float32)) >= 0.5)
