"""Things, defects and textures: how far each class is outlined as each of them.

The shares are smooth functions of what was measured. So a class that lies between two kinds is
treated as a mixture, and no seed or processor can tip it from one to the other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats, unit
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError
from whatwhere.logits import expit
from whatwhere.methods.deep.classify.pictures import ANOMALY, PATCHES, SEGMENTS
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.runtime.wording import listed


class Step(NamedTuple):
    """A threshold made smooth: 0 well below ``middle``, and 1 a few ``width`` above it."""

    middle: float
    width: float

    def __call__(self, value: float) -> float:
        return float(expit((value - self.middle) / self.width))


ANOMALOUS = Step(0.7, 0.025)
NEARLY_AS_TELLING = Step(-0.12, 0.025)
"""A defect is told by its anomalies: their AUROC, and how far it is behind that of segments."""

WIDESPREAD = Step(np.log(0.12), 0.3)
"""The log of the share of tokens with half the peak anomaly, which is small for a defect."""

COHERENT, ALIKE = Step(0.45, 0.04), Step(0.83, 0.02)
"""A texture's activation is scattered, and neither it nor salience marks tokens that differ."""


class Treatments(NamedTuple):
    """Each is (classes,), in [0, 1]. What is left of a class is a thing.

    Attributes:
        defect: How far the class is a small departure from the negative pictures.
        texture: How far it fills the picture, whatever else it is.
    """

    defect: Floats
    texture: Floats

    def shares(self) -> list[dict[str, float]]:
        """For each class, three shares that sum to 1."""
        return [
            {"thing": (1 - t) * (1 - d), "defect": (1 - t) * d, "texture": t}
            for d, t in zip(self.defect.tolist(), self.texture.tolist(), strict=True)
        ]

    def overruled(self, classes: Sequence[str], settings: DeepSettings) -> "Treatments":
        """With the user's word in place of what was measured."""
        defect, texture = self.defect.copy(), self.texture.copy()
        for label, kind in named_treatments(classes, settings).items():
            defect[label], texture[label] = kind == "defects", kind == "textures"
        return Treatments(defect, texture)


def named_treatments(classes: Sequence[str], settings: DeepSettings) -> dict[int, str]:
    """By class index, the setting that names the class."""
    index = {label.casefold(): number for number, label in enumerate(classes)}
    named: dict[int, str] = {}
    for kind in ("things", "defects", "textures"):
        text = getattr(settings, kind)
        names = [text] if text.casefold() in index else text.replace(";", ",").split(",")
        for name in filter(None, map(str.strip, names)):
            if (label := index.get(name.casefold())) is None:
                raise UsageError(
                    f"--set {kind}={text}: there is no class {name}. "
                    f"The classes are {listed(classes, 30)}."
                )
            if named.setdefault(label, kind) != kind:
                raise UsageError(f"{name} is among both the {named[label]} and the {kind}.")
    return named


def defect_shares(logits: Floats, extents: Floats, targets: Targets) -> Floats:
    """(classes,) from held-out (pictures, classes, base classifiers) logits, and extents."""
    from sklearn.metrics import roc_auc_score

    shares = np.zeros(targets.classes, np.float32)
    if not logits[..., ANOMALY].any():
        return shares
    for label, shows in enumerate(targets.matrix.T):
        compared = shows | targets.negative
        segments, *anomalies = (
            roc_auc_score(shows[compared], logits[compared, label, base])
            for base in (SEGMENTS, PATCHES, ANOMALY)
        )
        telling = min(ANOMALOUS(max(anomalies)), NEARLY_AS_TELLING(max(anomalies) - segments))
        shares[label] = telling * (1 - WIDESPREAD(np.log(np.median(extents[shows]) + 1e-6)))
    return shares


class TextureSigns(NamedTuple):
    """Of one class in one picture.

    Attributes:
        coherence: Moran's I of its activation.
        active_likeness: The cosine between the active tokens and the others.
        salient_likeness: That between the salient tokens and the others. A species that looks like
            another has a scattered activation too, but stands out from its background.
    """

    coherence: float
    active_likeness: float
    salient_likeness: float


def texture_signs(
    description: Description, activation: Floats, salience: Floats | None
) -> TextureSigns:
    """From (tokens,) maps."""
    centred = (activation - activation.mean()).reshape(description.grid)
    products = centred[1:] * centred[:-1], centred[:, 1:] * centred[:, :-1]
    together = sum(one.sum() for one in products) / max(sum(one.size for one in products), 1)
    return TextureSigns(
        float(together / (centred.var() + 1e-9)),
        _likeness(description, activation),
        1.0 if salience is None else _likeness(description, salience),
    )


def _likeness(description: Description, shares: Floats) -> float:
    inside, outside = unit(np.stack([shares, 1 - shares]) @ description.tokens)
    return float(inside @ outside)


def texture_share(signs: Sequence[TextureSigns]) -> float:
    """From some of a class's pictures."""
    coherence, *likenesses = np.median(signs, axis=0)
    return (1 - COHERENT(coherence)) * ALIKE(min(likenesses))
