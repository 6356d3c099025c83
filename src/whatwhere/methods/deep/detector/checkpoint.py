"""The detectors that the rounds end with, from which a later job may go on."""

from dataclasses import asdict, dataclass
from typing import Self

from whatwhere.arrays import Arrays, Ints
from whatwhere.methods.deep.classify.decision import Decision
from whatwhere.methods.deep.detector import Detector
from whatwhere.runtime.tensors import nest, under

Pair = tuple[Detector, Detector]
"""Each learned from one half."""


@dataclass(frozen=True)
class Detectors:
    """That of all pictures and those of the halves, with the decisions for both.

    Attributes:
        sides: (pictures,) the half that each is in. A checkpoint has only the known ones.
    """

    whole: Detector
    decision: Decision
    halves: Pair
    of_halves: Decision
    sides: Ints

    def to_arrays(self) -> Arrays:
        return {
            **nest("whole/", self.whole.weights),
            **nest("decision/", asdict(self.decision)),
            **nest("first/", self.halves[0].weights),
            **nest("second/", self.halves[1].weights),
            **nest("of_halves/", asdict(self.of_halves)),
            "sides": self.sides,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        whole, first, second = (Detector(under(n, arrays)) for n in ("whole/", "first/", "second/"))
        decision, of_halves = (Decision(**under(n, arrays)) for n in ("decision/", "of_halves/"))
        return cls(whole, decision, (first, second), of_halves, arrays["sides"])
