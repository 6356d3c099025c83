"""Why a model gave its answer: the regions for and against, and the training regions like them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.methods.method import Regions
from whatwhere.model.exemplars import Exemplar
from whatwhere.results import Mask

NEUTRAL = 0.5
MOST_REGIONS = 3
MOST_LOOKALIKES = 3
# A region that overlaps one already shown by more than this tells nothing new.
REPEATED = 0.5


class RegionEvidence(NamedTuple):
    """A region, its score for the class, and the training regions most like it, with cosines."""

    mask: Mask
    score: float
    lookalikes: list[tuple[Exemplar, float]]


@dataclass(frozen=True)
class Explanation:
    """The evidence on one class in one picture.

    Attributes:
        relevance: (height, width) at the method's working size: the mean of score − ½ over the
            regions that hold a pixel, and 0 where none does. A region weighs 1 / area², so that
            a small one is not drowned by the large ones round it.
        supporting, opposing: Strongest first.
    """

    label: str
    relevance: Floats
    supporting: list[RegionEvidence]
    opposing: list[RegionEvidence]

    @classmethod
    def of(cls, label: str, regions: Regions, exemplars: Sequence[Exemplar]) -> Self:
        """From regions for which ``label`` was the first wanted class."""
        leaning = regions.scores[:, 0].astype(np.float64) - NEUTRAL

        def evidence(strengths: Floats) -> list[RegionEvidence]:
            return [
                RegionEvidence(
                    Mask.from_array(regions.masks[at]),
                    float(regions.scores[at, 0]),
                    _lookalikes(regions.signatures[at], exemplars),
                )
                for at in _strongest(regions.masks, strengths)
            ]

        return cls(label, _mean_map(regions.masks, leaning), evidence(leaning), evidence(-leaning))


def _mean_map(regions: Bools, values: Floats) -> Floats:
    total, weights = np.zeros((2, *regions.shape[1:]))
    for region, value in zip(regions, values, strict=True):
        weight = 1 / max(region.sum(), 1) ** 2
        total[region] += weight * value
        weights[region] += weight
    mean: Floats = total / np.where(weights > 0, weights, 1)
    return mean


def _strongest(regions: Bools, strengths: Floats) -> list[int]:
    """The regions of greatest positive strength, without repeats."""
    kept: dict[int, Mask] = {}
    for at in np.argsort(-strengths, kind="stable").tolist():
        if strengths[at] <= 0 or len(kept) == MOST_REGIONS:
            break
        mask = Mask.from_array(regions[at])
        if mask.area and all(mask.iou(other) <= REPEATED for other in kept.values()):
            kept[at] = mask
    return list(kept)


def _lookalikes(signature: Floats, exemplars: Sequence[Exemplar]) -> list[tuple[Exemplar, float]]:
    """The nearest exemplars of any class, each from another picture."""
    unit = signature.astype(np.float32)
    unit /= np.linalg.norm(unit) or 1
    cosines = [(exemplar, float(exemplar.signature @ unit)) for exemplar in exemplars]
    nearest: dict[int, tuple[Exemplar, float]] = {}
    for exemplar, cosine in sorted(cosines, key=lambda pair: -pair[1]):
        nearest.setdefault(exemplar.picture, (exemplar, cosine))
    return list(nearest.values())[:MOST_LOOKALIKES]
