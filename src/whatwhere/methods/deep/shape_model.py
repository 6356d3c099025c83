"""Parts that vote for their object, as in the compositions paper: each token says where its box is.

A token's vote is the log of one more than its distances, in tokens, to the box's left, top, right
and bottom, as in FCOS (Tian et al., 2019). It is linear in the token.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from whatwhere.arrays import Floats
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.pseudo_labels import TokenObject

PENALTY, BIAS_PENALTY = 1.0, 0.01
VOTERS = 48
"""About so many tokens of an object teach the model."""

SIZE_POWER = 0.3
"""An object's weight grows with this power of its tokens."""

NEAREST_SIDE = 0.1


class Votes(NamedTuple):
    """What one object teaches: (voters, width) tokens, their (voters, 4) votes, and its weight."""

    label: int
    tokens: Floats
    targets: Floats
    weight: float


def votes_of(description: Description, found: TokenObject) -> Votes:
    """What some of an object's tokens should vote."""
    (label, _, box, weight), inside = found, found.inside
    voters = inside[:: len(inside) // VOTERS + 1]
    places, corners = _centres(description.grid)[voters], box * (description.grid[::-1] * 2)
    sides = np.maximum(np.hstack([places - corners[:2], corners[2:] - places]), 0)
    tokens = description.tokens[voters].astype(np.float16)
    return Votes(label, tokens, np.log1p(sides), weight * len(inside) ** SIZE_POWER)


def fit_shape_model(objects: Sequence[Votes], classes: int) -> Floats:
    """(classes, width + 1, 4): a ridge regression for all classes, and one on each class's rest."""
    sizes = [len(one.tokens) for one in objects]
    labels = np.repeat([one.label for one in objects], sizes)
    roots = np.sqrt(np.repeat([one.weight for one in objects] / np.array(sizes), sizes))[:, None]
    tokens = np.concatenate([one.tokens for one in objects], dtype=np.float32)
    features = np.pad(tokens, ((0, 0), (0, 1)), constant_values=1) * roots.astype(np.float32)
    targets = np.concatenate([one.targets for one in objects]) * roots
    shared = _ridge(features, targets)
    rest = targets - features @ shared
    own = [_ridge(features[labels == label], rest[labels == label]) for label in range(classes)]
    return np.asarray(shared + np.stack(own), np.float32)


def voted_boxes(description: Description, model: Floats) -> Floats:
    """(tokens, 4) in shares of the picture, under one class's (width + 1, 4) model."""
    sides = np.maximum(np.expm1(logits_of(description.tokens, model)), NEAREST_SIDE)
    places = _centres(description.grid)
    boxes = np.hstack([places - sides[:, :2], places + sides[:, 2:]])
    return np.asarray(boxes / (description.grid[::-1] * 2), np.float32)


def _centres(grid: tuple[int, int]) -> Floats:
    """(tokens, 2) as x, y."""
    return np.asarray(np.indices(grid).reshape(2, -1).T[:, ::-1] + 0.5)


def _ridge(features: Floats, targets: Floats) -> Floats:
    prior = np.diag(np.r_[np.full(features.shape[1] - 1, PENALTY), BIAS_PENALTY])
    moments = features.T @ targets.astype(np.float32)
    return np.asarray(solve(features.T @ features + prior, moments, assume_a="pos"), np.float32)
