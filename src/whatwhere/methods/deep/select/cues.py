"""What speaks for and against each proposal being one whole object of a class.

Every cue is bounded, and has a direction that is plain without looking at data. Free cues fit
the sets that their weights come from better, and a new set worse.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from whatwhere.arrays import Floats, unit
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.propose.proposals import ON_THE_MAP

INSIDE, SAME = 0.85, 0.5
"""The share of a mask from which it lies in another, and the IoU from which two are one thing."""

SMALL = 33
"""In tokens."""

ALIKE, LIKE_SIZE = 0.6, 3.0
"""Two members of a crowd have tokens of this cosine, and areas within this factor."""


@dataclass(frozen=True)
class Evidence:
    """One picture's proposals, measured against its tokens and against each other."""

    proposals: Candidates
    description: Description
    anomalies: AnomalyMap | None
    model: MapModel

    def cues(self, label: int, probability: Floats, odds: Floats) -> dict[str, Floats]:
        """Each as (proposals,), from a class's (tokens,) probabilities and log-odds."""
        cues = self._own_cues | self._map_cues(probability, odds)
        cues |= self._rival_cues(cues["purity"]) | self._crowd_cues(cues["purity"])
        logits = logits_of(self._signatures, self.model.segment_mil[:, label])
        excess = self.anomalies.excess if self.anomalies else 0 * probability
        return cues | {
            "segment": np.maximum(logits - logits.max(), -10) / 5 * self.model.tempering[label],
            "anomaly": self.model.defect[label] * self.mean(excess),
            "border": (1 - self.model.texture[label]) * cues["border"],
        }

    def distinctness(self) -> float:
        """How well the five best small proposals show: in the pixels, and to the segmenter."""
        own = self._own_cues
        kinds = [own["crisp"], own["segmented"]] if own["segmented"].any() else [own["crisp"]]
        small = self._covers.sum(axis=1) < SMALL
        return float(np.mean([np.sort(one * small)[-5:].mean() for one in kinds]))

    def mean(self, values: Floats) -> Floats:
        """(proposals, ...) the mean of (tokens, ...) within each mask."""
        return np.asarray(self._shares @ values)

    @cached_property
    def _covers(self) -> Floats:
        return self.proposals.covers(self.description.grid).reshape(len(self.proposals), -1)

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self._covers / (self._covers.sum(axis=1, keepdims=True) + 1e-9))

    @cached_property
    def _signatures(self) -> Floats:
        return unit(self.mean(self.description.tokens))

    @cached_property
    def _seen(self) -> Floats:
        """(proposals, tokens) up to 1. A speck fills none, so cover counts against its best."""
        best = self._covers.max(axis=1, keepdims=True) + 1e-9
        return np.asarray(np.minimum(2 * self._covers / best, 1))

    @cached_property
    def _near(self) -> Floats:
        """The same, with the tokens beside those."""
        square, grid = np.ones((3, 3), np.uint8), self.description.grid
        return np.stack([cv2.dilate(one.reshape(grid), square).ravel() for one in self._seen])

    @cached_property
    def _own_cues(self) -> dict[str, Floats]:
        proposals, given = self.proposals, self.proposals.cues
        close = proposals.ious**3
        segmented = (close * given["quality"]).max(axis=1) * np.sqrt(given["edge"] / 2 + 0.5)
        crisp = given["edge"] ** 2 * -np.expm1(-given["cnr"] / 3)
        support, prompts = close * given["quality"], given["prompt"]
        pointed = np.unique(prompts[given["pointed"] > 0])
        agreeing = sum((support[:, prompts == one].max(axis=1) for one in pointed), 0 * crisp)
        ring = unit((self._near - self._seen) @ self.description.tokens)
        tokens, good = self._covers.sum(axis=1), np.maximum(segmented, crisp)
        touched = np.hstack([proposals.boxes[:, :2] < 0.02, proposals.boxes[:, 2:] > 0.98])
        return {
            "good": good,
            "log_good": np.log(good + 0.1),
            "segmented": segmented,
            "crisp": crisp,
            "stark": (close * given["contrast"]).max(axis=1),
            "agreement": np.log1p(agreeing),
            "refined": (proposals.ious * given["refined"]).max(axis=1),
            "distinct": (1 - (ring * self._signatures).sum(axis=1)) * ring.any(axis=1),
            "border": (touched.sum(axis=1) / 4) ** 2,
            "tiny": np.exp(-tokens / 0.3),
            "area": np.log(tokens.clip(0.1, 50)),
            "constant": np.ones(len(proposals)),
        }

    def _map_cues(self, probability: Floats, odds: Floats) -> dict[str, Floats]:
        above = (probability > ON_THE_MAP).reshape(self.description.grid)
        count, pieces = cv2.connectedComponents(above.view(np.uint8))
        masses = np.bincount(pieces.ravel(), probability * above.ravel(), count).astype("f4")
        held = self._near @ probability
        own = (self._seen * masses[pieces.ravel()]).max(axis=1)
        purity, top = self.mean(probability), max(float(odds.max()), 1)
        return {
            "purity": purity,
            "peak": (self._seen * probability).max(axis=1),
            "height": self.mean((odds / top).clip(-1, 1)),
            "share": np.log(np.minimum(held / max(masses.max(), ON_THE_MAP), 1) + 0.05),
            "own_share": np.log(np.minimum(held / np.maximum(own, ON_THE_MAP), 1) + 0.05),
            "stuff": np.full(len(held), above.mean() ** 3),
        }

    def _rival_cues(self, purity: Floats) -> dict[str, Floats]:
        """Whether a larger mask is good too, and whether that adds more of the class."""
        ious, own = self.proposals.ious, self._own_cues
        inside = (self.proposals.within > INSIDE) * own["segmented"]
        areas = self._covers.sum(axis=1)
        more_mass, more_area = (one - one[:, None] for one in (areas * purity, areas))
        added = (more_mass / np.maximum(more_area, 3)).clip(0, 1)
        return {"part": (inside * added * (ious > 0.1) * (ious < 0.8)).max(axis=1)}

    def _crowd_cues(self, purity: Floats) -> dict[str, Floats]:
        """Many like, well outlined things are each an object, and what holds them is none.

        But a few marks on one well outlined thing, such as the pips of a card, are parts of that.
        """
        proposals, own, areas = self.proposals, self._own_cues, self.proposals.areas
        same = proposals.ious > SAME
        counted = (own["good"] ** 2 * purity / same.sum(axis=1).clip(1)).astype(np.float32)
        inside = ((proposals.within > INSIDE) & (areas[:, None] < areas / 3)).astype(np.float32)
        filled = np.minimum((counted * areas) @ inside / (areas + 1e-12) * 3, 1)
        holder = own["segmented"] * purity * (1 - own["border"]) * (1 - filled)
        free = 1 - (inside * holder).max(axis=1)
        crowd = -np.expm1(-(((counted * free**2) @ inside / 2) ** 2))
        alike = self._signatures @ self._signatures.T > ALIKE
        alike &= (areas[:, None] < LIKE_SIZE * areas) & (areas < LIKE_SIZE * areas[:, None])
        apart = np.maximum(proposals.within, proposals.within.T) < 0.1
        many = (alike & apart).astype(np.float32) @ (counted * free)
        return {
            "crowd": crowd,
            "in_crowd": (inside * crowd).max(axis=1) * free,
            "many": np.log1p(np.minimum(many, 20)),
            "free": free,
            "stark_free": own["stark"] * free,
        }
