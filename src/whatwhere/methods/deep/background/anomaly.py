"""Anomaly maps: how unlike the negative pictures each token is, as in PaDiM and PatchCore."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Floats, Ints, unit
from whatwhere.methods.deep.background.mahalanobis import ROWS_AT_ONCE, Mahalanobis
from whatwhere.methods.deep.features.description import Description

TOP_PATCHES = 16

GAUSSIAN_WEIGHT = 0.5
"""In a picture's anomaly score, beside the bank's."""


@dataclass(frozen=True)
class NormalModel:
    """Two views of what is normal: a ``Mahalanobis`` model, and a (tokens, width) memory bank.

    Attributes:
        limits: (4,) of the ``frame_checks``.
    """

    mean: Floats
    whitening: Floats
    coreset: Floats
    bank: Floats | None = None
    limits: Floats | None = None

    @property
    def gaussian(self) -> Mahalanobis:
        return Mahalanobis(self.mean, self.whitening, self.coreset)


class AnomalyMap(NamedTuple):
    """A picture under the normal model.

    Attributes:
        distances: (tokens,) squared; about 1 where normal.
        patches: (patches,) the most anomalous tokens, in that order.
        signatures: (patches, width) the directions in which they depart from the normal.
        residuals: (patches, width) of the tokens farthest from the bank, each less its nearest.
    """

    distances: Floats
    patches: Ints
    signatures: Floats
    residuals: Floats | None = None

    @classmethod
    def of(cls, description: Description, normal: NormalModel) -> Self:
        tokens, residuals = description.tokens, None
        white = normal.gaussian.whiten(tokens)
        distances = normal.gaussian.squares(white)
        patches = np.argsort(-distances, kind="stable")[:TOP_PATCHES]
        if normal.bank is not None:
            residuals = tokens - normal.bank[nearest_in(normal.bank, tokens)]
            lengths = np.einsum("ij,ij->i", residuals, residuals)
            residuals = residuals[np.argsort(-lengths, kind="stable")[:TOP_PATCHES]]
        return cls(distances, patches, unit(white[patches]), residuals)

    @property
    def score(self) -> float:
        """How anomalous the picture is, by both views."""
        if self.residuals is None:
            return self.gaussian_score
        return GAUSSIAN_WEIGHT * self.gaussian_score + self.bank_score

    @property
    def bank_score(self) -> float:
        """The log of the farthest tokens' mean cosine distance, on the other score's scale."""
        if self.residuals is None:
            return 0.0
        return float(4 * np.log(np.square(self.residuals).sum(axis=1).mean() / 2 + 1e-4))

    @property
    def gaussian_score(self) -> float:
        """The log of the peak and of the patches' mean: a speck counts, and so does a stain."""
        top = self.distances[self.patches] + 1e-3
        return float(np.log(top[0] * top.mean()))

    @property
    def extent(self) -> float:
        """The share of the tokens that have half of the peak's excess."""
        return float(np.mean(self.excess > 0.5))

    @property
    def excess(self) -> Floats:
        """(tokens,) from 0 at the picture's median distance to 1 at its peak."""
        above = np.maximum(self.distances - np.median(self.distances), 0)
        return np.asarray(above / max(above.max(), 1e-12))


def nearest_in(bank: Floats, tokens: Floats) -> Ints:
    """(tokens,) rows of the bank, by their cosines."""
    blocks = np.array_split(tokens, len(tokens) // ROWS_AT_ONCE + 1)
    return np.concatenate([(block @ bank.T).argmax(axis=1) for block in blocks])
