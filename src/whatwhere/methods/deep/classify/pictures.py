"""What is in a picture: several linear classifiers, stacked on held-out pictures.

A linear probe on the global embedding tells large objects best. Noisy-OR models of the segments
and of the most anomalous patches find what is small, and the same two give the activation maps.
A probe on the extremes of all tokens tells a picture with any flaw from a negative one. The last
is the Noisy-OR of the picture's named objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from whatwhere.algorithms.noisy_or import bag_logits, bag_offsets
from whatwhere.arrays import Bools, Floats, Ints, unit
from whatwhere.data.targets import Targets
from whatwhere.logits import softmax
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.linear import fit_noisy_or, fit_sigmoids, fit_softmax, logits_of
from whatwhere.methods.method import Scores

PROBE, SEGMENTS, PATCHES, ANOMALY, ANY_DEFECT, BANK, RESIDUALS, ANY_RESIDUAL = range(8)
EXTREMES, OBJECTS = 8, 9
"""The base classifiers, in the order that a model file holds their stacking weights."""

PRIOR_WEIGHTS = np.array([1.0] + [0.3] * 9, np.float32)

PROBE_PENALTY, SEGMENT_PENALTY, PATCH_PENALTY, RESIDUAL_PENALTY = 1e-3, 1e-3, 0.1, 1e-2
EXTREMES_PENALTY = 1e-2
STEPS = 25

MOST_CLASSES_FOR_BAG_FOLDS = 40
"""With more classes, folds of the Noisy-OR models would cost more than the backbone."""

CERTAIN = 10.0
"""The logit of a class that every picture shows."""

NEIGHBOURS_KEPT, NEAREST_NEIGHBOURS = 24, 3
"""So many class tokens of each class are kept, and so many give the out-of-distribution score."""

SCENE_WEIGHT = 0.3
"""Their part in it, beside the prototypes. A class token sees the clutter round an object too."""


class PictureFeatures(NamedTuple):
    """What the classifiers read of a picture. With no negatives, it lacks the last two.

    Attributes:
        segments: (segments, width) the signatures of its cuts, or its pools.
        extremes: (3, width) each feature's maximum, minimum and deviation over the tokens.
    """

    global_embedding: Floats
    segments: Floats
    anomalies: AnomalyMap | None = None
    extremes: Floats | None = None

    @classmethod
    def of(cls, description: Description, anomalies: AnomalyMap | None, *, cut: bool) -> Self:
        segments = (description.signatures if cut else description.pools).astype(np.float16)
        if anomalies is None:
            return cls(description.global_embedding, segments)
        tokens = description.tokens
        extremes = np.stack([tokens.max(axis=0), tokens.min(axis=0), tokens.std(axis=0)])
        return cls(description.global_embedding, segments, anomalies, extremes)


class BaseScores(NamedTuple):
    """(classes, base classifiers) logits, (classes,) OOD scores, and the anomaly score."""

    logits: Floats
    ood_scores: Floats
    anomaly_score: float | None

    def with_objects(self, logits: Floats) -> Self:
        """With the (classes,) evidence of the picture's objects."""
        return self._replace(logits=np.column_stack([self.logits[:, :OBJECTS], logits]))

    def stacked(self, weights: Floats) -> Scores:
        logits = self.logits @ weights
        ood_score = float(self.ood_scores[logits.argmax()]) if len(logits) else 0.0
        return Scores(logits, ood_score, self.anomaly_score)


