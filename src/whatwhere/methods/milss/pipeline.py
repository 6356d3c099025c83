"""The stages of the paper's figure 2.

A description holds the ``grey`` picture and the fields of ``Segmentations`` and ``Layout``.
Where a frame was taken off ``grey``, ``window`` holds the corners of the rest, as shares.
Signatures hold ``nodes``, the ``Layout``, the (segments, superpixels) ``segments``, their
(segments, words) ``counts``, and a (superpixels, samples) sample of ``words``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from whatwhere.algorithms.figure_ground.objectness import Layout, lay_out
from whatwhere.algorithms.figure_ground.superpixels import PIXELS, working_grey
from whatwhere.algorithms.milboost.predictor import Stumps
from whatwhere.arrays import Arrays, Bools, Floats, Ints, Pixels
from whatwhere.data.pictures import Picture
from whatwhere.methods.method import Fit, Inference, Method, Outline, Regions, Scores, TrainingSet
from whatwhere.methods.milss import learning, location
from whatwhere.methods.milss.sampling import sample_regions
from whatwhere.methods.milss.settings import MilssSettings
from whatwhere.methods.milss.sift import random_levels, sift
from whatwhere.methods.milss.stable_cuts import published_cuts, segments_of, stable_cuts
from whatwhere.methods.milss.vocabulary_tree import count_words, fit_tree, leaves
from whatwhere.methods.milss.whole_picture import PictureClassifier, histogram
from whatwhere.runtime.tensors import nest, under

CODEBOOK_PICTURES = 250
CODEBOOK_SAMPLES = 250_000
SAMPLES_A_SUPERPIXEL = 64


@dataclass(frozen=True)
class MilssParameters:
    """The classifiers, and the (classes, words) odds for the votes on superpixels."""

    classifiers: learning.Classifiers
    word_odds: Floats

    def to_arrays(self) -> Arrays:
        stumps, whole, exclusive = self.classifiers
        arrays = {"word_odds": self.word_odds, "exclusive": np.array([exclusive])}
        return arrays | stumps._asdict() | nest("whole.", whole._asdict() if whole else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        stumps = Stumps(*(arrays[name] for name in Stumps._fields))
        whole = PictureClassifier(**own) if (own := under("whole.", arrays)) else None
        classifiers = learning.Classifiers(stumps, whole, bool(arrays["exclusive"][0]))
        return cls(classifiers, arrays["word_odds"])


class Milss(Method[MilssSettings, MilssParameters]):
    """Stable Normalized Cuts, bags of SIFT words, and MILBoost."""

    name: ClassVar[str] = "milss"
    settings_type: ClassVar[type[Any]] = MilssSettings
    parameters_type = MilssParameters

    @property
    def max_pixels(self) -> int:
        return PIXELS

    def describe_key(self) -> Mapping[str, object]:
        cuts = "min_segments", "max_segments", "perturbations"
        return self._key(1, *cuts, "published") if self.settings.published else self._key(3, *cuts)

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        grey = working_grey(picture.pixels)
        counts = range(self.settings.min_segments, self.settings.max_segments + 1)
        if self.settings.published:
            (x0, y0, x1, y1), cuts = published_cuts(grey, counts, self.settings.perturbations, rng)
            window = np.divide([[y0, x0], [y1, x1]], grey.shape)
            seen = {"grey": grey[y0:y1, x0:x1], "window": window}
        else:
            cuts, seen = stable_cuts(grey, counts, self.settings.perturbations, rng), {"grey": grey}
        return seen | cuts._asdict() | lay_out(picture.pixels, grey, cuts.nodes)._asdict()

    def encode_key(self) -> Mapping[str, object]:
        return self._key(1, "samples", "branches", "depth")

    def fit_codebook(
        self, descriptions: Sequence[Arrays], rng: np.random.Generator, jobs: int
    ) -> Arrays:
        most = None if self.settings.published else CODEBOOK_PICTURES
        chosen = rng.permutation(len(descriptions))[:most].tolist()
        each = min(self.settings.samples, CODEBOOK_SAMPLES // len(chosen))
        greys = (descriptions[index]["grey"] for index in chosen)
        sample = [self._sift(g, rng.random((each, 2)), rng)[0] for g in greys]
        shape = self.settings.branches, self.settings.depth
        return {"tree": fit_tree(np.vstack(sample), *shape, rng, jobs)}

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        grey, nodes, tree = description["grey"], description["nodes"], codebook["tree"]
        segments = segments_of(description["labels"])
        pool = sample_regions(nodes, segments, self.settings.samples, SAMPLES_A_SUPERPIXEL, rng)
        points = pool.points
        if "window" in description:
            first, last = description["window"]
            points = np.clip((points - first) / (last - first), 0, 1)
        descriptors, rows = self._sift(grey, points, rng)
        words = leaves(tree, descriptors)[rows]
        counts = count_words(tree, words[pool.by_segment]).astype(np.uint16)
        if self.settings.published:
            # The paper's words are the leaves.
            counts[:, : len(tree) - 1] = 0
        return {name: description[name] for name in ("nodes", *Layout._fields)} | {
            "segments": segments,
            "counts": counts,
            "words": words[pool.by_superpixel].astype(np.uint16),
        }

    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        return _segment_masks(signatures)

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Fit[MilssParameters]:
        pictures = learning.bounded_sample(training, rng)
        classifiers, held_out = learning.learn_classes(training, pictures, self.settings, rng)
        word_odds = location.learn_word_odds(training, pictures, classifiers.stumps)
        return Fit(MilssParameters(classifiers, word_odds), held_out)

    def infer(self, picture: Picture, signatures: Arrays, parameters: MilssParameters) -> Inference:
        return _MilssInference(signatures, parameters, self.settings)

    def _sift(self, grey: Pixels, points: Floats, rng: np.random.Generator) -> tuple[Pixels, Ints]:
        levels = random_levels(grey, len(points), rng, even=not self.settings.published)
        return sift(grey, points, levels)

    def _key(self, version: int, *settings: str) -> Mapping[str, object]:
        return {self.name: version} | {name: getattr(self.settings, name) for name in settings}


@dataclass(frozen=True)
class _MilssInference(Inference):
    signatures: Arrays
    parameters: MilssParameters
    settings: MilssSettings

    @cached_property
    def logits(self) -> Floats:
        """(segments, classes)."""
        return self.parameters.classifiers.stumps.logits(self.signatures["counts"])

    def scores(self) -> Scores:
        return self.parameters.classifiers.decide(
            self.logits, histogram(self.signatures), self.settings
        )

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        signatures, most = self.signatures, self.settings.outlines
        if self.settings.location == "segments":
            return location.by_segments(signatures, self.logits, wanted, most)
        odds, voting = self.parameters.word_odds, location.VOTINGS[self.settings.location]
        return location.by_votes(signatures, self.logits, odds, wanted, most, voting)

    def regions(self, wanted: Sequence[int]) -> Regions:
        hellinger = np.sqrt(self.signatures["counts"], dtype=np.float32)
        return Regions(_segment_masks(self.signatures), expit(self.logits[:, wanted]), hellinger)


def _segment_masks(signatures: Arrays) -> Bools:
    return np.asarray(signatures["segments"][:, signatures["nodes"]])
