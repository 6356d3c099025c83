"""The boxes of the ONNX file's head.

Each token says its class and votes for a box. Tokens whose votes agree are a candidate, whose box
lies between their votes and their own extent. Candidates that agree are averaged into an object.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.class_maps import raised
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.pseudo_labels import TokenObject, token_probabilities
from whatwhere.methods.deep.reader import Reader
from whatwhere.methods.deep.shape_model import NEAREST_SIDE, Votes, centres, fit_shape_model

VOTERS, LEAST_VOTER = 400, 0.2
"""So many of the likeliest tokens vote, from this probability."""

CANDIDATES, WAYS = 400, 4
"""Each voter begins a candidate box, and while there is room another, in each of so many ways."""

AROUND = np.array([[0, 0], [-1, 0], [0, -1], [1, 0], [0, 1]], np.float32)
CONTEXT_GAIN = 0.3
"""A voter also knows its class's map at these offsets, and how far the picture's edges are."""

TEACHING_TOKENS, TEACHING_WEIGHT, AGREEMENT_POWER = 24, 10.0, 2
"""About so many tokens of an object teach the votes, and the mean object has this weight.

One whose tokens vote for other boxes than its own is often two objects, and weighs less.
"""

RING = 1.2
"""In tokens. A box that has much of its class's map so near outside it is only a part."""

OWN_WEIGHT = 1e-9
"""With this, a candidate that is averaged with none keeps its box."""

OUTWARDS = np.array([-1, -1, 1, 1], np.float32)


class Boxes(NamedTuple):
    """(n, 4) boxes, best first, with their (n,) scores and classes."""

    boxes: Floats
    scores: Floats
    labels: Ints


class Grouping(NamedTuple):
    """How votes become boxes. A tuple has a value for each of the ``WAYS``.

    Those stand for a usual outline, a tight one, one of several that touch, and a wide one. Models
    do not store these values, so a change must keep them for older models, as ``FORMAT_2`` does.

    Attributes:
        same_vote, same_object: The IoU from which two votes are averaged, and that from which a
            token belongs to a box.
        least_share, least_member: To give the box its extent, such a token needs this share of the
            best one's probability, and this probability.
        reach, retreat: In tokens, how far an object reaches past its best token's centre, and how
            much less past that of a token with no probability.
        extent_weight: That of the extent in the box, against the votes.
        support_power, ring_power: In the score, of the box's votes and of its empty ``RING``.
        same_box, overlap: The IoU from which candidates are averaged, and that from which the
            worse one drops out.
    """

    same_vote: tuple[float, ...] = (0.65, 0.65, 0.8, 0.65)
    same_object: tuple[float, ...] = (0.38, 0.5, 0.6, 0.2)
    least_share: tuple[float, ...] = (0.5, 0.85, 0.5, 0.3)
    retreat: tuple[float, ...] = (1.5, 3, 1.5, 0.5)
    least_member: float = 0
    reach: float = 0.55
    extent_weight: float = 0.9
    support_power: float = 0.25
    ring_power: float = 1
    same_box: float = 0.5
    overlap: float = 0.45
    least_score: float = 0.01

    def table(self) -> Floats:
        """(4, ways, 1): the tuples."""
        return np.array([np.resize(own, (WAYS, 1)) for own in self[:4]], np.float32)


FORMAT_2 = Grouping((0.5,), (0.3,), (0,), (0,), 0.4, 0.3, 0.7, 0.3, 0, 1, 0.4, 0.05)


def voting_of(parameters: DeepParameters) -> tuple[Floats, Grouping]:
    """The (classes, width + context + 1, 4) model of the votes, and how they are grouped."""
    assert parameters.shape_model is not None
    if parameters.dense_head and parameters.dense_head.votes is not None:
        return parameters.dense_head.votes, Grouping()
    return np.insert(parameters.shape_model, [-1] * (len(AROUND) + 4), 0, axis=1), FORMAT_2


class Voters(NamedTuple):
    """The likeliest tokens of a picture.

    Attributes:
        numbers, probabilities, labels: (voters,).
        places: (voters, 2) as x, y, in tokens.
        features: (voters, width + context).
        sides: (2,) the picture's columns and rows.
    """

    numbers: Ints
    probabilities: Floats
    labels: Ints
    places: Floats
    features: Floats
    sides: Floats

    @classmethod
    def of(cls, description: Description, classifier: Floats | None, labels: list[int]) -> Self:
        """Given that the picture shows those classes and no others."""
        assert classifier is not None
        maps = token_probabilities(description, classifier, labels)
        maps = raised(np.vstack([maps, 1 - maps.sum(axis=0)]))[:-1]
        best, grid = maps.max(axis=0), description.grid
        numbers = np.argsort(-best, kind="stable")[: min(VOTERS, (best > LEAST_VOTER).sum())]
        rows, places = maps[:, numbers].argmax(axis=0), centres(grid)[numbers].astype(np.float32)
        sides, (x, y) = np.array(grid[::-1], np.float32), (places[:, None] + AROUND + 1).T
        padded = np.pad(maps.reshape(-1, *grid), ((0, 0), (1, 1), (1, 1)))
        around = padded[rows, y.astype(int), x.astype(int)].T
        context = np.hstack([around, np.log1p(places), np.log1p(sides - places)]) * CONTEXT_GAIN
        features = np.hstack([description.tokens[numbers], context])
        return cls(numbers, best[numbers], np.array(labels)[rows], places, features, sides)

    def votes(self, model: Floats) -> Floats:
        """(voters, 4) boxes in tokens, under a model for each class."""
        logs = np.zeros((len(self.labels), 4), np.float32)
        for label in np.unique(self.labels):
            own = self.labels == label
            logs[own] = logits_of(self.features[own], model[label])
        apart = np.maximum(np.expm1(logs), NEAREST_SIDE)
        boxes = np.hstack([self.places - apart[:, :2], self.places + apart[:, 2:]])
        return np.asarray(boxes.clip(0, np.tile(self.sides, 2)))


