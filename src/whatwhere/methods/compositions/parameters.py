"""What ``compositions`` learns."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from whatwhere.algorithms.nkda.discriminants import Discriminants
from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.methods.compositions.bag import BagParameters


class Prototypes(NamedTuple):
    """The clusters of candidate compositions.

    Attributes:
        prototypes: (prototypes, words) π.
        shares: (prototypes, outcomes) P(π | c).
        ranks: (prototypes,) in the cost of eq. 6, from 0 for the most relevant.
        variance: The total variance of the candidates' appearances.
    """

    prototypes: Floats
    shares: Floats
    ranks: Ints
    variance: Floats


@dataclass(frozen=True)
class CompositionsParameters:
    """The bag's model, the prototypes, and NKDA on each layer of placed compositions.

    Attributes:
        shift_scale: From pixels to the kernel's units.
        word_odds: (outcomes, words), for outlines by votes. A model without them draws hulls.
        samples: (outcomes, samples, words), the published model's Parzen windows.
    """

    bag: BagParameters
    clusters: Prototypes
    shift_scale: Floats
    layers: tuple[Discriminants, ...]
    word_odds: Floats | None = None
    samples: Floats | None = None

    def to_arrays(self) -> Arrays:
        arrays = self.bag.to_arrays() | self.clusters._asdict() | {"shift_scale": self.shift_scale}
        for number, layer in enumerate(self.layers):
            arrays |= layer.to_arrays(f"layer{number}")
        optional = {"word_odds": self.word_odds, "samples": self.samples}
        return arrays | {name: array for name, array in optional.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        layers = [name for name in ("layer0", "layer1") if f"{name}.weights" in arrays]
        return cls(
            BagParameters.from_arrays(arrays),
            Prototypes(*(arrays[name] for name in Prototypes._fields)),
            arrays["shift_scale"],
            tuple(Discriminants.from_arrays(arrays, name) for name in layers),
            arrays.get("word_odds"),
            arrays.get("samples"),
        )
