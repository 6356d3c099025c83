"""Choosing among a class's proposals, and the probability that each one chosen is right.

A weighted sum of cues ranks the proposals. The best is an object, what overlaps it drops out, and
so on. ``benchmarks/deep_selection.py`` derives the weights, which every model keeps a copy of.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from whatwhere.algorithms.boxes import box_ious
from whatwhere.algorithms.masks import shared_pixels
from whatwhere.arrays import Bools, Floats, unit
from whatwhere.methods.deep.box_style import BoxStyle
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.prompts import ON_THE_MAP
from whatwhere.methods.deep.proposals import Origin, Proposal, cover_of

CUES = {
    "quality": "the segmenter's own opinion of the mask",
    "purity": "the class's mean probability inside it",
    "peak": "the class's highest probability inside it",
    "ring": "the class's mean probability just outside it",
    "share": "how much it holds of the map's largest piece",
    "part": "the quality of the best larger mask that it is a part of",
    "agreement": "how many points gave the same mask",
    "colour": "its IoU with the nearest colour outline",
    "typicality": "how like the class's tokens as a whole its own are",
    "vote": "the IoU of its box with those that its tokens vote for",
    "trimmed": "for a defect, whether it was trimmed to what stands out",
    "sprawl": "for a defect, the share of the picture that it covers",
    "whole": "but for a texture, whether it covers nearly all of the picture",
    "texture": "the class's share of being one",
    "size": "how far it is from the size of the class's examples",
    "log_share": "the log of its share",
    "log_area": "the log of its area, in tokens",
    "faintness": "the log of the probability of the class's best token",
    "constant": "one",
    "segment": "its logit as a segment under the class's Noisy-OR, less that of the best mask",
    "mean_vote": "the IoU of its box with the mean of its tokens' votes",
    "anomaly": "for a defect, how anomalous it is inside",
    "remainder": "the best quality of a slightly larger mask, times the purity of what that adds",
}
"""New cues go at the end, since a model holds its weights in this order."""

OVERLAP = 0.3
"""A proposal drops out if it and a better one share this much of either."""

LEAST_PURITY, LEAST_SCORE = 0.3, 0.03
"""What any object needs, after the first."""

LEAST_REMAINDER = 3
"""A remainder of fewer tokens counts less, since it may be the halo of a small thing."""


class Selector(NamedTuple):
    """Two sets of (cues,) weights: for a proposal's rank, and for its log-odds of being right."""

    ranking: Floats
    scoring: Floats

    @classmethod
    def of(cls, ranking: dict[str, float], slope: float, **scoring: float) -> "Selector":
        """The log-odds are ``slope`` times the ranking, and some cues of their own."""
        first, second = (
            np.array([w.get(cue, 0) for cue in CUES], "f4") for w in (ranking, scoring)
        )
        return cls(first, np.float32(slope) * first + second)


class Choice(NamedTuple):
    """A proposal's number, and the probability that its box is right."""

    number: int
    score: float


@dataclass(frozen=True)
class Evidence:
    """What is known of one class in a picture.

    Attributes:
        probability: (rows, columns).
        peak: That of the best token, before a faint class was raised.
        defect, texture: The class's shares of being those.
        votes: (tokens, 4) boxes, if there is a shape model.
        usual_size: Of the examples, if any: the mean and spread of the log of a box's mean side.
        segment_model: (width + 1,) which gives the logit that a segment is the class.
        anomalies: (tokens,) as ``AnomalyMap.excess``, if there were negatives.
    """

    description: Description
    probability: Floats
    peak: float
    defect: float
    texture: float
    votes: Floats | None = None
    usual_size: tuple[float, float] | None = None
    style: BoxStyle = BoxStyle()  # noqa: RUF009
    segment_model: Floats | None = None
    anomalies: Floats | None = None


