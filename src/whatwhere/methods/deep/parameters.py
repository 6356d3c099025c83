"""What ``deep`` learns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.deep.anomaly import NormalModel
from whatwhere.methods.deep.classifier import BaseClassifiers
from whatwhere.methods.deep.mahalanobis import Mahalanobis
from whatwhere.methods.deep.treatments import Treatments

_GAUSSIAN_KEYS = ("novelty/mean", "novelty/whitening", "novelty/landmarks")
_FORMAT_1_TEMPERING = 0.5


@dataclass(frozen=True)
class DeepParameters:
    """A step that was switched off, had no data, or is newer than the model, is None.

    Attributes:
        stacking_weights: (base classifiers,). Empty where only examples were given: a class is
            then as probable as its best token.
        tempering: (classes,) the power of a picture's activation map in its class map.
        salience: (width + 1,) tells things from stuff.
        token_classifier: (width + 1, classes + 1), the background last.
        selectors: (2, 2, cues): the ``Selector`` for use with a segmenter, and that for none.
        shape_model: (classes, width + 1, 4).
        usual_sizes: (classes, 2) as in ``Evidence``; NaN for a class without examples.
        box_styles: (classes, 3), each a ``BoxStyle``.
    """

    classifiers: BaseClassifiers
    stacking_weights: Floats
    treatments: Treatments
    tempering: Floats
    normal_model: NormalModel | None = None
    salience: Floats | None = None
    token_classifier: Floats | None = None
    selectors: Floats | None = None
    shape_model: Floats | None = None
    usual_sizes: Floats | None = None
    box_styles: Floats | None = None

    def to_arrays(self) -> Arrays:
        classifiers, normal = self.classifiers, self.normal_model
        arrays = {
            "gist": classifiers.probe,
            "members": classifiers.neighbours,
            "member_counts": classifiers.neighbour_counts,
            "segments": classifiers.segment_mil,
            "spots": classifiers.patch_mil,
            "residuals": classifiers.residual_mil,
            "prototypes": classifiers.prototypes,
            "trust": self.stacking_weights,
            "flaws": self.treatments.defect,
            "textures": self.treatments.texture,
            "tempering": self.tempering,
            "salience": self.salience,
            "tokens": self.token_classifier,
            "selectors": self.selectors,
            "shape_model": self.shape_model,
            "usual_sizes": self.usual_sizes,
            "box_styles": self.box_styles,
            "novelty/bank": normal and normal.bank,
            **dict(zip(_GAUSSIAN_KEYS, normal.gaussian if normal else (), strict=False)),
        }
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        probe = arrays["gist"], arrays["members"], arrays["member_counts"]
        bags = map(arrays.get, ("segments", "spots", "residuals", "prototypes"))
        defect, normal = arrays["flaws"].astype(np.float32), None
        if gaussian := [arrays[name] for name in _GAUSSIAN_KEYS if name in arrays]:
            normal = NormalModel(Mahalanobis(*gaussian), arrays.get("novelty/bank"))
        return cls(
            classifiers=BaseClassifiers(*probe, *bags),
            stacking_weights=arrays["trust"],
            treatments=Treatments(defect, arrays.get("textures", 0 * defect)),
            tempering=arrays.get("tempering", _FORMAT_1_TEMPERING * (1 - defect)),
            normal_model=normal,
            salience=arrays.get("salience"),
            token_classifier=arrays.get("tokens"),
            selectors=arrays.get("selectors"),
            shape_model=arrays.get("shape_model"),
            usual_sizes=arrays.get("usual_sizes"),
            box_styles=arrays.get("box_styles"),
        )
