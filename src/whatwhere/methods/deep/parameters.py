"""What ``deep`` learns."""

from dataclasses import dataclass
from typing import Self

from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.methods.deep.classifier import BaseClassifiers
from whatwhere.methods.deep.mahalanobis import Mahalanobis

_NORMAL_KEYS = ("novelty/mean", "novelty/whitening", "novelty/landmarks")


@dataclass(frozen=True)
class DeepParameters:
    """A step that was switched off, or had no data, is None.

    Attributes:
        stacking_weights: (base classifiers,).
        defects: (classes,) whether a class is a small departure from the negatives.
        salience: (width + 1,) tells things from stuff.
        token_classifier: (width + 1, classes + 1), the background last.
    """

    classifiers: BaseClassifiers
    stacking_weights: Floats
    defects: Bools
    normal_model: Mahalanobis | None = None
    salience: Floats | None = None
    token_classifier: Floats | None = None

    def to_arrays(self) -> Arrays:
        classifiers = self.classifiers
        arrays = {
            "gist": classifiers.probe,
            "members": classifiers.neighbours,
            "member_counts": classifiers.neighbour_counts,
            "segments": classifiers.segment_mil,
            "spots": classifiers.patch_mil,
            "trust": self.stacking_weights,
            "flaws": self.defects,
            "salience": self.salience,
            "tokens": self.token_classifier,
            **dict(zip(_NORMAL_KEYS, self.normal_model or (), strict=False)),
        }
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        probe = arrays["gist"], arrays["members"], arrays["member_counts"]
        normal = [arrays[name] for name in _NORMAL_KEYS if name in arrays]
        return cls(
            classifiers=BaseClassifiers(*probe, arrays["segments"], arrays.get("spots")),
            stacking_weights=arrays["trust"],
            defects=arrays["flaws"],
            normal_model=Mahalanobis(*normal) if normal else None,
            salience=arrays.get("salience"),
            token_classifier=arrays.get("tokens"),
        )
