"""What is in a picture: several linear scorers, trusted as far as held-out pictures bear out.

The gist tells large objects best. Noisy-OR models of the segments and of the spots find what is
small, and the same two models say where to seed the outlines.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.learners.linear import fit_noisy_or, fit_sigmoids, fit_softmax, logits_of
from whatwhere.learners.noisy_or import bag_logits, bag_offsets
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.spots import Spots

SCORERS = ("gist", "segments", "spots", "oddness")
PRIOR_TRUST = np.array([1.0, 0.3, 0.3, 0.3], np.float32)

GIST_PENALTY, SEGMENT_PENALTY, SPOT_PENALTY = 1e-3, 1e-3, 3e-3
STEPS = 25

MEMBERS = 24
"""So many gists of each class are kept, to tell how strange a picture is."""

NEAREST_MEMBERS = 3


class Clues(NamedTuple):
    """What the scorers read of a picture. With no negatives, there are no spots and no oddness."""

    gist: Floats
    segments: Floats
    spots: Floats | None
    oddness: float | None

    @classmethod
    def of(cls, description: Description, spots: Spots | None) -> Self:
        signatures = description.signatures.astype(np.float16)
        if spots is None:
            return cls(description.gist, signatures, None, None)
        return cls(description.gist, signatures, description.tokens[spots.places], spots.oddness)


def fit_gist(gists: Floats, targets: Bools) -> Arrays:
    """A classifier of (pictures, features) gists, and some members of each class."""
    classes = targets.shape[1]
    if targets.sum(axis=1).max() > 1:
        model = fit_sigmoids(gists, targets, penalty=GIST_PENALTY, steps=2 * STEPS)
    else:
        labels = np.where(targets.any(axis=1), targets.argmax(axis=1), classes)
        weights = 1 / np.bincount(labels)[labels]
        outcomes = max(classes, int(labels.max()) + 1)
        model = fit_softmax(
            gists, labels, outcomes, weights, penalty=GIST_PENALTY / 10, steps=2 * STEPS
        )
        model = model[:, :classes] - (model[:, classes:] if outcomes > classes else 0)
    members = [np.flatnonzero(shows) for shows in targets.T]
    members = [pictures[:: -(-len(pictures) // MEMBERS) or 1] for pictures in members]
    return {
        "gist": model,
        "members": _class_token(gists[np.concatenate(members)]).astype(np.float16),
        "member_offsets": bag_offsets(map(len, members)),
    }


def fit_bags(clues: Sequence[Clues], targets: Bools) -> Arrays:
    """The Noisy-OR model of the segments and, where there are spots, that of the spots."""
    bags = [picture.segments for picture in clues]
    state = {"segments": fit_noisy_or(bags, targets, penalty=SEGMENT_PENALTY, steps=STEPS)}
    if spots := [picture.spots for picture in clues if picture.spots is not None]:
        state["spots"] = fit_noisy_or(spots, targets, penalty=SPOT_PENALTY, steps=STEPS)
    return state


def opinions(clues: Clues, state: Arrays) -> Floats:
    """(classes, scorers) logits. A scorer that the state lacks says 0."""
    logits = np.zeros((state["gist"].shape[1], len(SCORERS)), np.float32)
    logits[:, 0] = logits_of(clues.gist, state["gist"])
    for column, bag in ((1, clues.segments), (2, clues.spots)):
        if bag is not None and SCORERS[column] in state:
            instances = logits_of(bag.astype(np.float32), state[SCORERS[column]])
            logits[:, column] = bag_logits(instances, bag_offsets([len(bag)]))[0]
    logits[:, 3] = clues.oddness or 0
    return logits


def strangeness(gist: Floats, label: int, state: Arrays) -> float:
    """One minus the mean cosine with the nearest few members of a class."""
    start, stop = state["member_offsets"][label : label + 2]
    cosines = state["members"][start:stop].astype(np.float32) @ _class_token(gist)
    return float(1 - np.sort(cosines)[-NEAREST_MEMBERS:].mean()) if stop > start else 1.0


def _class_token(gists: Floats) -> Floats:
    return np.asarray(gists[..., : gists.shape[-1] // 2] * np.float32(2**0.5))
