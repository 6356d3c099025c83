"""What is in a picture: several linear classifiers, stacked on held-out pictures.

A linear probe on the global embedding tells large objects best. Noisy-OR models of the segments
and of the most anomalous patches find what is small, and the same two give the activation maps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from whatwhere.algorithms.noisy_or import bag_logits, bag_offsets
from whatwhere.arrays import Floats, Ints
from whatwhere.data.targets import Targets
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import fit_noisy_or, fit_sigmoids, fit_softmax, logits_of
from whatwhere.methods.method import Scores

PROBE, SEGMENTS, PATCHES, ANOMALY, ANY_DEFECT = range(5)
"""The base classifiers, in the order that a model file holds their stacking weights."""

PRIOR_WEIGHTS = np.array([1.0, 0.3, 0.3, 0.3, 0.3], np.float32)

PROBE_PENALTY, SEGMENT_PENALTY, PATCH_PENALTY = 1e-3, 1e-3, 0.1
STEPS = 25

NEIGHBOURS_KEPT, NEAREST_NEIGHBOURS = 24, 3
"""So many class tokens of each class are kept, and so many give the out-of-distribution score."""


class PictureFeatures(NamedTuple):
    """What the classifiers read of a picture. With no negatives, the anomaly fields are empty.

    Attributes:
        anomaly_extent: The share of its tokens that have half of its peak anomaly.
    """

    global_embedding: Floats
    segments: Floats
    patches: Floats | None = None
    anomaly_score: float | None = None
    anomaly_extent: float = 1.0

    @classmethod
    def of(cls, description: Description, anomalies: AnomalyMap | None) -> Self:
        embedding, segments = description.global_embedding, description.signatures
        if anomalies is None:
            return cls(embedding, segments.astype(np.float16))
        extent = float(np.mean(anomalies.excess > 0.5))
        patches = anomalies.signatures
        return cls(embedding, segments.astype(np.float16), patches, anomalies.score, extent)


class BaseScores(NamedTuple):
    """(classes, base classifiers) logits, (classes,) OOD scores, and the anomaly score."""

    logits: Floats
    ood_scores: Floats
    anomaly_score: float | None

    def stacked(self, weights: Floats) -> Scores:
        """Under (base classifiers,) stacking weights."""
        logits = self.logits @ weights
        return Scores(logits, float(self.ood_scores[logits.argmax()]), self.anomaly_score)


@dataclass(frozen=True)
class BaseClassifiers:
    """Each model is (features + 1, classes), as ``linear`` fits it.

    Attributes:
        neighbours: (classes, kept, width) class tokens, padded with zeros to ``neighbour_counts``.
        segment_mil: The Noisy-OR of segments. A fold of very many classes goes without.
        patch_mil: That of the most anomalous patches. It has a last column for all classes
            together, through which rare defects learn from others.
    """

    probe: Floats
    neighbours: Floats
    neighbour_counts: Ints
    segment_mil: Floats | None = None
    patch_mil: Floats | None = None

    @classmethod
    def fit_probe(cls, embeddings: Floats, targets: Targets) -> Self:
        """From (pictures, features) global embeddings."""
        classes = targets.classes
        if targets.exclusive:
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
        neighbours = np.zeros((classes, counts.max(), embeddings.shape[1] // 2), np.float32)
        for label, count in enumerate(counts):
            pictures = np.flatnonzero(targets.matrix[:, label])
            evenly = np.linspace(0, len(pictures), count, endpoint=False).astype(np.intp)
            neighbours[label, :count] = _class_token(embeddings[pictures[evenly]])
        return cls(probe, neighbours, counts)

    def with_mil(self, pictures: Sequence[PictureFeatures], targets: Targets) -> Self:
        """With the Noisy-OR model of the segments and, where there are any, that of the patches."""
        bags = [picture.segments for picture in pictures]
        segment_mil = fit_noisy_or(bags, targets.matrix, penalty=SEGMENT_PENALTY, steps=STEPS)
        patch_mil = None
        if bags := [picture.patches for picture in pictures if picture.patches is not None]:
            pooled = np.column_stack([targets.matrix, ~targets.negative])
            patch_mil = fit_noisy_or(bags, pooled, penalty=PATCH_PENALTY, steps=STEPS)
        return replace(self, segment_mil=segment_mil, patch_mil=patch_mil)

    def score(self, features: PictureFeatures) -> BaseScores:
        """A classifier that is missing says 0."""
        logits = np.zeros((self.probe.shape[1], len(PRIOR_WEIGHTS)), np.float32)
        logits[:, PROBE] = logits_of(features.global_embedding, self.probe)
        if self.segment_mil is not None:
            logits[:, SEGMENTS] = _noisy_or(features.segments, self.segment_mil)
        if features.patches is not None and self.patch_mil is not None:
            by_patches = _noisy_or(features.patches, self.patch_mil)
            logits[:, PATCHES], logits[:, ANY_DEFECT] = by_patches[:-1], by_patches[-1]
        logits[:, ANOMALY] = features.anomaly_score or 0
        ood_scores = self._ood_scores(features.global_embedding)
        return BaseScores(logits, ood_scores, features.anomaly_score)

    def _ood_scores(self, embedding: Floats) -> Floats:
        """(classes,) one minus the mean cosine with the nearest neighbours of each class."""
        cosines = self.neighbours @ _class_token(embedding)
        nearest = -np.sort(-cosines, axis=1)[:, :NEAREST_NEIGHBOURS]
        counted = np.clip(self.neighbour_counts, 1, NEAREST_NEIGHBOURS).astype(np.float32)
        return np.asarray(1 - nearest.sum(axis=1) / counted)


def _noisy_or(bag: Floats, model: Floats) -> Floats:
    instances = logits_of(bag.astype(np.float32), model)
    return np.asarray(bag_logits(instances, bag_offsets([len(bag)]))[0])


def _class_token(embeddings: Floats) -> Floats:
    return np.asarray(embeddings[..., : embeddings.shape[-1] // 2] * np.float32(2**0.5))
