"""A cheap first look, which spares a picture that is plainly empty the close one.

It is a second normal model, on a ninth of the tokens. No label has a part in it, so the labelled
pictures show how well it would notice anything, of a known class or not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.methods.deep.background.anomaly import AnomalyMap, NormalModel
from whatwhere.methods.deep.background.fitting import NormalModels
from whatwhere.methods.deep.background.frame_checks import frame_checks
from whatwhere.methods.deep.background.trimming import anomalous_region
from whatwhere.methods.deep.detector.samples import at_cell_size
from whatwhere.methods.deep.features.description import Description, grid_of
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.features.views import Backbone, describe_view
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import (
    Inference,
    Outline,
    Regions,
    Scores,
    TrainingSet,
    WorkingPicture,
)

COARSER, FEWEST_TOKENS = 9, 200
"""A job that sees fewer tokens than their product is quick enough without."""

FEWEST_PICTURES, MOST_PICTURES = 15, 250
"""Of the negatives, and as many of the labelled ones."""

MISSED, TAIL = 0.005, 10
"""The share of pictures with an object that may pass, judged by so many of the least anomalous."""

USUAL = 0.9
"""This quantile of the negatives' scores is the highest that may pass."""

WORTH_IT = 0.5
"""The least share of the negatives that must pass."""


@dataclass(frozen=True)
class Glancing:
    """The step that describes a picture coarsely."""

    backbone: Backbone
    settings: DeepSettings

    def __call__(self, picture: WorkingPicture, *_: object) -> Arrays:
        grid = grid_of(picture, self.settings.tokens // COARSER, self.settings.zoom)
        return describe_view(self.backbone, picture, picture.pixels, grid, 0)


@dataclass(frozen=True, kw_only=True)
class Glance(NormalModel):
    """Its ``limits`` are the close look's, and are read only for the pixels.

    Attributes:
        scale: (2, points) its anomaly scores up to the highest that passes, and the close look's
            at the same quantiles of the negatives.
        logits: (classes,) the close look's, for a usual negative that passes.
    """

    scale: Floats
    logits: Floats

    @classmethod
    def fit(
        cls,
        reader: Reader,
        close: Mapping[int, Scores],
        limits: Floats | None,
        step: Glancing,
        rng: np.random.Generator,
    ) -> Self | None:
        """From the ``close`` look's held-out scores. None if too few pictures would be spared."""
        training = reader.training
        good, bad = _sample(close, training.targets.negative, rng)
        if step.settings.tokens < COARSER * FEWEST_TOKENS or len(bad) < FEWEST_PICTURES:
            return None
        pictures, count = good + bad, len(good)
        own = np.array([close[index].anomaly_score for index in pictures])
        if highest_to_pass(own[:count], own[count:]) is None:
            return None
        seen = list(reader.on_workers(step, dict.fromkeys(pictures), "Glancing").values())
        folds = training.folds[pictures]
        models = NormalModels.learn(TrainingSet(seen, training.targets[pictures], folds), rng)
        assert models
        held_out = map(AnomalyMap.of, map(Description, seen), map(models.for_fold, folds))
        scores = np.array([one.score for one in held_out]) - models.bias
        if (limit := highest_to_pass(scores[:count], scores[count:])) is None:
            return None
        passed, ordered = np.array(good)[scores[:count] <= limit], np.sort(scores[:count])
        points = np.r_[ordered[ordered < limit], limit]
        scale = np.stack([points, np.interp(points, ordered, np.sort(own[:count]))])
        logits, whole = np.median([close[index].logits for index in passed], axis=0), models.whole
        return cls(*whole.gaussian, whole.bank, limits, scale=scale, logits=logits)

    def look(self, picture: WorkingPicture, step: Glancing) -> Inference | None:
        """None unless the picture is plainly empty, and is as bright and sharp as it should be."""
        seen, settings = Description(step(picture)), step.settings
        if (anomalies := AnomalyMap.of(seen, self)).score > self.scale[0, -1]:
            return None
        cells = at_cell_size(picture.pixels, grid_of(picture, settings.tokens, settings.zoom))
        checks = frame_checks(cells, anomalies.distances)
        if self.limits is None or (checks < self.limits)[:-1].any():
            return None
        score = float(np.interp(anomalies.score, self.scale[0], self.scale[1]))
        return _Empty(picture, Scores(self.logits, 0, score), anomalies.excess.reshape(seen.grid))


def highest_to_pass(good: Floats, bad: Floats) -> float | None:
    """The limit on the anomaly score, unless too few ``good`` pictures keep it.

    One new bad picture in n + 1 is lower than all n. Under that, the tail falls exponentially.
    """
    lowest = np.sort(bad)[: TAIL + 1]
    margin = (lowest[-1] - lowest[:-1]).mean() * max(-np.log(MISSED * (len(bad) + 1)), 0)
    limit = float(min(lowest[0] - margin, np.quantile(good, USUAL)))
    return limit if np.mean(good <= limit) >= WORTH_IT else None


def _sample(
    close: Mapping[int, Scores], negative: Bools, rng: np.random.Generator
) -> tuple[list[int], list[int]]:
    """Negatives, and those in which the close look finds something. Others may be mislabelled."""
    pictures = rng.permutation(list(close)).tolist()
    good = [index for index in pictures if negative[index]]
    if len(good) < FEWEST_PICTURES or len(good) == len(pictures):
        return good, []
    usual = np.quantile([close[index].logits.max() for index in good], USUAL)
    bad = [index for index in pictures if not negative[index] and close[index].logits.max() > usual]
    return good[:MOST_PICTURES], bad[:MOST_PICTURES]


@dataclass(frozen=True)
class _Empty(Inference):
    picture: WorkingPicture
    own_scores: Scores
    excess: Floats

    def scores(self) -> Scores:
        return self.own_scores

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        return []

    def regions(self, wanted: Sequence[int]) -> Regions:
        return Regions(np.zeros((0, 1, 1), bool), np.zeros((0, len(wanted))), np.zeros((0, 0)))

    def anomalous_region(self) -> Bools:
        return anomalous_region(self.excess, self.picture.pixels)

    def is_blank(self) -> bool:
        return self.picture.is_blank