def dense_boxes(description: Description, parameters: DeepParameters, labels: list[int]) -> Boxes:
    """The objects of one or more classes, given that the picture shows those and no others.

    The boxes are in shares of the picture.
    """
    model, rules = voting_of(parameters)
    voters = Voters.of(description, parameters.token_classifier, labels)
    boxes, scores, own = _candidates(voters, voters.votes(model), rules)
    same = own[:, None] == own

    weights = (box_ious(boxes, boxes) > rules.same_box) * same * scores**2
    boxes = (weights @ boxes + OWN_WEIGHT * boxes) / (weights.sum(axis=1)[:, None] + OWN_WEIGHT)
    free, kept = scores > rules.least_score, []
    for number in np.argsort(-scores, kind="stable"):
        if free[number]:
            kept.append(number)
            free &= box_ious(boxes[[number]], boxes)[0] * same[number] <= rules.overlap
    return Boxes(boxes[kept] / np.tile(voters.sides, 2), scores[kept], own[kept])


def _candidates(voters: Voters, votes: Floats, rules: Grouping) -> Boxes:
    """In tokens, and in no order."""
    p, (x, y) = voters.probabilities, voters.places.T
    rounds, seeds = np.divmod(np.arange(min(WAYS * len(p), CANDIDATES)), len(p))
    # By place and not by rank, which the least change in a picture would shuffle.
    ways = ((x + 2 * y).astype(int)[seeds] + rounds) % WAYS
    same_vote, same_object, least_share, retreat = rules.table()[:, ways]
    same = voters.labels[seeds, None] == voters.labels
    weights = (box_ious(votes[seeds], votes) > same_vote) * same * p
    mean = weights @ votes / weights.sum(axis=1, keepdims=True)
    members = (box_ious(mean, votes) > same_object) & same & (p > rules.least_member)
    members |= seeds[:, None] == np.arange(len(p))
    shares = p / (members * p).max(axis=1, keepdims=True, initial=0)
    members &= shares >= least_share
    reach = np.where(members, rules.reach - retreat * (1 - shares), -np.inf)
    extents = [(side + reach).max(axis=1, initial=-np.inf) for side in (-x, -y, x, y)]
    boxes = mean + rules.extent_weight * (np.transpose(extents) * OUTWARDS - mean)

    ious, (x0, y0, x1, y1) = box_ious(boxes, votes) * same, boxes.T[..., None]
    gaps = np.maximum(np.maximum(x0 - x, x - x1), np.maximum(y0 - y, y - y1))
    inside, near = ((gaps <= margin) * same * p for margin in (0, RING))
    consensus, support = (ious * inside).sum(axis=1) / (inside.sum(axis=1) + 1e-6), ious**2 @ p
    support /= (support * same[:, seeds]).max(axis=1, initial=1e-6)
    scores = consensus * support**rules.support_power * (members @ p**2) / (members @ p)
    scores *= (inside.sum(axis=1) / (near.sum(axis=1) + 1e-6)) ** rules.ring_power
    return Boxes(boxes, scores, voters.labels[seeds])


def fit_votes(
    reader: Reader, parameters: DeepParameters, objects: Mapping[int, Sequence[TokenObject]]
) -> Floats | None:
    """A model as in ``voting_of``, from some pictures' objects. None if no object has a voter."""
    targets, (plain, _) = reader.training.targets, voting_of(replace(parameters, dense_head=None))

    def lessons(index: int) -> list[Votes]:
        description, own = reader.description(index), []
        voters = Voters.of(description, parameters.token_classifier, targets.labels(index))
        votes = voters.votes(plain)
        for one in objects[index]:
            box = one.box * np.tile(voters.sides, 2)
            covered = np.isin(voters.numbers, one.inside, kind="table")
            if len(inside := np.flatnonzero(covered & (voters.labels == one.label))):
                agreement = float(box_ious(box[None], votes[inside]).mean())
                some = inside[:: len(inside) // TEACHING_TOKENS + 1]
                apart = np.maximum((box - np.tile(voters.places[some], 2)) * OUTWARDS, 0)
                weight = one.weight * agreement**AGREEMENT_POWER + 1e-6
                features = voters.features[some].astype(np.float16)
                own.append(Votes(one.label, features, np.log1p(apart), weight))
        return own

    if not (taught := list(chain(*reader.map(lessons, list(objects), "Distilling boxes")))):
        return None
    gain = TEACHING_WEIGHT / fmean(one.weight for one in taught)
    weighed = [one._replace(weight=one.weight * gain) for one in taught]
    return fit_shape_model(weighed, targets.classes)