@dataclass(frozen=True)
class BaseClassifiers:
    """Each model is (features + 1, classes), as ``linear`` fits it.

    Attributes:
        neighbours: (classes, kept, width) class tokens, padded with zeros to ``neighbour_counts``.
        segment_mil: The Noisy-OR of segments. A fold of very many classes goes without.
        patch_mil: That of the most anomalous patches. It has a last column for all classes
            together, through which rare defects learn from others.
        residual_mil: The same for the residuals from the memory bank.
        prototypes: (classes, width) the mean signature of the segments that speak for each class.
        extremes_probe: Of one column, for all classes together.
    """

    probe: Floats
    neighbours: Floats
    neighbour_counts: Ints
    segment_mil: Floats | None = None
    patch_mil: Floats | None = None
    residual_mil: Floats | None = None
    prototypes: Floats | None = None
    extremes_probe: Floats | None = None

    @classmethod
    def fit_probe(cls, embeddings: Floats, targets: Targets) -> Self:
        """From (pictures, features) global embeddings."""
        classes = targets.classes
        if not classes or targets.everywhere.all():
            probe = np.zeros((embeddings.shape[1] + 1, classes), np.float32)
            probe[-1] = CERTAIN
        elif targets.exclusive:
            labels = targets.outcomes.argmax(axis=1)
            weights = 1 / np.bincount(labels)[labels]
            outcomes = max(classes, int(labels.max()) + 1)
            probe = fit_softmax(
                embeddings, labels, outcomes, weights, penalty=PROBE_PENALTY / 10, steps=2 * STEPS
            )
            probe = probe[:, :classes] - (probe[:, classes:] if outcomes > classes else 0)
        else:
            probe = fit_sigmoids(embeddings, targets.matrix, penalty=PROBE_PENALTY, steps=2 * STEPS)
        counts = np.minimum(targets.matrix.sum(axis=0), NEIGHBOURS_KEPT)
        neighbours = np.zeros(
            (classes, counts.max(initial=0), embeddings.shape[1] // 2), np.float32
        )
        for label, count in enumerate(counts):
            pictures = np.flatnonzero(targets.matrix[:, label])
            evenly = np.linspace(0, len(pictures), count, endpoint=False).astype(np.intp)
            neighbours[label, :count] = _class_token(embeddings[pictures[evenly]])
        return cls(probe, neighbours, counts)

    def with_mil(
        self, pictures: Sequence[PictureFeatures], targets: Targets, threads: int = 1
    ) -> Self:
        """With the Noisy-OR model of the segments and, where there are any, those of anomalies."""
        bags = [picture.segments for picture in pictures]
        segment_mil = fit_noisy_or(
            bags, targets.matrix, penalty=SEGMENT_PENALTY, steps=STEPS, threads=threads
        )
        fitted = replace(self, segment_mil=segment_mil)
        if not (anomalies := [picture.anomalies for picture in pictures if picture.anomalies]):
            if targets.classes > MOST_CLASSES_FOR_BAG_FOLDS:
                return fitted
            return replace(fitted, prototypes=_prototypes(bags, targets, segment_mil))
        pooled = np.column_stack([targets.matrix, ~targets.negative])
        patches = [one.signatures for one in anomalies]
        residuals = [one.residuals for one in anomalies if one.residuals is not None]
        return replace(
            fitted,
            patch_mil=fit_noisy_or(patches, pooled, penalty=PATCH_PENALTY, steps=STEPS),
            residual_mil=fit_noisy_or(residuals, pooled, penalty=RESIDUAL_PENALTY, steps=STEPS),
            extremes_probe=_fit_extremes(np.array([p.extremes for p in pictures]), pooled[:, -1:]),
        )

    def score(self, features: PictureFeatures) -> BaseScores:
        """A classifier that is missing says 0."""
        logits = np.zeros((self.probe.shape[1], len(PRIOR_WEIGHTS)), np.float32)
        logits[:, PROBE] = logits_of(features.global_embedding, self.probe)
        if self.segment_mil is not None:
            logits[:, SEGMENTS] = _noisy_or(features.segments, self.segment_mil)
        if anomalies := features.anomalies:
            logits[:, ANOMALY], logits[:, BANK] = anomalies.gaussian_score, anomalies.bank_score
            for bag, model, own, pooled in (
                (anomalies.signatures, self.patch_mil, PATCHES, ANY_DEFECT),
                (anomalies.residuals, self.residual_mil, RESIDUALS, ANY_RESIDUAL),
            ):
                if bag is not None and model is not None:
                    found = _noisy_or(bag, model)
                    logits[:, own], logits[:, pooled] = found[:-1], found[-1]
        if features.extremes is not None and self.extremes_probe is not None:
            logits[:, EXTREMES] = logits_of(features.extremes.ravel(), self.extremes_probe)
        return BaseScores(
            logits, self._ood_scores(features), anomalies.score if anomalies else None
        )

    def _ood_scores(self, features: PictureFeatures) -> Floats:
        """(classes,) cosine distances: to the nearest pictures, and from the prototype."""
        cosines = self.neighbours @ _class_token(features.global_embedding)
        nearest = -np.sort(-cosines, axis=1)[:, :NEAREST_NEIGHBOURS]
        counted = np.clip(self.neighbour_counts, 1, NEAREST_NEIGHBOURS).astype(np.float32)
        of_scene: Floats = 1 - nearest.sum(axis=1) / counted
        if self.prototypes is None:
            return of_scene
        of_object = 1 - (features.segments.astype(np.float32) @ self.prototypes.T).max(axis=0)
        return np.asarray(of_object + SCENE_WEIGHT * of_scene)


def _fit_extremes(extremes: Floats, shows: Bools) -> Floats:
    """Each of the three kinds is scaled to the same spread, and all to about unit length."""
    spreads = extremes.std(axis=0).mean(axis=1) * np.sqrt(extremes[0].size) + 1e-3
    scale = spreads.repeat(extremes.shape[2]).astype(np.float32)
    features = extremes.reshape(len(extremes), -1) / scale
    probe = fit_sigmoids(features, shows, penalty=EXTREMES_PENALTY, steps=STEPS)
    probe[:-1] /= scale[:, None]
    return probe


def _prototypes(bags: Sequence[Floats], targets: Targets, segment_mil: Floats) -> Floats:
    sums = np.zeros(segment_mil[:-1].T.shape, np.float32)
    for bag, shows in zip(bags, targets.matrix, strict=True):
        segments = bag.astype(np.float32)
        shares = softmax(logits_of(segments, segment_mil[:, shows]) / 2, axis=0)
        sums[shows] += unit(shares.T @ segments)
    return unit(sums)


def _noisy_or(bag: Floats, model: Floats) -> Floats:
    instances = logits_of(bag.astype(np.float32), model)
    return np.asarray(bag_logits(instances, bag_offsets([len(bag)]))[0])


def _class_token(embeddings: Floats) -> Floats:
    return np.asarray(embeddings[..., : embeddings.shape[-1] // 2] * np.float32(2**0.5))
