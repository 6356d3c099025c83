"""What ``--set`` may change in ``compositions``."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from whatwhere.methods.compositions.bag import BagSettings
from whatwhere.methods.settings import feature, training


@dataclass(frozen=True)
class CompositionsSettings(BagSettings):
    """The settings of ``compositions``. Pixels are those of the working size.

    Attributes:
        candidates: Seeds a picture.
        reach: Pixels from the largest seed to its farthest part. The smallest has 0.6 of it.
        prototypes: The most clusters of candidates.
        relevant: The share of the prototypes that is kept. 1 turns the selection off.
        entropy_weight: λ of eq. 6.
        shape: Whether a composition's shift from the centre counts.
        context: How much of the picture's bag is taken off each composition.
        tempering: The power of a composition's posterior that is summed. 0 sums logs, as eq. 8.
        landmarks: A class's landmarks in NKDA. More are slower and more exact.
        layers: 2 adds compositions of two compositions. Experimental.
        similarity: Each seed also groups the neighbours that look like it. Experimental.
        continuity: Each seed also groups the neighbours that continue its edge. Experimental.
    """

    candidates: int = feature(30)
    reach: float = feature(100.0)
    prototypes: int = training(1000)
    relevant: float = training(0.5)
    entropy_weight: float = training(0.5)
    shape: bool = training(True)
    context: float = training(0.7)
    tempering: float = training(0.3)
    landmarks: int = training(64)
    layers: int = training(1)
    similarity: bool = feature(False)
    continuity: bool = feature(False)

    PUBLISHED: ClassVar[Mapping[str, object]] = {
        **BagSettings.PUBLISHED,
        "relevant": 0.25,
        "entropy_weight": 0.05,
        "tempering": 0.0,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("candidates", 1, 300)
        self._require("reach", 1, 1000)
        self._require("prototypes", 1, 10_000)
        self._require("relevant", 0, 1)
        self._require("entropy_weight", 0, 1000)
        self._require("context", 0, 1)
        self._require("tempering", 0, 1)
        self._require("landmarks", 1, 2000)
        self._require("layers", 1, 2)
