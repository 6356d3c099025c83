"""What every method provides: describe, encode, learn and infer.

A method object holds its settings and nothing learned, and is sent to worker processes. The
per-picture steps are pure and single-threaded; their generator is seeded by the job's seed and
the picture's content.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats, Ints, Pixels
from whatwhere.data.pictures import Picture
from whatwhere.data.targets import Targets
from whatwhere.errors import WhatwhereError
from whatwhere.methods.settings import Kind, of_kind
from whatwhere.results import Mask, Object
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.parallel import Workers
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import listed


class Parameters(Protocol):
    """What a method has learned: a frozen dataclass, which is cached and saved as flat arrays."""

    def to_arrays(self) -> Arrays:
        """Under the names that model files have."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of ``to_arrays``."""


SettingsT = TypeVar("SettingsT")
ParametersT = TypeVar("ParametersT", bound=Parameters)


@dataclass(frozen=True, kw_only=True)
class WorkingPicture(Picture):
    """A picture at the size that a method works at, for a method that may want more.

    Attributes:
        reread: Gives it at another limit on its pixels.
        cache: Where the method may keep what it computes of it.
    """

    reread: Callable[[int], Picture]
    cache: Cache | None = None

    def with_at_least(self, pixels: int) -> Pixels:
        """Its pixels, decoded again if it was shrunk to fewer than so many."""
        enough = self.pixels.size // 3 >= min(pixels, self.width * self.height)
        return (self if enough else self.reread(pixels)).pixels


class WarmStart(NamedTuple):
    """What an earlier job learned from nearly the same pictures and labels.

    Attributes:
        checkpoint: As its ``Fit`` had it.
        indices: (pictures,) each one's place among that job's known pictures, or -1.
        new_examples: The pictures that a person has outlined since. Its own examples all stand.
    """

    checkpoint: Arrays
    indices: Ints
    new_examples: Sequence[int]


@dataclass(frozen=True)
class TrainingSet:
    """The pictures of a job, each under the one index that it has throughout.

    Attributes:
        signatures: Each picture's encoded arrays. Indexing reads from the disk cache, so a
            learner iterates, or keeps a bounded sample.
        folds: (pictures,) numbered from 0, and -1 for an unlabelled picture. A fold never parts a
            group or near-duplicates.
        examples: By picture index, all of the picture's objects, as a person gave them.
        workers: For a step on every picture, which may run on a cluster. Their ``jobs`` are the
            cores of this machine.
        pictures: Indexing decodes one. As with ``signatures``, a slice may go to a worker.
    """

    signatures: Sequence[Arrays]
    targets: Targets
    folds: Ints
    examples: Mapping[int, Sequence[Object]] = field(default_factory=dict)
    workers: Workers = field(default_factory=Workers)
    progress: Progress = field(default_factory=Progress)
    classes: Sequence[str] = ()
    pictures: Sequence[WorkingPicture] = ()
    warm_start: WarmStart | None = None

    @cached_property
    def corrections(self) -> Mapping[int, Mapping[int, Mask]]:
        """The examples as one mask a class: by picture index, and then by class index."""
        return {
            index: {
                self.classes.index(label): Mask.union(o.mask for o in objects if o.label == label)
                for label in dict.fromkeys(one.label for one in objects)
            }
            for index, objects in self.examples.items()
        }


class Workload(NamedTuple):
    """A job that learns, before it begins.

    Attributes:
        fresh: The share of its pictures that the cache lacks.
        outlines: It goes on to outline them.
    """

    targets: Targets
    examples: int
    typical: Picture
    fresh: float
    outlines: bool
    cores: int


@dataclass(frozen=True)
class Scores:
    """What is in a picture, before calibration.

    Attributes:
        logits: (classes,) on the scale of log-odds or log-probabilities. Highest is best.
        ood_score: Out of distribution: how unlike the training pictures of its best class the
            picture is, on any scale. It lets a model without negatives answer "none of them".
        anomaly_score: How unlike the negative pictures its most anomalous region is, on any scale.
            None where there were no negatives, or the method cannot tell.
    """

    logits: Floats
    ood_score: float = 0.0
    anomaly_score: float | None = None


class Checked(NamedTuple):
    """An outline in an example, by a model that had not learned from it."""

    label: int
    score: float
    right: bool
    found: bool = True


@dataclass(frozen=True)
class Fit(Generic[ParametersT]):
    """The parameters from all folds, and by picture the scores of a model that never saw it.

    A method for which folds are costly may hold out only some of them. ``checked``, if the method
    gives it, covers all of the ``checked_examples``. From the ``checkpoint``, if it gives one, a
    later job may have a ``WarmStart``. No unlabelled picture has a part in any of it.
    """

    parameters: ParametersT
    out_of_fold: Mapping[int, Scores]
    checked: Sequence[Checked] = ()
    checked_examples: Sequence[int] = ()
    checkpoint: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Outline:
    """One object: its class index, how far to trust the outline, in [0, 1], and its pixels.

    The mask spans the whole picture, at any resolution. ``box``, in shares of the picture, is
    given where it is not simply the one round the mask. ``found`` is the
    method's decision: the other outlines are doubtful, and are kept only for review and for AP.
    """

    label: int
    score: float
    inside: Bools | Mask
    box: Floats | None = None
    found: bool = True


