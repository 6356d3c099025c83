"""MILSS: multiple instance learning on stable segmentations (Galleguillos et al., ECCV 2008)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import cv2
import numpy as np
from scipy.special import expit, log_expit, logsumexp

from whatwhere.arrays import Arrays, Floats
from whatwhere.codebooks.tree import count_words, fit_tree, leaves
from whatwhere.learners.milboost.binning import Binned
from whatwhere.learners.milboost.boosting import Schedule, boost_classes
from whatwhere.learners.milboost.descent import Bags
from whatwhere.learners.milboost.predictor import Stumps
from whatwhere.learners.noisy_or import bag_logits, bag_offsets
from whatwhere.methods.method import Evidence, Learned, Localisation, Method, Outline, TrainingSet
from whatwhere.parts.sift import level_count, sift
from whatwhere.pictures import Picture
from whatwhere.regions.outlines import disjoint_segments
from whatwhere.regions.sampling import sample_regions
from whatwhere.regions.stable_cuts import segments_of, stable_cuts

PIXELS = 256 * 256


@dataclass(frozen=True)
class MilssSettings:
    min_segments: int = 2
    max_segments: int = 6
    perturbations: int = 5
    samples: int = 5000
    branches: int = 17
    depth: int = 3
    stumps: int = 500
    outlines: int = 1


class Milss(Method[MilssSettings]):
    name: ClassVar[str] = "milss"
    settings_type: ClassVar[type[Any]] = MilssSettings

    @property
    def max_pixels(self) -> int:
        return PIXELS

    def describe_key(self) -> Mapping[str, object]:
        s = self.settings
        return {"milss": 0, "q": [s.min_segments, s.max_segments], "perturbations": s.perturbations}

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        s = self.settings
        grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
        size = [max(4, round(side * (PIXELS / grey.size) ** 0.5)) for side in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
        cuts = stable_cuts(grey, range(s.min_segments, s.max_segments + 1), s.perturbations, rng)
        return {"grey": grey, **vars(cuts)}

    def encode_key(self) -> Mapping[str, object]:
        s = self.settings
        return {"milss": 0, "samples": s.samples, "branches": s.branches, "depth": s.depth}

    def fit_codebook(
        self, descriptions: Sequence[Arrays], rng: np.random.Generator, jobs: int
    ) -> Arrays:
        sample = []
        for index in rng.permutation(len(descriptions))[:200].tolist():
            grey = descriptions[index]["grey"]
            levels = rng.integers(level_count(min(grey.shape)), size=1000)
            sample.append(sift(grey, rng.random((1000, 2)), levels)[0])
        return {
            "tree": fit_tree(np.vstack(sample), self.settings.branches, self.settings.depth, rng)
        }

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        grey, nodes, tree = description["grey"], description["nodes"], codebook["tree"]
        segments = segments_of(description["labels"])
        pool = sample_regions(nodes, segments, self.settings.samples, 32, rng)
        levels = rng.integers(level_count(min(grey.shape)), size=len(pool.points))
        descriptors, rows = sift(grey, pool.points, levels)
        words = leaves(tree, descriptors)[rows]
        counts = count_words(tree, words[pool.by_segment]).astype(np.uint16)
        return {"nodes": nodes, "segments": segments, "counts": counts}

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Learned:
        bags = [signatures["counts"] for signatures in training.signatures]
        offsets = bag_offsets(map(len, bags))
        binned = Binned.of(bags, offsets, 16, rng)
        suspects = np.repeat(training.targets.T, np.diff(offsets), axis=1)
        schedule = Schedule(self.settings.stumps, 0.25, 0.25, 256)
        held_out = {}
        for fold in [*np.unique(training.folds), -1]:
            weights = (training.folds != fold).astype(np.float64)
            if weights.any():
                problems = [Bags(offsets, weights, row.copy()) for row in suspects]
                stumps, logits = boost_classes(binned, problems, schedule, rng, training.jobs)
                for bag in np.flatnonzero(weights == 0).tolist():
                    held_out[bag] = _evidence(logits[offsets[bag] : offsets[bag + 1]])
        return Learned(stumps._asdict(), held_out)

    def score(self, signatures: Arrays, state: Arrays) -> Evidence:
        return _evidence(
            Stumps(*map(state.__getitem__, Stumps._fields)).logits(signatures["counts"])
        )

    def localise(
        self, picture: Picture, signatures: Arrays, state: Arrays, wanted: Sequence[int]
    ) -> Localisation:
        segments, counts = signatures["segments"], signatures["counts"]
        regions = segments[:, signatures["nodes"]]
        chances = np.zeros((len(segments), 0))
        if wanted:
            stumps = Stumps(*map(state.__getitem__, Stumps._fields))
            chances = expit(stumps.logits(counts))[:, list(wanted)]
        outlines = [
            Outline(label, float(own[segment]), regions[segment])
            for label, own in zip(wanted, chances.T, strict=True)
            for segment in disjoint_segments(segments, np.argsort(-own), self.settings.outlines)
        ]
        return Localisation(outlines, regions, chances, np.sqrt(counts, dtype=np.float32))


def _evidence(logits: Floats) -> Evidence:
    present = bag_logits(logits, bag_offsets([len(logits)]))[0]
    return Evidence(present, -float(present.max()))
