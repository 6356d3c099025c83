"""How a user draws a class's boxes: tight round the mask, with a margin, or all of a size."""

from typing import NamedTuple, Self

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Floats

FEWEST_BOXES = 3
"""A style would fit fewer, whatever they were."""

LEAST_GAIN, LEAST_GAIN_OF_ONE = 0.03, 0.25
"""A style must raise the mean IoU by the first, and by the second over the root of the boxes."""


class BoxStyle(NamedTuple):
    """The default is the mask's own box.

    Attributes:
        wider, taller: The logs of the factors on the sides of the mask's box.
        voted: The weight, against that box, of the one that the mask's tokens vote for.
    """

    wider: float = 0.0
    taller: float = 0.0
    voted: float = 0.0

    @classmethod
    def fit(cls, tight: Floats, voted: Floats, drawn: Floats) -> Self:
        """From (objects, 4) boxes: of masks that were found, their votes, and the user's own."""
        if len(drawn) < FEWEST_BOXES:
            return cls()
        wider, taller = np.median(np.log(_sides(drawn) / _sides(tight)), axis=0).tolist()
        styles = [cls(), *(cls(wider, taller, weight) for weight in (0, 1 / 3, 2 / 3, 1))]
        fits = np.array([box_ious(s.drawn(tight, voted), drawn).diagonal().mean() for s in styles])
        fits[0] += LEAST_GAIN + LEAST_GAIN_OF_ONE / np.sqrt(len(drawn))
        return styles[int(fits.argmax())]

    def widened(self, tight: Floats) -> Floats:
        """(..., 4) boxes with the margins."""
        margins = _sides(tight) * np.expm1([self.wider, self.taller]) / 2
        return np.asarray(tight + np.concatenate([-margins, margins], axis=-1))

    def drawn(self, tight: Floats, voted: Floats) -> Floats:
        """(..., 4) boxes as the user would draw them."""
        return ((1 - self.voted) * self.widened(tight) + self.voted * voted).clip(0, 1)


def _sides(boxes: Floats) -> Floats:
    return np.asarray(boxes[..., 2:] - boxes[..., :2])
