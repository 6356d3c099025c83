"""What ``deep`` learns."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.deep.background.anomaly import NormalModel
from whatwhere.methods.deep.background.glance import Glance
from whatwhere.methods.deep.classify.decision import Decision
from whatwhere.methods.deep.classify.naming import Namer
from whatwhere.methods.deep.classify.pictures import BaseClassifiers
from whatwhere.methods.deep.detector import Detector
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.select.priors import BoxPriors
from whatwhere.runtime.tensors import nest, under

_PARTS = {
    "classifiers": BaseClassifiers,
    "normal": NormalModel,
    "glance": Glance,
    "maps": MapModel,
    "priors": BoxPriors,
    "decision": Decision,
    "namer": Namer,
}


@dataclass(frozen=True)
class DeepParameters:
    """A part that was switched off, or had no data to learn from, is None.

    Attributes:
        stacking: (base classifiers,) their weights.
        detector, decision: Without these, objects are selected among the proposals of the maps.
    """

    classifiers: BaseClassifiers
    stacking: Floats
    normal: NormalModel | None = None
    maps: MapModel | None = None
    priors: BoxPriors = field(default_factory=BoxPriors)
    detector: Detector | None = None
    decision: Decision | None = None
    namer: Namer | None = None
    glance: Glance | None = None

    def to_arrays(self) -> Arrays:
        arrays = {"stacking": self.stacking}
        for name in _PARTS:
            if part := getattr(self, name):
                own = {one.name: getattr(part, one.name) for one in fields(part)}
                arrays |= nest(f"{name}/", {k: v for k, v in own.items() if v is not None})
        return arrays | nest("detector/", self.detector.weights if self.detector else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        parts: dict[str, Any] = {}
        for name, kind in _PARTS.items():
            if own := under(f"{name}/", arrays):
                parts[name] = kind(**own)
        if weights := under("detector/", arrays):
            parts["detector"] = Detector(weights)
        return cls(stacking=arrays["stacking"].astype(np.float32), **parts)
