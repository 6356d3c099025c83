"""What ``--set`` may change in MILSS."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from whatwhere.algorithms.milboost.boosting import Schedule
from whatwhere.algorithms.milboost.descent import ENDLESS_STEP, SHORT_STEP
from whatwhere.methods.milss.vocabulary_tree import word_count
from whatwhere.methods.settings import feature, inference, training

LOCATIONS = ("words", "votes", "segments")
MOST_WORDS = 20_000
RANGES = {
    "min_segments": (2, 20),
    "max_segments": (2, 20),
    "perturbations": (0, 100),
    "samples": (10, 50_000),
    "branches": (2, MOST_WORDS),
    "depth": (1, 12),
    "stumps": (1, 100_000),
    "whole_picture": (0, 1000),
    "outlines": (1, 100),
}


@dataclass(frozen=True)
class MilssSettings:
    """Down to ``stumps``, the defaults are those of the paper's section 4.3.

    Attributes:
        min_segments: A picture is cut into q segments for each q from this to ``max_segments``.
        perturbations: T of eq. 7. With 0, each cut weighs its cues equally and is not tested.
        samples: SIFT descriptors for each segment.
        branches: K of the vocabulary tree, which has ``depth`` levels.
        stumps: Rounds of boosting. The next three are explained on ``MILBoost``.
        whole_picture: The weight of a classifier of the whole picture, beside MILBoost's logit.
        location: "segments" is the paper's rule. The others are described in ``location.py``.
        outlines: The most objects of one class in a picture: the paper's n.
        published: The paper's method. It sets ``PUBLISHED``, cuts exactly, fits the
            vocabulary on every picture, lets the line search run on, and always names a class.
    """

    min_segments: int = feature(2)
    max_segments: int = feature(6)
    perturbations: int = feature(5)
    samples: int = feature(5000)
    branches: int = feature(17)
    depth: int = feature(3)
    stumps: int = training(500)
    learning_rate: float = training(0.1)
    feature_share: float = training(0.1)
    search_instances: int = training(256)
    whole_picture: float = training(15.0)
    location: str = inference("words")
    outlines: int = inference(1)
    published: bool = feature(False)

    PUBLISHED: ClassVar[Mapping[str, object]] = {
        "learning_rate": 1.0,
        "feature_share": 1.0,
        "search_instances": 0,
        "whole_picture": 0.0,
        "location": "segments",
    }

    def __post_init__(self) -> None:
        for name, (least, most) in RANGES.items():
            if not least <= getattr(self, name) <= most:
                raise ValueError(f"{name} must be from {least} to {most}.")
        if self.min_segments > self.max_segments:
            raise ValueError("min_segments must not exceed max_segments.")
        if word_count(self.branches, self.depth) > MOST_WORDS:
            raise ValueError(f"branches and depth must give at most {MOST_WORDS} words.")
        if self.location not in LOCATIONS:
            raise ValueError(f"location must be one of {', '.join(LOCATIONS)}.")
        self.schedule()

    def schedule(self) -> Schedule:
        """The settings of boosting, which check themselves."""
        longest = ENDLESS_STEP if self.published else SHORT_STEP
        return Schedule(
            self.stumps, self.learning_rate, self.feature_share, self.search_instances, longest
        )
