"""Naming each object from its own crop, for classes that the detector's tokens do not tell apart.

One softmax over the classes is fitted through the Noisy-OR of a picture's objects: each label is
on at least one of them, and no other class is on any.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from whatwhere.algorithms.noisy_or import bag_offsets
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.logits import log_softmax, softmax
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.classify.decision import FOUND, names
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.views import CROP_SOURCE, Backbone, crop_features
from whatwhere.methods.deep.linear import fit_blocks, logits_of
from whatwhere.methods.method import WorkingPicture

CROPPED_FROM, MOST_CROPS = 0.2, 24
"""By the detector's score. The first candidate always gets a crop, and the rest keep its name."""

CONFUSED = 0.2
"""Crops are tried where the detector makes this share of the mistakes that chance would."""

BETTER = 0.85
"""They are kept where they bring the held-out loss under this share of the detector's."""

PENALTY, STEPS, SHRINKAGE = 3e-3, 60, 1.0
DETECTOR_WEIGHTS = (0.0, 0.25, 0.5, 1.0)


class Bag(NamedTuple):
    """Some objects with their (objects, features) crops, and the (classes,) that are among them."""

    objects: Candidates
    features: Floats
    shows: Bools
    fold: int


@dataclass(frozen=True)
class Namer:
    """A (features + 1, classes) model, and the (1,) weight of the detector's logits beside it."""

    model: Floats
    weight: Floats

    def __call__(self, objects: Candidates, features: Floats) -> Candidates:
        """With other logits for the first so many, which have (crops, features)."""
        logits, count = objects.cues["logits"].copy(), len(features)
        logits[:count] = self.weight * logits[:count] + logits_of(features, self.model)
        return objects.with_cues(logits=logits)

    @classmethod
    def fit(cls, bags: Sequence[Bag]) -> tuple[Self, dict[int, Self]] | None:
        """From all folds, and by fold from the others. None if crops do not earn their time."""
        if len(folds := sorted({bag.fold for bag in bags})) < 2:
            return None
        models = {fold: _fit([bag for bag in bags if bag.fold != fold]) for fold in folds}
        held = np.vstack([logits_of(bag.features, models[bag.fold]) for bag in bags])
        own = log_softmax(np.vstack([bag.objects.cues["logits"] for bag in bags]), axis=1)
        loss = _NoisyOr.of(bags)
        alone = min(loss(weight * own)[0] for weight in DETECTOR_WEIGHTS)
        best, weight = min((loss(held + w * own)[0], w) for w in DETECTOR_WEIGHTS)
        if best > BETTER * alone:
            return None
        whole = cls(_fit(bags), np.array([weight], np.float32))
        return whole, {fold: replace(whole, model=model) for fold, model in models.items()}


@dataclass(frozen=True)
class Cropping:
    """The step that describes a picture's likely objects, which come best first."""

    backbone: Backbone

    def __call__(self, picture: WorkingPicture, _: Description, objects: Candidates) -> Floats:
        count = np.clip(np.count_nonzero(objects.scores >= CROPPED_FROM), 1, MOST_CROPS)
        pixels = picture.with_at_least(CROP_SOURCE * picture.pixels.size // 3)
        return crop_features(self.backbone, pixels, objects[:count])


def are_confused(objects: Mapping[int, Candidates], shows: Bools) -> bool:
    """Whether held-out objects often get a name that their picture never ``shows``."""
    mistakes = by_chance = 0.0
    for index, own in objects.items():
        if shows[index].any():
            found = names(own[own.scores >= FOUND]).argmax(axis=1)
            mistakes += np.count_nonzero(~shows[index, found])
            by_chance += len(found) * (1 - shows[index].mean())
    return mistakes > CONFUSED * by_chance


class _NoisyOr(NamedTuple):
    """The mean loss of some bags, and its gradient by their objects' logits."""

    scores: Floats
    offsets: Ints
    shows: Bools

    @classmethod
    def of(cls, bags: Sequence[Bag]) -> Self:
        scores = np.concatenate([bag.objects.scores for bag in bags])[:, None]
        offsets = bag_offsets(len(bag.objects) for bag in bags)
        return cls(scores, offsets, np.array([bag.shows for bag in bags]))

    def __call__(self, logits: Floats) -> tuple[float, Floats]:
        q = softmax(logits, axis=1)
        p = self.scores * q
        rates = np.add.reduceat(-np.log1p(-p), self.offsets[:-1]) + 1e-3
        value = np.where(self.shows, -np.log(-np.expm1(-rates)), rates).sum()
        by_rate = np.where(self.shows, -1 / np.expm1(rates.clip(max=50)), 1)
        by_log_q = np.repeat(by_rate, np.diff(self.offsets), axis=0) * p / (1 - p)
        gradient = by_log_q - q * by_log_q.sum(axis=1, keepdims=True)
        return float(value) / len(rates), np.asarray(gradient / len(rates), np.float32)


def _fit(bags: Sequence[Bag]) -> Floats:
    """The features are partly whitened, as their strongest directions are pose and light."""
    features = np.vstack([bag.features for bag in bags])
    centred = features - features.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    whitening = axes / np.sqrt(variances.clip(0) + SHRINKAGE * variances.mean() + 1e-12)
    whitening /= np.sqrt(np.square(centred @ whitening).sum(axis=1).mean()) + 1e-12
    start, loss = np.zeros(len(bags[0].shows)), _NoisyOr.of(bags)
    model = fit_blocks([features @ whitening], lambda _, z: loss(z), start, PENALTY, STEPS)
    return np.vstack([whitening @ model[:-1], model[-1:]], dtype=np.float32)