@dataclass(frozen=True)
class Regions:
    """The regions that a method weighed: the evidence that is shown, and what a review picks from.

    Attributes:
        masks: (regions, height, width) over the whole picture, at any resolution.
        scores: (regions, wanted classes), in [0, 1]; above ½ speaks for the class.
        signatures: (regions, features). Like regions have a high cosine.
    """

    masks: Bools
    scores: Floats
    signatures: Floats


class Inference(ABC):
    """One picture under a trained model. What the answers share is computed once, when asked."""

    @abstractmethod
    def scores(self) -> Scores:
        """What is in the picture."""

    @abstractmethod
    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        """The objects of one or more classes, given that the picture shows those and no others."""

    def runners_up(self, label: int) -> list[Outline]:
        """The likeliest objects of a class that the picture was not given, if they come cheap."""
        return []

    @abstractmethod
    def regions(self, wanted: Sequence[int]) -> Regions:
        """The regions, scored for those classes."""

    def anomalous_region(self) -> Bools | None:
        """The region that ``Scores.anomaly_score`` speaks of."""
        return None

    def is_blank(self) -> bool:
        """Whether the picture is of one flat colour, and so gets no label and no object."""
        return False


class Method(ABC, Generic[SettingsT, ParametersT]):
    """The steps of one method, under a frozen dataclass of int, float, bool and str settings.

    Attributes:
        describes_at_random: If not, jobs of any seed share their cached descriptions.
        sizes_objects: A job may first size the objects, and then choose how closely it looks.
        calibrated: An outline's score is the probability that it is right.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Any]]
    describes_at_random: ClassVar[bool] = True
    sizes_objects: ClassVar[bool] = False
    calibrated: ClassVar[bool] = False
    parameters_type: type[ParametersT]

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

        Methods with equal keys share their cached descriptions. A model file keeps the key, and
        answers only under the same one.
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

    def describe_lazily(
        self, pictures: Sequence[Picture], rngs: Sequence[np.random.Generator]
    ) -> list[Arrays]:
        """The same, for pictures that are not kept. It may leave work for ``infer`` to do."""
        return self.describe_batch(pictures, rngs)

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
        """The signatures of a picture's regions, with all that ``infer`` needs."""
        return description

    @abstractmethod
    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        """(regions, height, width): the candidate regions, which need no model."""

    @property
    def outlining_bytes(self) -> int:
        """About what outlining a picture adds to the cache."""
        return 0

    def check_named(self, names: Collection[str]) -> None:
        """Fail if a setting that the user named cannot be followed."""

    def check_ready(self) -> None:
        """Fail if any setting cannot be followed. No job goes on without, to worse answers."""
        self.check_named(of_kind(self.settings))

    def check_labels(self, classes: Sequence[str], targets: Targets) -> None:
        """Fail, before the long work, if nothing can be learned from these labels."""
        if not classes:
            raise WhatwhereError(
                f"No picture has a label, so {self.name} has nothing to learn. Label some, or use "
                "--method deep, which can learn from good pictures alone."
            )
        if everywhere := [
            c for c, always in zip(classes, targets.everywhere, strict=True) if always
        ]:
            raise WhatwhereError(
                f"Every picture shows {listed(everywhere)}, so nothing tells it from the rest of a "
                "picture. Add a second class, or negative pictures without it: in a folder that "
                "--background names, or in the table with an empty label. Or use --method deep."
            )

    def object_sizes(self, training: TrainingSet, rng: np.random.Generator) -> Floats:
        """What ``for_sizes`` needs: from the examples or, if there are none, from the labels."""
        return np.zeros(0)

    def for_sizes(
        self, of_labels: Floats, of_examples: Floats, pixels: float
    ) -> tuple[Self, str] | None:
        """One that better suits such objects in pictures of so many pixels, and why, if any."""
        return None

    def seconds(self, work: Workload) -> float | None:
        """A forecast of a whole job, if the method can make one."""
        return None

    def frame_logits(self, training: TrainingSet, bags: Ints, rng: np.random.Generator) -> Floats:
        """(pictures, classes) log-odds, where a label holds for some picture of its bag.

        Args:
            bags: (pictures,) numbers.
        """
        logits = np.zeros(training.targets.matrix.shape, np.float32)
        for index, scores in self.learn(training, rng).out_of_fold.items():
            logits[index] = scores.logits
        return logits

    def learn_key(self) -> Mapping[str, object]:
        """The settings that ``learn`` depends on, as JSON values."""
        return of_kind(self.settings, Kind.FEATURE, Kind.TRAINING)

    @abstractmethod
    def learn(self, training: TrainingSet, rng: np.random.Generator) -> Fit[ParametersT]:
        """Fit the model, and score held-out folds."""

    @abstractmethod
    def infer(
        self, picture: WorkingPicture, signatures: Arrays, parameters: ParametersT
    ) -> Inference:
        """Put a picture before the model."""

    def glance(self, picture: WorkingPicture, parameters: ParametersT) -> Inference | None:
        """In place of that, if a look that needs no signatures shows that it is plainly empty."""
        return None

    def treatments(self, parameters: ParametersT) -> Sequence[Mapping[str, float]]:
        """For each class, its shares of the ways of outlining, if the method has several."""
        return ()


AnyMethod = Method[Any, Any]
