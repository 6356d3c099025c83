"""A trained model: pixels to a ``Result``, with no file, cache or worker."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.pictures import Picture
from whatwhere.data.sizes import Sizes
from whatwhere.errors import WhatwhereError
from whatwhere.methods.extractor import Extractor
from whatwhere.methods.method import AnyMethod, Inference, Parameters, Regions, WorkingPicture
from whatwhere.model.calibration import Calibration
from whatwhere.model.decision import EVEN, DecisionRule, share_below
from whatwhere.model.disposition import disposition, is_explained, within_limits
from whatwhere.model.exemplars import Exemplar
from whatwhere.model.training_record import TrainingRecord
from whatwhere.results import Box, Candidate, Disposition, Mask, Object, Result, Unreadable

UNUSUAL = "unusual"

POSSIBLE = 0.02
"""From this probability, a class that a picture is not given still has doubtful objects."""

_FREE_TO_DIFFER = ("precision",)
"""Entries of a describe key that follow the device, which is the user's choice."""


@dataclass(frozen=True)
class Request:
    """What is asked about a picture.

    Attributes:
        labels: The classes to outline, where they are known. None leaves them to the model.
        anomaly_score: Stands in for the picture's own, which says nothing if it was trained on.
        candidates: Whether the result should hold the regions that were weighed. A picture
            with no class to outline has none.
        examples: Objects that a person gave, which the result keeps in place of the model's.
        min_score: Replaces the method's decision on which objects are found.
    """

    name: str
    labels: frozenset[str] | None = None
    anomaly_score: float | None = None
    candidates: bool = False
    examples: tuple[Object, ...] | None = None
    min_score: float | None = None