class Contest:
    """One class's proposals, measured against the evidence and against each other."""

    def __init__(self, proposals: Sequence[Proposal], evidence: Evidence) -> None:
        self.proposals, self.evidence = proposals, evidence
        grid = evidence.description.grid
        self.covers = np.stack([cover_of(one.inside, grid).ravel() for one in proposals])
        self.boxes = evidence.style.widened(np.stack([one.box for one in proposals]))
        shared = shared_pixels([one.inside for one in proposals]).astype(np.float32)
        areas = shared.diagonal()
        self._ious = shared / (areas[:, None] + areas - shared)
        self._within = shared / areas[:, None]

    def choose(self, selector: Selector) -> list[Choice]:
        """The objects. There is always one."""
        scores = expit(self._weighed(selector.scoring))
        first, *others = self.apart(self._weighed(selector.ranking))
        kept = [first, *(number for number in others if scores[number] > LEAST_SCORE)]
        return [Choice(number, float(scores[number])) for number in kept]

    def apart(self, ranks: Floats) -> Iterator[int]:
        """Proposals that do not overlap, best first by their (proposals,) ranks."""
        free = np.ones(len(ranks), bool)
        for number in np.argsort(-ranks, kind="stable").tolist():
            if free[number]:
                yield number
                free &= self.cues["purity"] > LEAST_PURITY
                free &= ~self.rivals(number)

    def rivals(self, number: int) -> Bools:
        """(proposals,) whether each overlaps one of them."""
        return np.asarray(np.maximum(self._within[number], self._within[:, number]) >= OVERLAP)

    @cached_property
    def cues(self) -> dict[str, Floats]:
        """Each of ``CUES``, as (proposals,)."""
        cues = self._map_cues()
        return cues | self._token_cues() | self._rival_cues(cues["purity"]) | self._shape_cues()

    def voted_box(self, number: int) -> Floats:
        """(4,) the mean vote of a proposal's tokens, or with no votes its own box."""
        if self.evidence.votes is None:
            return self.proposals[number].box
        return np.asarray(self._voters[number] @ self.evidence.votes)

    @cached_property
    def _voters(self) -> Floats:
        weights = self.covers * (self.evidence.probability.ravel() + 0.05)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _weighed(self, weights: Floats) -> Floats:
        pairs = zip(CUES, weights, strict=False)
        return np.asarray(sum(weight * self.cues[cue] for cue, weight in pairs))

    def _map_cues(self) -> dict[str, Floats]:
        evidence, covers = self.evidence, self.covers
        grid, probability = evidence.description.grid, evidence.probability.ravel()
        seen = np.minimum(2 * covers / covers.max(axis=1, keepdims=True), 1)
        square = np.ones((3, 3), np.uint8)
        near = np.stack([cv2.dilate(one.reshape(grid), square).ravel() for one in seen])
        _, pieces = cv2.connectedComponents((evidence.probability > ON_THE_MAP).view(np.uint8))
        whole = np.bincount(pieces.ravel(), probability)[1:].max(initial=ON_THE_MAP)
        if evidence.usual_size:
            whole = min(whole, np.exp(2 * evidence.usual_size[0]) * len(probability))
        share, areas = np.minimum(near @ probability / whole, 1), covers.sum(axis=1)
        return {
            "purity": covers @ probability / areas,
            "peak": (seen * probability).max(axis=1),
            "ring": (near - seen) @ probability / ((near - seen).sum(axis=1) + 0.5),
            "share": share,
            "sprawl": evidence.defect * areas / len(probability),
            "whole": (1 - evidence.texture) * expit((areas / len(probability) - 0.85) / 0.04),
            "texture": np.full(len(covers), evidence.texture),
            "log_share": np.log(share + 0.02),
            "log_area": np.log(areas),
            "faintness": np.full(len(covers), np.log(evidence.peak)),
            "constant": np.ones(len(covers)),
        }

    def _token_cues(self) -> dict[str, Floats]:
        evidence, covers = self.evidence, self.covers
        tokens = evidence.description.tokens
        signatures = unit(covers @ tokens)
        logits: Floats = np.zeros(len(covers))
        anomaly = np.zeros(len(covers))
        if evidence.segment_model is not None:
            logits = logits_of(signatures, evidence.segment_model)
        if evidence.anomalies is not None:
            anomaly = covers @ evidence.anomalies / covers.sum(axis=1)
        return {
            "typicality": signatures @ unit(evidence.probability.ravel() @ tokens),
            "segment": np.maximum(logits - logits.max(), -10) / 5,
            "anomaly": evidence.defect * anomaly,
        }

    def _rival_cues(self, purity: Floats) -> dict[str, Floats]:
        ious, proposals = self._ious, self.proposals
        quality, prompts = np.array([(one.quality, one.prompt) for one in proposals]).T
        pointed, trimmed = (
            np.array([one.origin in origins for one in proposals])
            for origins in ([Origin.POINT], [Origin.TRIMMING, Origin.SPECK])
        )
        is_part = (self._within > 0.85) & (ious > 0.1) & (ious < 0.75)
        nearly_all = (self._within > 0.9) & (ious >= 0.6) & (ious < 0.94)
        areas = self.covers.sum(axis=1)
        more_mass, more_area = (one - one[:, None] for one in (areas * purity, areas))
        added = (more_mass / np.maximum(more_area, LEAST_REMAINDER)).clip(0, 1)
        support = ious**3 * quality
        agreeing = [support[:, prompts == one].max(axis=1) for one in np.unique(prompts[pointed])]
        return {
            "quality": quality,
            "part": (is_part * quality * pointed * np.sqrt(purity)).max(axis=1),
            "remainder": (nearly_all * quality * added).max(axis=1),
            "agreement": np.log(0.3 + sum(agreeing, np.zeros(len(proposals)))),
            "colour": (ious * (prompts < 0)).max(axis=1),
            "trimmed": self.evidence.defect * trimmed,
        }

    def _shape_cues(self) -> dict[str, Floats]:
        evidence, boxes = self.evidence, self.boxes.astype(np.float32)
        mean_vote: Floats = np.zeros(len(boxes))
        vote = size = np.zeros(len(boxes))
        if evidence.votes is not None:
            vote = (box_ious(boxes, evidence.votes) * self._voters).sum(axis=1)
            mean_vote = box_ious(boxes, (self._voters @ evidence.votes).clip(0, 1)).diagonal()
        if evidence.usual_size:
            mean, spread = evidence.usual_size
            size = np.log1p(((log_sizes(boxes) - mean) / spread) ** 2 / 3)
        return {"vote": vote, "mean_vote": mean_vote, "size": size}


