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
from whatwhere.methods.method import Evidence

GIST, SEGMENTS, SPOTS, ODDNESS, ANY_FLAW = range(5)
"""The scorers, in the order that a model file holds their trust."""

PRIOR_TRUST = np.array([1.0, 0.3, 0.3, 0.3, 0.3], np.float32)

GIST_PENALTY, SEGMENT_PENALTY, SPOT_PENALTY = 1e-3, 1e-3, 0.1
STEPS = 25

MEMBERS = 24
"""So many gists of each class are kept, to tell how strange a picture is."""

NEAREST_MEMBERS = 3


class Clues(NamedTuple):
    """What the scorers read of a picture. With no negatives, there are no spots and no oddness.

    Attributes:
        extent: The share of its tokens that have half of its peak novelty.
    """

    gist: Floats
    segments: Floats
    spots: Floats | None = None
    oddness: float | None = None
    extent: float = 1.0

    @classmethod
    def of(cls, description: Description, spots: Spots | None) -> Self:
        signatures = description.signatures.astype(np.float16)
        if spots is None:
            return cls(description.gist, signatures)
        extent = float(np.mean(spots.excess > 0.5))
        return cls(description.gist, signatures, spots.signatures, spots.oddness, extent)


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
    counts = np.minimum(targets.sum(axis=0), MEMBERS)
    members = np.zeros((classes, counts.max(), gists.shape[1] // 2), np.float32)
    for label, count in enumerate(counts):
        pictures = np.flatnonzero(targets[:, label])
        evenly = np.linspace(0, len(pictures), count, endpoint=False).astype(np.intp)
        members[label, :count] = _class_token(gists[pictures[evenly]])
    return {"gist": model, "members": members, "member_counts": counts}


def fit_bags(clues: Sequence[Clues], targets: Bools) -> Arrays:
    """The Noisy-OR model of the segments and, where there are spots, that of the spots.

    That one has a last column for all classes together, through which rare flaws learn from others.
    """
    bags = [picture.segments for picture in clues]
    state = {"segments": fit_noisy_or(bags, targets, penalty=SEGMENT_PENALTY, steps=STEPS)}
    if spots := [picture.spots for picture in clues if picture.spots is not None]:
        pooled = np.column_stack([targets, targets.any(axis=1)])
        state["spots"] = fit_noisy_or(spots, pooled, penalty=SPOT_PENALTY, steps=STEPS)
    return state


def opinions(clues: Clues, state: Arrays) -> Floats:
    """(classes, scorers) logits. A scorer that the state lacks says 0."""
    logits = np.zeros((state["gist"].shape[1], len(PRIOR_TRUST)), np.float32)
    logits[:, GIST] = logits_of(clues.gist, state["gist"])
    if "segments" in state:
        logits[:, SEGMENTS] = _noisy_or(clues.segments, state["segments"])
    if clues.spots is not None and "spots" in state:
        by_spots = _noisy_or(clues.spots, state["spots"])
        logits[:, SPOTS], logits[:, ANY_FLAW] = by_spots[:-1], by_spots[-1]
    logits[:, ODDNESS] = clues.oddness or 0
    return logits


def strangeness(gist: Floats, state: Arrays) -> Floats:
    """(classes,) one minus the mean cosine with the nearest few members of each class."""
    cosines = state["members"] @ _class_token(gist)
    nearest = -np.sort(-cosines, axis=1)[:, :NEAREST_MEMBERS]
    counted = np.clip(state["member_counts"], 1, NEAREST_MEMBERS).astype(np.float32)
    return np.asarray(1 - nearest.sum(axis=1) / counted)


def evidence(logits: Floats, unlike: Floats, oddness: float | None, state: Arrays) -> Evidence:
    """From a picture's ``opinions`` and its ``strangeness``."""
    weighed = logits @ state["trust"]
    return Evidence(weighed, float(unlike[weighed.argmax()]), oddness)


def _noisy_or(bag: Floats, model: Floats) -> Floats:
    instances = logits_of(bag.astype(np.float32), model)
    return np.asarray(bag_logits(instances, bag_offsets([len(bag)]))[0])


def _class_token(gists: Floats) -> Floats:
    return np.asarray(gists[..., : gists.shape[-1] // 2] * np.float32(2**0.5))
