"""The bag of features that Ommer and Buhmann take as their baseline: one histogram, and NKDA."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from whatwhere.algorithms.kmeans import random_points
from whatwhere.algorithms.nkda.discriminants import Discriminants, fit_discriminants
from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.data.pictures import Picture
from whatwhere.methods.compositions.gibbs import fit_words, gibbs, mixtures
from whatwhere.methods.compositions.outcomes import Examples, Outcomes, learn_outcomes
from whatwhere.methods.compositions.parts import AREA, LARGEST_PATCH, descriptors, salient_parts
from whatwhere.methods.method import (
    Fit,
    Inference,
    Method,
    Outline,
    ParametersT,
    Regions,
    Scores,
    TrainingSet,
)
from whatwhere.methods.settings import feature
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
        saturation: How much colours are strengthened before they are counted.
        words: The size k of the codebook.
        softness: The temperature of eq. 1, over the median squared distance to the nearest word.
        scales: 2 adds the parts of the half-size picture, with a codebook of their own.
        grid: Those parts lie on a grid, and not at corners.
        published: The paper's method. It sets ``PUBLISHED``, has fewer parts, compares their plain
            histograms, fits the codebook on all of them, and always names a class.
    """

    smallest_patch: int = feature(20)
    saturation: float = feature(1.0)
    words: int = feature(300)
    softness: float = feature(0.15)
    scales: int = feature(1)
    grid: bool = feature(True)
    published: bool = feature(False)

    PUBLISHED: ClassVar[Mapping[str, object]] = {
        "smallest_patch": 10,
        "saturation": 3.0,
        "words": 100,
        "softness": 0.3,
        "grid": False,
    }

    def __post_init__(self) -> None:
        self._require("smallest_patch", 2, LARGEST_PATCH)
        self._require("saturation", 0, 10)
        self._require("words", 1, 10_000)
        self._require("softness", 0.001, 100)
        self._require("scales", 1, 2)

    def _require(self, name: str, least: float, most: float) -> None:
        if not least <= getattr(self, name) <= most:
            raise ValueError(f"{name} must be from {least} to {most}, not {getattr(self, name)}.")


@dataclass(frozen=True)
class BagParameters:
    """NKDA on whole pictures' bags, which gives P(c | g^I)."""

    outcomes: Outcomes
    bag: Discriminants

    @classmethod
    def fit(
        cls,
        examples: Examples,
        outcomes: Outcomes,
        rng: np.random.Generator,
        threads: int,
        alpha: float = ALPHA,
    ) -> "BagParameters":
        bags = [np.stack([picture["bag"] for picture in pictures]) for pictures in examples]
        fitted = fit_discriminants(
            bags, rng, landmarks=LANDMARKS, gamma=GAMMA, alpha=alpha, threads=threads
        )
        return cls(outcomes, fitted)

    def log_posterior(self, signatures: Arrays) -> Floats:
        """(outcomes,) log P(c | g^I)."""
        return np.asarray(np.log(self.bag.posteriors(signatures["bag"][None])[0], dtype=np.float64))

    def scores(self, log_posterior: Floats, signatures: Arrays, settings: BagSettings) -> Scores:
        """From the (outcomes,) logs of this model, or of one that builds on it."""
        logits = self.outcomes.class_logits(log_posterior)
        if settings.published:
            # The paper names a class for every picture, however unlike it.
            return Scores(logits)
        return Scores(logits, self.bag.distance(signatures["bag"], int(log_posterior.argmax())))

    def to_arrays(self) -> Arrays:
        return self.outcomes.to_arrays() | self.bag.to_arrays("bag")

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Outcomes.from_arrays(arrays), Discriminants.from_arrays(arrays, "bag"))


SettingsT = TypeVar("SettingsT", bound=BagSettings)


