"""The stages of the paper's figure 2.

A description holds the ``grey`` picture and the fields of ``Segmentations`` and ``Layout``.
Signatures hold ``nodes``, the ``Layout``, the (segments, superpixels) ``segments``, their
(segments, words) ``counts``, and a (superpixels, samples) sample of ``words``.
The state holds the fields of ``Stumps``, ``word_odds`` and the flag ``exclusive``.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import cv2
import numpy as np
from scipy.special import expit

from whatwhere.arrays import Arrays, Pixels
from whatwhere.codebooks.tree import count_words, fit_tree, leaves
from whatwhere.learners.milboost.predictor import Stumps
from whatwhere.methods.method import Evidence, Learned, Localisation, Method, TrainingSet
from whatwhere.methods.milss import learning, location
from whatwhere.methods.milss.settings import MilssSettings
from whatwhere.parts.sift import random_levels, sift
from whatwhere.pictures import Picture
from whatwhere.regions.objectness import Layout, lay_out
from whatwhere.regions.sampling import sample_regions
from whatwhere.regions.stable_cuts import segments_of, stable_cuts

PIXELS = 256 * 256
"""Every picture is scaled to this area, so that its size cannot give its class away."""
SHORTEST_SIDE = 16
CODEBOOK_PICTURES = 250
CODEBOOK_SAMPLES = 250_000
SAMPLES_A_SUPERPIXEL = 64


class Milss(Method[MilssSettings]):
    """Stable Normalized Cuts, bags of SIFT words, and MILBoost."""

    name: ClassVar[str] = "milss"
    settings_type: ClassVar[type[Any]] = MilssSettings

    @property
    def max_pixels(self) -> int:
        return PIXELS

    def describe_key(self) -> Mapping[str, object]:
        return self._key(3, "min_segments", "max_segments", "perturbations")

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        grey = _working_grey(picture.pixels)
        counts = range(self.settings.min_segments, self.settings.max_segments + 1)
        cuts = stable_cuts(grey, counts, self.settings.perturbations, rng)
        return {"grey": grey} | cuts._asdict() | lay_out(picture.pixels, grey, cuts.nodes)._asdict()

    def encode_key(self) -> Mapping[str, object]:
        return self._key(1, "samples", "branches", "depth")

    def fit_codebook(
        self, descriptions: Sequence[Arrays], rng: np.random.Generator, jobs: int
    ) -> Arrays:
        chosen = rng.permutation(len(descriptions))[:CODEBOOK_PICTURES].tolist()
        each = min(self.settings.samples, CODEBOOK_SAMPLES // len(chosen))
        greys = (descriptions[index]["grey"] for index in chosen)
        sample = [sift(g, rng.random((each, 2)), random_levels(g, each, rng))[0] for g in greys]
        tree = fit_tree(np.vstack(sample), self.settings.branches, self.settings.depth, rng)
        return {"tree": tree}

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        grey, nodes, tree = description["grey"], description["nodes"], codebook["tree"]
        segments = segments_of(description["labels"])
        pool = sample_regions(nodes, segments, self.settings.samples, SAMPLES_A_SUPERPIXEL, rng)
        descriptors, rows = sift(grey, pool.points, random_levels(grey, len(pool.points), rng))
        words = leaves(tree, descriptors)[rows]
        return {name: description[name] for name in ("nodes", *Layout._fields)} | {
            "segments": segments,
            "counts": count_words(tree, words[pool.by_segment]).astype(np.uint16),
            "words": words[pool.by_superpixel].astype(np.uint16),
        }

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Learned:
        pictures = learning.bounded_sample(training, rng)
        stumps, held_out = learning.boost(training, pictures, self.settings.schedule(), rng)
        exclusive = bool((training.targets.sum(axis=1) == 1).all())
        state = stumps._asdict() | {
            "word_odds": location.learn_word_odds(training, pictures, stumps),
            "exclusive": np.array([exclusive]),
        }
        return Learned(state, {i: learning.decide(h, exclusive) for i, h in held_out.items()})

    def score(self, signatures: Arrays, state: Arrays) -> Evidence:
        logits = _stumps(state).logits(signatures["counts"])
        return learning.decide(logits, bool(state["exclusive"][0]))

    def localise(
        self, picture: Picture, signatures: Arrays, state: Arrays, wanted: Sequence[int]
    ) -> Localisation:
        regions = signatures["segments"][:, signatures["nodes"]]
        hellinger = np.sqrt(signatures["counts"], dtype=np.float32)
        if not wanted:
            return Localisation((), regions, np.zeros((len(regions), 0)), hellinger)
        logits, most = _stumps(state).logits(signatures["counts"]), self.settings.outlines
        if self.settings.location == "segments":
            outlines = location.by_segments(signatures, logits, wanted, most)
        else:
            outlines = location.by_votes(signatures, logits, state["word_odds"], wanted, most)
        return Localisation(outlines, regions, expit(logits[:, wanted]), hellinger)

    def _key(self, version: int, *settings: str) -> Mapping[str, object]:
        return {self.name: version} | {name: getattr(self.settings, name) for name in settings}


def _working_grey(pixels: Pixels) -> Pixels:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    sides = np.rint(np.multiply(grey.shape[::-1], np.sqrt(PIXELS / grey.size)))
    size = np.clip(sides, SHORTEST_SIDE, PIXELS // SHORTEST_SIDE).astype(int).tolist()
    scaled: Pixels = cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
    return scaled


def _stumps(state: Arrays) -> Stumps:
    return Stumps(*(state[name] for name in Stumps._fields))
