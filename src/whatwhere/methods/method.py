"""What every method provides: describe, encode, learn and localise.

A method object holds its settings and nothing learned, and is sent to worker processes. The
per-picture steps are pure and single-threaded; their generator is seeded by the job's seed and
the picture's content. Whatever is learned is a dictionary of flat arrays.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.pictures import Picture
from whatwhere.results import Mask
from whatwhere.runtime.parallel import Workers
from whatwhere.runtime.progress import Progress

SettingsT = TypeVar("SettingsT")


@dataclass(frozen=True)
class TrainingSet:
    """The labelled and negative pictures of a job.

    Attributes:
        signatures: Each picture's encoded arrays. Indexing reads from the disk cache, so a
            learner iterates, or keeps a bounded sample.
        targets: (pictures, classes). A negative picture's row is all False.
        folds: (pictures,) numbered from 0. A fold never parts a group or near-duplicates.
        corrections: Picture index to class index to the whole outline that a person settled on.
        workers: For a step on every picture, which may run on a cluster. A slice of
            ``signatures`` can be sent there. Their ``jobs`` are the cores of this machine.
    """

    signatures: Sequence[Arrays]
    targets: Bools
    folds: Ints
    corrections: Mapping[int, Mapping[int, Mask]] = field(default_factory=dict)
    workers: Workers = field(default_factory=Workers)
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Evidence:
    """A picture's uncalibrated scores.

    Attributes:
        logits: (classes,) on the scale of log-odds or log-probabilities. Highest is best.
        strangeness: How unlike the training pictures of its best class the picture is, on any
            scale. It lets a model trained without negatives answer "none of them".
        oddness: How unlike the negative pictures its oddest region is, on any scale. None where
            there were no negatives, or the method cannot tell.
    """

    logits: Floats
    strangeness: float = 0.0
    oddness: float | None = None


@dataclass(frozen=True)
class Learned:
    """A method's state, and by picture index the evidence of models that never saw that fold.

    A method for which folds are costly may hold out only some of them.
    """

    state: Arrays
    held_out: Mapping[int, Evidence]


@dataclass(frozen=True)
class Outline:
    """One object: its class index, how far to trust the outline, in [0, 1], and its pixels."""

    label: int
    score: float
    inside: Bools


@dataclass(frozen=True)
class Localisation:
    """Where the wanted classes are. Every mask spans the whole picture, at any resolution.

    Attributes:
        outlines: The objects; none for a class that was not found.
        regions: (regions, height, width), all that the method weighed.
        region_scores: (regions, wanted classes), in [0, 1]; above ½ speaks for the class.
        region_signatures: (regions, features). Like regions have a high cosine.
        odd_region: The region that ``Evidence.oddness`` speaks of.
    """

    outlines: Sequence[Outline]
    regions: Bools
    region_scores: Floats
    region_signatures: Floats
    odd_region: Bools | None = None


class Method(ABC, Generic[SettingsT]):
    """The steps of one method, under a frozen dataclass of int, float, bool and str settings."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Any]]

    def __init__(self, settings: SettingsT) -> None:
        self.settings = settings

    @property
    @abstractmethod
    def max_pixels(self) -> int:
        """Larger pictures are shrunk to this many pixels as they are decoded."""

    @property
    def seen_pixels(self) -> int:
        """The most pixels that features are computed on, which sets the smallest thing seen."""
        return self.max_pixels

    @abstractmethod
    def describe_key(self) -> Mapping[str, object]:
        """The version, settings and weights that ``describe`` depends on, as JSON values.

        Methods with equal keys share their cached descriptions.
        """

    @abstractmethod
    def describe(self, picture: Picture, rng: np.random.Generator) -> Arrays:
        """A picture's parts and regions."""

    @property
    def batch_size(self) -> int:
        """How many pictures ``describe_batch`` should be given at once."""
        return 1

    def describe_batch(
        self, pictures: Sequence[Picture], rngs: Sequence[np.random.Generator]
    ) -> list[Arrays]:
        """``describe`` for several pictures, which a GPU does faster together."""
        return [self.describe(picture, rng) for picture, rng in zip(pictures, rngs, strict=True)]

    def encode_key(self) -> Mapping[str, object] | None:
        """The version and settings that ``fit_codebook`` and ``encode`` depend on.

        None says that descriptions serve as signatures, and neither is called.
        """
        return None

    def fit_codebook(
        self, descriptions: Sequence[Arrays], rng: np.random.Generator, jobs: int
    ) -> Arrays:
        """A codebook from a bounded sample of the descriptions, which are read as indexed."""
        return {}

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        """The signatures of a picture's regions, with all that ``localise`` needs."""
        return description

    @abstractmethod
    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Learned:
        """Fit the model, and score held-out folds."""

    @abstractmethod
    def score(self, signatures: Arrays, state: Arrays) -> Evidence:
        """What is in a picture."""

    @abstractmethod
    def localise(
        self, picture: Picture, signatures: Arrays, state: Arrays, wanted: Sequence[int]
    ) -> Localisation:
        """Where the ``wanted`` classes are, given that the picture shows them.

        With none wanted, the state may be empty, and the regions are still given.
        """