class PartsMethod(Method[SettingsT, ParametersT]):
    """What ``bag`` and ``compositions`` share: parts, their codebook, and the folds."""

    @property
    def max_pixels(self) -> int:
        return 4 * AREA

    @property
    def seen_pixels(self) -> int:
        return AREA

    def describe_key(self) -> Mapping[str, object]:
        key = {"parts": "localized histograms", "version": 1, "patch": self.settings.smallest_patch}
        return key | self._detection

    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        return salient_parts(picture.pixels, self.settings.smallest_patch, **self._detection)

    def encode_key(self) -> Mapping[str, object]:
        settings = self.settings
        codebook = [settings.words, settings.softness, settings.scales]
        return {"method": self.name, "version": 2, "codebook": codebook}

    def fit_codebook(
        self, descriptions: Sequence[Arrays], rng: np.random.Generator, jobs: int
    ) -> Arrays:
        published = self.settings.published
        chosen = rng.permutation(len(descriptions))[: None if published else CODEBOOK_PICTURES]
        samples: list[list[Floats]] = [[] for _ in range(self.settings.scales)]
        for parts in map(descriptions.__getitem__, chosen.tolist()):
            for level, sample in enumerate(samples):
                found = descriptors(parts, level, plain=published)
                most = len(found) if published else CODEBOOK_PARTS // len(chosen)
                sample.append(random_points(found, most, rng))
        codebook: Arrays = {}
        with one_thread():
            for level, sample in enumerate(samples):
                words, temperature = fit_words(
                    np.concatenate(sample), self.settings.words, self.settings.softness, rng
                )
                codebook |= {f"words{level}": words, f"temperature{level}": np.array(temperature)}
        return codebook

    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Fit[ParametersT]:
        def fit(examples: Examples, outcomes: Outcomes) -> ParametersT:
            return self._fit(examples, outcomes, rng, training.workers.jobs)

        return learn_outcomes(training, fit, self.score, rng)

    @abstractmethod
    def score(self, signatures: Arrays, parameters: ParametersT) -> Scores:
        """What is in a picture, which needs no pixels."""

    @abstractmethod
    def _fit(
        self, examples: Examples, outcomes: Outcomes, rng: np.random.Generator, threads: int
    ) -> ParametersT: ...

    @property
    def _detection(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "sparse": settings.published,
            "grid": settings.grid,
            "saturation": settings.saturation,
        }

    def _assign(self, parts: Arrays, codebook: Arrays) -> list[Floats]:
        """Eq. 1 for each level in use: (parts, words)."""
        return [
            gibbs(
                descriptors(parts, n, plain=self.settings.published),
                codebook[f"words{n}"],
                float(codebook[f"temperature{n}"]),
            )
            for n in range(self.settings.scales)
        ]


class Bag(PartsMethod[BagSettings, BagParameters]):
    """Says what is in a picture, and nothing of where: its one region is the whole picture."""

    name = "bag"
    settings_type = BagSettings
    parameters_type = BagParameters

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        everything = np.ones((1, len(description["levels"])), bool)
        return {"bag": mixtures(everything, self._assign(description, codebook))[0]}

    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        return np.ones((1, *picture.pixels.shape[:2]), bool)

    def score(self, signatures: Arrays, parameters: BagParameters) -> Scores:
        return parameters.scores(parameters.log_posterior(signatures), signatures, self.settings)

    def infer(self, picture: Picture, signatures: Arrays, parameters: BagParameters) -> Inference:
        whole = self.proposals(picture, signatures)
        log_posterior = parameters.log_posterior(signatures)
        return _BagInference(self.settings, whole, signatures, parameters, log_posterior)

    def _fit(
        self, examples: Examples, outcomes: Outcomes, rng: np.random.Generator, threads: int
    ) -> BagParameters:
        return BagParameters.fit(examples, outcomes, rng, threads)


@dataclass(frozen=True)
class _BagInference(Inference):
    settings: BagSettings
    whole: Bools
    signatures: Arrays
    parameters: BagParameters
    log_posterior: Floats

    def scores(self) -> Scores:
        return self.parameters.scores(self.log_posterior, self.signatures, self.settings)

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        scores = self.regions(wanted).scores[0].tolist()
        return [Outline(c, score, self.whole[0]) for c, score in zip(wanted, scores, strict=True)]

    def regions(self, wanted: Sequence[int]) -> Regions:
        positions = [self.parameters.outcomes.position(label) for label in wanted]
        scores = np.exp(self.log_posterior)[positions]
        return Regions(self.whole, scores[None], self.signatures["bag"][None])
