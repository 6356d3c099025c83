"""What a model with no detector may know of its classes' boxes: their size, shape and margins."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Floats
from whatwhere.methods.deep.linear import logits_of

if TYPE_CHECKING:
    from whatwhere.methods.deep.select.cues import Evidence

VOTE_WEIGHT, SIZE_WEIGHT = 14.0, 3.0
USUAL_AGREEMENT, NEAREST_SIDE = 0.5, 0.1


@dataclass(frozen=True)
class BoxPriors:
    """Each may be unknown.

    Attributes:
        votes: (classes, width + 1, 4). A token gives the logs of one more than its distances, in
            tokens, to its box's sides.
        sizes: (classes, 2) the mean and spread of the log of a box's mean side, or NaN.
        styles: (classes, 3) the logs of the factors on the width and height of a mask's box, and
            the weight of the voted box against that.
    """

    votes: Floats | None = None
    sizes: Floats | None = None
    styles: Floats | None = None

    def weigh(self, evidence: "Evidence", label: int) -> tuple[Floats, Floats]:
        """(proposals,) what they add to each one's rank, and (proposals, 4) its box as drawn."""
        boxes, description = evidence.proposals.boxes, evidence.description
        wider, taller, weight = (0, 0, 0) if self.styles is None else self.styles[label]
        margins = (boxes[:, 2:] - boxes[:, :2]) * np.expm1([wider, taller]) / 2
        boxes, gains = boxes + np.hstack([-margins, margins]), np.zeros(len(boxes))
        if self.sizes is not None and np.isfinite(self.sizes[label]).all():
            mean, spread = self.sizes[label]
            sizes = np.log(boxes[:, 2:] - boxes[:, :2]).mean(axis=1)
            gains -= SIZE_WEIGHT * (np.log1p(((sizes - mean) / spread) ** 2 / 3) - 1)
        if self.votes is not None:
            sides = np.expm1(logits_of(description.tokens, self.votes[label])).clip(NEAREST_SIDE)
            places = np.indices(description.grid).reshape(2, -1).T[:, ::-1] + 0.5
            corners = np.hstack([places - sides[:, :2], places + sides[:, 2:]])
            voted = evidence.mean(corners / (description.grid[::-1] * 2)).clip(0, 1)
            gains += VOTE_WEIGHT * (box_ious(boxes, voted).diagonal() - USUAL_AGREEMENT)
            boxes += weight * (voted - boxes)
        return gains, boxes.clip(0, 1).astype(np.float32)