@dataclass(frozen=True)
class Predictor:
    """All that was learned, which is all that a model file holds.

    Attributes:
        describe_key: As it was in training. Its entry ``weights``, if any, names the backbone's.
        negative_anomaly_scores: Quantiles, from held-out negatives. Empty where nothing can be
            unusual.
        has_negatives: It learned from pictures that show none of its classes.
        exemplars_asked: The user chose that the file holds those pixels.
        min_score: Set after an audit. It stands in for a ``Request.min_score`` that is None.
    """

    extractor: Extractor
    classes: tuple[str, ...]
    describe_key: Mapping[str, object]
    parameters: Parameters
    calibration: Calibration
    rule: DecisionRule
    negative_anomaly_scores: Floats
    has_negatives: bool
    record: TrainingRecord
    exemplars: tuple[Exemplar, ...] = ()
    exemplars_asked: bool = False
    sizes: Sizes = field(default_factory=Sizes)
    min_score: float | None = None

    @property
    def method(self) -> AnyMethod:
        return self.extractor.method

    @property
    def treatments(self) -> dict[str, Mapping[str, float]]:
        """``Method.treatments``, by class."""
        return dict(zip(self.classes, self.method.treatments(self.parameters), strict=False))

    def check_ready(self) -> None:
        """Fail unless it has all that it needs to answer as it did in training."""
        self.check_features()
        self.method.check_ready()

    def check_features(self) -> None:
        """Fail unless pictures would be described as they were in training."""
        now, then = self.method.describe_key(), self.describe_key
        if now.get("weights") != then.get("weights"):
            raise WhatwhereError(
                "The backbone's weights are not those that the model was trained with. "
                "Give --backbone the same ones, or train again."
            )
        if any(now.get(n) != then.get(n) for n in {*now, *then} if n not in _FREE_TO_DIFFER):
            raise WhatwhereError(
                "The model was trained on features that this whatwhere does not compute. "
                "Upgrade whatwhere, or train again."
            )

    def predict(self, picture: WorkingPicture, request: Request) -> Result:
        """The answer for a picture that ``extractor.read`` gave."""
        return self.glance(picture, request) or self.result(picture, self.infer(picture), request)

    def glance(self, picture: WorkingPicture, request: Request) -> Result | None:
        """The answer without signatures, if the picture is plainly empty.

        A user who has lowered a threshold, or asks for faint objects, wants the close look.
        """
        is_plain = request.labels is None and request.min_score is None
        if not is_plain or (self.rule.thresholds < EVEN).any():
            return None
        inference = self.method.glance(picture, self.parameters)
        result = self.result(picture, inference, request) if inference else None
        return result if result and result.decision == "pass" else None

    def infer(self, picture: WorkingPicture, signatures: Arrays | None = None) -> Inference:
        """The first half of ``predict``, for a caller that has the signatures, or wants more."""
        if signatures is None:
            [signatures] = self.extractor.signatures([picture])
        return self.method.infer(picture, signatures, self.parameters)

    def result(self, picture: Picture, inference: Inference, request: Request) -> Result:
        """The second half: calibrated labels, and the objects of those or of the known ones."""
        classes, scores = self.classes, inference.scores()
        blank = inference.is_blank()
        probabilities = self.calibration.probabilities(scores.logits) * (not blank)
        given = self.rule.decide(probabilities, scores.ood_score) & (not blank)
        predicted = [int(c) for c in np.argsort(-probabilities, kind="stable") if given[c]]
        if request.labels is None:
            presence = {label: float(probabilities[label]) for label in predicted}
        else:
            presence = {c: 1.0 for c, label in enumerate(classes) if label in request.labels}
        wanted = list(presence)
        outlined = wanted and not blank and request.examples is None
        found: list[Object | None] = list(request.examples or ())
        doubtful: list[Object | None] = []
        for o in inference.outlines(wanted) if outlined else ():
            one = _object(classes[o.label], o.score * presence[o.label], o.inside, picture, o.box)
            (found if o.found else doubtful).append(one)
        if request.labels is None and not blank:
            for label in np.flatnonzero(~given & (probabilities >= POSSIBLE)).tolist():
                for o in inference.runners_up(label):
                    score = o.score * probabilities[label]
                    doubtful.append(_object(classes[label], score, o.inside, picture, o.box))
        unusual = None
        anomaly = scores.anomaly_score if request.anomaly_score is None else request.anomaly_score
        if anomaly is not None and len(self.negative_anomaly_scores):
            share = share_below(anomaly, self.negative_anomaly_scores)
            unusual = _object(UNUSUAL, share, inference.anomalous_region(), picture)
        names, weighed = [classes[label] for label in wanted], request.candidates and wanted
        result = Result(
            picture=request.name,
            width=picture.width,
            height=picture.height,
            labels=tuple(classes[label] for label in predicted),
            scores=dict(zip(classes, probabilities.tolist(), strict=True)),
            objects=_best_first(found),
            doubtful=_best_first(doubtful),
            unusual=unusual,
            scale=self.extractor.scale,
            pixel_size=self.sizes.measure,
            candidates=_candidates(inference.regions(wanted), names) if weighed else (),
        ).with_min_score(self.min_score if request.min_score is None else request.min_score)
        if ignored := self.extractor.ignored:
            result = without_area(result, ignored)
        dropped: list[Object] = []
        if request.examples is None:
            result, dropped = within_limits(result, self.sizes)
        if not self.has_negatives:
            return result
        decision = "hold" if picture.is_blank else self._decided(result, dropped)
        return replace(result, decision=decision)

    def unreadable(self, name: str, reason: str) -> Unreadable:
        """The answer for a picture that could not be read."""
        return Unreadable(name, reason, "hold" if self.has_negatives else None)

    def disposition(self, labelled: bool, probabilities: Floats, unusual: float) -> Disposition:
        """``disposition``, with this model's limits."""
        exclusive, limit = self.calibration.exclusive, self.rule.held_from
        return disposition(
            labelled, probabilities, unusual, exclusive=exclusive, unusual_limit=limit
        )

    def _decided(self, result: Result, dropped: Sequence[Object]) -> Disposition:
        """An object whose length does not count is no reason to hold the part either."""
        scores = [score for label, score in result.scores.items() if label not in result.dismissed]
        region = result.unusual
        unusual = region.score if region and not is_explained(region, dropped) else math.nan
        return self.disposition(bool(result.labels), np.array(scores), unusual)


def _object(
    label: str,
    score: float,
    inside: Bools | Mask | None,
    picture: Picture,
    box: Floats | None = None,
) -> Object | None:
    """At the picture's original size, unless nothing is left of it there."""
    if inside is None:
        return None
    mask = inside if isinstance(inside, Mask) else Mask.from_array(inside)
    mask = mask.scaled(picture.width, picture.height)
    drawn = None
    if box is not None:
        drawn = Box.from_shares(box, picture.width, picture.height)
    return (
        Object(label, float(score), mask, None if drawn == mask.box else drawn)
        if mask.area
        else None
    )


def without_area(result: Result, area: IgnoredArea) -> Result:
    """With the ignored area cut out of every object and region."""
    regions = (
        replace(each, mask=area.clip_region(each.mask, result.width, result.height))
        for each in result.candidates
    )
    return replace(
        result,
        objects=area.clip(result.objects),
        doubtful=area.clip(result.doubtful),
        unusual=next(iter(area.clip([result.unusual])), None) if result.unusual else None,
        candidates=tuple(each for each in regions if each.mask.area),
    )


def _best_first(objects: Sequence[Object | None]) -> tuple[Object, ...]:
    return tuple(sorted(filter(None, objects), key=lambda each: -each.score))


def _candidates(regions: Regions, wanted: Sequence[str]) -> tuple[Candidate, ...]:
    rounded = regions.scores.astype(float).round(4).tolist()
    return tuple(
        Candidate(Mask.from_array(mask), dict(zip(wanted, scores, strict=True)))
        for mask, scores in zip(regions.masks, rounded, strict=True)
        if mask.any()
    )
