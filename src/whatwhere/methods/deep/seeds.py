"""Seeds: the tokens that are surely a picture's classes, and those that are surely background."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy.special import expit, log_expit

from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.learners.linear import logits_of
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.spots import Spots
from whatwhere.results import Mask

UNSURE = -1

SURE_VOTE, NO_VOTE = 0.5, 0.2
"""Shares of a picture's highest vote: above one a token is the class; below the other it is not."""

SURELY_SALIENT = 0.75
"""Such a token is never called background. It may be the part that close classes share."""

SALIENCE_FLOOR = 0.02
SPOT_LEEWAY = 3.0
"""A spot whose logit is this far below the best one's keeps half of its vote."""


def salience(description: Description, state: Arrays) -> Floats | None:
    """(tokens,) in [0, 1], if the model has that step."""
    if "salience" not in state:
        return None
    return np.asarray(expit(logits_of(description.tokens, state["salience"])))


def votes(
    description: Description, spots: Spots | None, state: Arrays, labels: Sequence[int]
) -> Floats:
    """(labels, tokens), each label's highest being 1.

    A token's vote is the summed probability of the segments that hold it, times its salience.
    For a class that is a flaw, it is instead the novelty of the spots that look like the class.
    """
    log_p = log_expit(logits_of(description.signatures, state["segments"][:, labels])).T
    shares = np.exp(log_p - log_p.max(axis=1, keepdims=True)) * description.stability
    ballots = shares @ description.segments
    if (salient := salience(description, state)) is not None:
        ballots *= salient + SALIENCE_FLOOR
    for row, label in enumerate(labels):
        if spots is not None and state["flaws"][label]:
            logits = logits_of(spots.signatures, state["spots"][:, label])
            ballots[row] = 0
            ballots[row, spots.places] = expit(logits - logits.max() + SPOT_LEEWAY)
            ballots[row] *= spots.excess
    return np.asarray(ballots / np.maximum(ballots.max(axis=1, keepdims=True), 1e-30))


def sow(description: Description, spots: Spots | None, state: Arrays, labels: list[int]) -> Ints:
    """(tokens,) class numbers. The number of classes stands for background."""
    background = len(state["flaws"])
    seeds = np.full(len(description.tokens), background)
    if not labels:
        return seeds
    ballots = votes(description, spots, state, labels)
    best, flaws = ballots.max(axis=0), state["flaws"][labels]
    seeds[best >= NO_VOTE] = UNSURE
    if spots is not None and flaws.any():
        seeds[spots.excess > 0] = UNSURE
    if not flaws.all() and (salient := salience(description, state)) is not None:
        seeds[salient > SURELY_SALIENT] = UNSURE
    return np.where(best > SURE_VOTE, np.array(labels)[ballots.argmax(axis=0)], seeds)


def corrected(
    seeds: Ints, grid: tuple[int, int], outlines: Mapping[int, Mask], ground: int
) -> Ints:
    """The seeds with a person's outlines in place of those classes' own. ``ground`` is the rest."""
    rows, columns = grid
    others = (seeds != UNSURE) & ~np.isin(seeds, list(outlines))
    settled = np.where(others, seeds, ground)
    for label, mask in outlines.items():
        fine = mask.scaled(columns * 14, rows * 14).to_array().astype(np.float32)
        cover = cv2.resize(fine, (columns, rows), interpolation=cv2.INTER_AREA).ravel()
        # A crack fills no token, so cover counts against the best covered one.
        settled[cover > cover.max() / 2] = label
    return settled