def log_sizes(boxes: Floats) -> Floats:
    """(boxes,) the log of the geometric mean of each one's sides."""
    return np.asarray(np.log(boxes[:, 2:] - boxes[:, :2]).mean(axis=1))


_BY_EXAMPLES = {"size": -3.0}
"""The one weight that is chosen, since the training tables have no examples."""

FIRST_ROUND = Selector.of(
    {"purity": 2.9, "peak": 6.2, "ring": 0.1, "trimmed": 0.7, "sprawl": -10.4}
    | {"whole": -7.8, "quality": 5.9, "part": -7.1, "agreement": 1.0, "colour": 2.7}
    | {"segment": 2.5, "anomaly": 6.1, "share": 5.6, "typicality": 3.6}
    | _BY_EXAMPLES,
    0.26,
    log_share=-0.21,
    log_area=0.39,
    faintness=2.42,
    texture=-5.35,
    agreement=0.53,
    peak=2.75,
    purity=-0.13,
    constant=-8.62,
)
"""With a segmenter, before there is a shape model."""

WITH_VOTES = Selector.of(
    {"purity": 3.9, "peak": 1.4, "ring": -1.6, "trimmed": 1.9, "sprawl": -0.4}
    | {"whole": -4.7, "quality": 4.5, "part": -5.5, "agreement": 1.0, "colour": 0.8}
    | {"segment": 2.4, "anomaly": 3.3, "vote": 7.2, "mean_vote": 7.0, "remainder": -4.4}
    | _BY_EXAMPLES,
    0.29,
    log_area=0.16,
    faintness=0.16,
    texture=-5.51,
    vote=1.35,
    agreement=0.36,
    peak=3.52,
    purity=-0.73,
    remainder=1.28,
    constant=-7.42,
)

COLOUR_ONLY = Selector.of(
    {"purity": 9.4, "peak": 7.7, "ring": 2.3, "trimmed": -1.2, "sprawl": -4.2}
    | {"whole": 0.0, "share": 6.3}
    | _BY_EXAMPLES,
    0.29,
    log_share=0.07,
    log_area=0.22,
    faintness=6.49,
    texture=-3.53,
    constant=-6.05,
)
"""With no segmenter."""

COLOUR_WITH_VOTES = Selector.of(
    {"purity": 9.7, "peak": 5.0, "ring": 2.4, "trimmed": -0.8, "sprawl": -2.3}
    | {"whole": 0.0, "share": 3.2, "vote": 9.0}
    | _BY_EXAMPLES,
    0.32,
    log_share=0.12,
    log_area=0.01,
    faintness=1.99,
    texture=-4.16,
    vote=2.25,
    constant=-6.54,
)
