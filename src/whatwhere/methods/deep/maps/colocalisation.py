"""Where a class is when every picture shows it: on what is salient, and recurs in the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.logits import expit
from whatwhere.methods.deep.features.description import Description

REFERENCES = 32
"""So many pictures are searched for each token's like."""

SALIENT = 0.25
"""From this salience a token or a segment counts in full."""

ATTENDED, ATTENDED_ELSEWHERE = 0.3, 0.8
"""And from this share of the picture's highest attention: in the picture, and in a reference."""

COMMON, COMMON_WIDTH = 0.72, 0.04
"""A token is common from this share of the commonness that a picture's commonest tokens reach."""


@dataclass(frozen=True)
class Commonness:
    """Each reference picture's (segments, width) signatures, scaled by how much they count."""

    references: Sequence[Floats]
    level: float = 1.0

    @classmethod
    def of(cls, pictures: Sequence[tuple[Description, Floats | None]]) -> Self:
        """From some pictures, each with its (tokens,) salience if the model has that step."""
        references = []
        for description, salience in pictures:
            segments = description.segments
            counted = _counted(description, salience, ATTENDED_ELSEWHERE)
            weights = np.sqrt(segments @ counted / segments.sum(axis=1))
            references.append(description.signatures * weights[:, None])
        values = (
            cls(references)._of(d) * _counted(d, salience, ATTENDED) for d, salience in pictures
        )
        level = np.median([np.sort(own)[-5:][0] for own in values])
        return cls(references, max(float(level), 1e-6))

    def activation(self, description: Description, salience: Floats | None) -> Floats:
        """(tokens,) in [0, 1]."""
        common = expit((self._of(description) / self.level - COMMON) / COMMON_WIDTH)
        return np.asarray(_counted(description, salience, ATTENDED) * common)

    def _of(self, description: Description) -> Floats:
        """(tokens,) the cosine with the most alike segment, in the median reference."""
        best = [(description.tokens @ segments.T).max(axis=1) for segments in self.references]
        return np.asarray(np.median(best, axis=0))


def _counted(description: Description, salience: Floats | None, attended: float) -> Floats:
    """(tokens,) in [0, 1]."""
    attention = description.attention
    counted = np.minimum(attention / (attended * np.quantile(attention, 0.97)), 1) ** 2
    return np.asarray(counted if salience is None else counted * np.minimum(salience / SALIENT, 1))
