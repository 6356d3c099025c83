"""What ``deep`` learns."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.methods.deep.anomaly import NormalModel
from whatwhere.methods.deep.cascade import Cascade
from whatwhere.methods.deep.classifier import BaseClassifiers
from whatwhere.methods.deep.mahalanobis import Mahalanobis
from whatwhere.methods.deep.treatments import Treatments

_GAUSSIAN_KEYS = ("novelty/mean", "novelty/whitening", "novelty/landmarks")
_HEAD_KEYS = ("head/weights", "head/biases", "head/logits", "head/matches", "head/votes")
_CASCADE_KEYS = ("cascade/segments", "cascade/limit")
_FORMAT_1_TEMPERING = 0.5


class DenseHead(NamedTuple):
    """What the ONNX file needs besides the token classifier and the shape model.

    Attributes:
        weights, biases: (4,) of the logits of the probe, the best token, the pooled tokens and the
            extremes, and (classes,). Format 2 has the first two weights.
        logits: (2, pictures, classes): some held-out logits of the full model, and the head's.
        matches: (4,) the objects that its boxes found, of so many; its right boxes, of so many.
        votes: (classes, width + context + 1, 4) a shape model of its own, which format 2 lacks.
    """

    weights: Floats
    biases: Floats
    logits: Floats
    matches: Ints
    votes: Floats | None = None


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
        by_labels: (classes,) how far picture labels tell where each is. They do not for one that
            every picture shows, or that follows its examples.
        halos: (classes,) the most tokens of a mask that gives way to the specks in it.
        steady_prompts: False for a model of format 2, which asks the segmenter elsewhere.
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
    dense_head: DenseHead | None = None
    cascade: Cascade | None = None
    by_labels: Floats | None = None
    halos: Floats | None = None
    steady_prompts: bool = True

    def segment_model(self, label: int) -> Floats | None:
        """(width + 1,) a class's Noisy-OR or, where labels tell little, its token classifier."""
        mil, classifier = self.classifiers.segment_mil, self.token_classifier
        if self.by_labels is None or mil is None or classifier is None:
            return None
        by_tokens = classifier[:, label] - classifier[:, -1]
        return np.asarray(by_tokens + self.by_labels[label] * (mil[:, label] - by_tokens))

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
            "extremes": classifiers.extremes_probe,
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
            "by_labels": self.by_labels,
            "halos": self.halos,
            "steady_prompts": np.ones(1, bool) if self.steady_prompts else None,
            "novelty/bank": normal and normal.bank,
            **dict(zip(_CASCADE_KEYS, self.cascade or (), strict=False)),
            **dict(zip(_GAUSSIAN_KEYS, normal.gaussian if normal else (), strict=False)),
            **dict(zip(_HEAD_KEYS, self.dense_head or (), strict=False)),
        }
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        probe = arrays["gist"], arrays["members"], arrays["member_counts"]
        bags = map(arrays.get, ("segments", "spots", "residuals", "prototypes", "extremes"))
        defect, normal = arrays["flaws"].astype(np.float32), None
        if gaussian := [arrays[name] for name in _GAUSSIAN_KEYS if name in arrays]:
            normal = NormalModel(Mahalanobis(*gaussian), arrays.get("novelty/bank"))
        head = [arrays[name] for name in _HEAD_KEYS if name in arrays]
        cascade = [arrays[name] for name in _CASCADE_KEYS if name in arrays]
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
            dense_head=DenseHead(*head) if head else None,
            cascade=Cascade(*cascade) if cascade else None,
            by_labels=arrays.get("by_labels"),
            halos=arrays.get("halos"),
            steady_prompts="steady_prompts" in arrays,
        )
