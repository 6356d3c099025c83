"""The bag of features that Ommer and Buhmann take as their baseline: one histogram, and NKDA."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.codebooks.gibbs import fit_words, gibbs, mixtures
from whatwhere.learners.nkda.discriminants import Discriminants, fit_discriminants
from whatwhere.methods.method import Evidence, Learned, Localisation, Method, Outline, TrainingSet
from whatwhere.methods.outcomes import Examples, class_logits, learn_outcomes, outcome_of
from whatwhere.parts.salient import AREA, LARGEST_PATCH, descriptors, salient_parts
from whatwhere.pictures import Picture
from whatwhere.runtime.parallel import one_thread

CODEBOOK_PICTURES = 2000
CODEBOOK_PARTS = 60_000
LANDMARKS = 128
GAMMA = 0.3
ALPHA = 1e-3


@dataclass(frozen=True)
class BagSettings:
    """The settings of ``bag``, which ``compositions`` shares.

    Attributes:
        smallest_patch: The side of a patch at the finest scale, in pixels. The paper has 10.
        words: The size k of the codebook.
        softness: The temperature of eq. 1, over the median squared distance to the nearest word.
        scales: 2 adds the parts of the half-size picture, with a codebook of their own.
    """

    smallest_patch: int = 20
    words: int = 100
    softness: float = 0.25
    scales: int = 1

    def __post_init__(self) -> None:
        self._require("smallest_patch", 2, LARGEST_PATCH)
        self._require("words", 1, 10_000)
        self._require("softness", 0.001, 100)
        self._require("scales", 1, 2)

    def _require(self, name: str, least: float, most: float) -> None:
        if not least <= getattr(self, name) <= most:
            raise ValueError(f"{name} must be from {least} to {most}, not {getattr(self, name)}.")


SettingsT = TypeVar("SettingsT", bound=BagSettings)


class PartsMethod(Method[SettingsT]):
    """What ``bag`` and ``compositions`` share: parts, their codebook, and P(c | g^I)."""

    @property
    def max_pixels(self) -> int:
        return 4 * AREA

    @property
    def seen_pixels(self) -> int:
        return AREA

    def describe_key(self) -> Mapping[str, object]:
        return {
            "parts": "localized histograms",
            "version": 1,
            "patch": self.settings.smallest_patch,
        }

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        return salient_parts(picture.pixels, self.settings.smallest_patch)

    def encode_key(self) -> Mapping[str, object]:
        settings = self.settings
        codebook = [settings.words, settings.softness, settings.scales]
        return {"method": self.name, "version": 1, "codebook": codebook}

    def fit_codebook(
        self, descriptions: Sequence[Arrays], rng: np.random.Generator, jobs: int
    ) -> Arrays:
        chosen = rng.permutation(len(descriptions))[:CODEBOOK_PICTURES].tolist()
        samples: list[list[Floats]] = [[] for _ in range(self.settings.scales)]
        for parts in map(descriptions.__getitem__, chosen):
            for level, sample in enumerate(samples):
                found = descriptors(parts, level)
                sample.append(found[rng.permutation(len(found))[: CODEBOOK_PARTS // len(chosen)]])
        codebook: Arrays = {}
        with one_thread():
            for level, sample in enumerate(samples):
                words, temperature = fit_words(
                    np.concatenate(sample), self.settings.words, self.settings.softness, rng
                )
                codebook |= {f"words{level}": words, f"temperature{level}": np.array(temperature)}
        return codebook

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Learned:
        return learn_outcomes(
            training,
            lambda examples: self._fit(examples, rng, training.workers.jobs),
            self.score,
            rng,
        )

    def _assign(self, parts: Arrays, codebook: Arrays) -> list[Floats]:
        """Eq. 1 for each level in use: (parts, words)."""
        return [
            gibbs(descriptors(parts, n), codebook[f"words{n}"], float(codebook[f"temperature{n}"]))
            for n in range(self.settings.scales)
        ]

    def _fit(self, examples: Examples, rng: np.random.Generator, threads: int) -> Arrays:
        bags = [np.stack([picture["bag"] for picture in pictures]) for pictures in examples]
        return fit_discriminants(
            bags, rng, landmarks=LANDMARKS, gamma=GAMMA, alpha=ALPHA, threads=threads
        ).to_arrays("bag")

    def _log_bag(self, signatures: Arrays, state: Arrays) -> Floats:
        """(outcomes,) log P(c | g^I)."""
        posteriors = Discriminants.from_arrays(state, "bag").posteriors(signatures["bag"][None])
        return np.asarray(np.log(posteriors[0], dtype=np.float64))

    def _evidence(self, log_posterior: Floats, signatures: Arrays, state: Arrays) -> Evidence:
        bags = Discriminants.from_arrays(state, "bag")
        strangeness = bags.distance(signatures["bag"], int(log_posterior.argmax()))
        return Evidence(class_logits(log_posterior, state), strangeness)


class Bag(PartsMethod[BagSettings]):
    """Says what is in a picture, and nothing of where: its one region is the whole picture."""

    name = "bag"
    settings_type = BagSettings

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        everything = np.ones((1, len(description["levels"])), bool)
        return {"bag": mixtures(everything, self._assign(description, codebook))[0]}

    def score(self, signatures: Arrays, state: Arrays) -> Evidence:
        return self._evidence(self._log_bag(signatures, state), signatures, state)

    def localise(
        self, picture: Picture, signatures: Arrays, state: Arrays, wanted: Sequence[int]
    ) -> Localisation:
        whole = np.ones((1, *picture.pixels.shape[:2]), bool)
        outcomes = [outcome_of(label, state) for label in wanted]
        scores = np.exp(self._log_bag(signatures, state))[outcomes] if wanted else np.empty(0)
        outlines = [Outline(c, float(p), whole[0]) for c, p in zip(wanted, scores, strict=True)]
        return Localisation(outlines, whole, scores[None], signatures["bag"][None])
