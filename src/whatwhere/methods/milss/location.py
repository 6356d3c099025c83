"""Where a class is: by the paper's rule, or by votes on superpixels.

The paper returns the most probable segments. But a class's usual background tells it apart as well
as the object does, and often no single segment fits the object. So by default three things vote on
each superpixel: its objectness, the segments that hold it, and its visual words.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.objectness import Layout, standardised
from whatwhere.algorithms.figure_ground.outlines import (
    disjoint_segments,
    drawn,
    local_level,
    peaks,
    smoothed_scores,
)
from whatwhere.algorithms.milboost.predictor import Stumps
from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.methods.method import Outline, TrainingSet
from whatwhere.methods.milss.word_odds import WordOdds


class Voting(NamedTuple):
    """The weights of the votes, against 1 for the words', and the level of the outline.

    Attributes:
        rivals: Of the lead that the segments give to another class of the same picture.
    """

    objectness: float
    segments: float
    rivals: float
    local_level: bool


VOTINGS = {"words": Voting(0.6, 0.15, 0.0, True), "votes": Voting(1.0, 0.3, 1.0, False)}
"""By the setting ``location``."""
ROUNDS = 2
"""Of outlining the training pictures. Words vote from the second on."""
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
    signatures: Arrays,
    logits: Floats,
    word_odds: Floats,
    wanted: Sequence[int],
    most: int,
    voting: Voting,
) -> list[Outline]:
    """The peaks of each class's summed votes."""
    found = _peaks(signatures, logits[:, wanted], word_odds[list(wanted)], most, voting)
    return [
        Outline(label, score, drawn(region, signatures["nodes"]))
        for label, own in zip(wanted, found, strict=True)
        for region, score in own
    ]


def learn_word_odds(training: TrainingSet, pictures: Sequence[int], stumps: Stumps) -> Floats:
    """(classes, words), from corrected outlines and those that the votes so far give."""
    shape = training.targets.classes, training.signatures[pictures[0]]["counts"].shape[1]
    word_odds: Floats = np.zeros(shape)
    for _ in range(ROUNDS):
        tally = WordOdds(*shape)
        for picture in training.progress.track(pictures, "Learning outlines", len(pictures)):
            signatures = training.signatures[picture]
            corrected = corrected_shares(training, picture, signatures["nodes"])
            guessed = {}
            if len(labels := np.flatnonzero(training.targets.matrix[picture])):
                logits = stumps.of_classes(labels).logits(signatures["counts"])
                found = _peaks(signatures, logits, word_odds[labels], 1, VOTINGS["words"])
                guessed = {int(c): own[0][0] * 1.0 for c, own in zip(labels, found, strict=True)}
            weights = signatures["areas"] / signatures["areas"].mean()
            weight = CORRECTION_WEIGHT if corrected else 1.0
            tally.add(signatures["words"], weight * weights, guessed | corrected)
        word_odds = tally.log_odds()
    return word_odds


def corrected_shares(training: TrainingSet, picture: int, nodes: Ints) -> dict[int, Floats]:
    """By class, the share of each superpixel that a person's outline covers."""
    height, width = nodes.shape
    return {
        label: superpixels.means(nodes, mask.scaled(width, height).to_array())
        for label, mask in training.corrections.get(picture, {}).items()
    }


def _peaks(
    signatures: Arrays, logits: Floats, word_odds: Floats, most: int, voting: Voting
) -> list[list[tuple[Bools, float]]]:
    """From (segments, classes) logits and (classes, words) odds, each class's scored regions."""
    layout = Layout.of(signatures)
    words = standardised(word_odds[:, signatures["words"]].mean(axis=2).T)
    votes = standardised(signatures["segments"].T @ logits)
    behind = votes.max(axis=1, keepdims=True) - votes
    scores = voting.objectness * layout.objectness[:, None] + words + voting.segments * votes
    maps = smoothed_scores(layout, scores - voting.rivals * behind).T
    if not voting.local_level:
        return [peaks(layout, heights, most) for heights in maps]
    centres = superpixels.centres(signatures["nodes"])
    return [peaks(layout, heights, most, local_level(layout, heights, centres)) for heights in maps]
