"""How closely a data set's pictures must be seen, from the sizes of its objects."""

from dataclasses import replace

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.features.description import OVERSAMPLING, PIXELS_PER_TOKEN
from whatwhere.methods.deep.settings import MOST_TOKENS, DeepSettings
from whatwhere.segmenters.loading import NONE

CLOSER = 3
"""A closer look takes so many times the tokens. There may be two."""

SMALL, SMALLER, TINY = 12.0, 5.0, 0.5
"""In tokens of a box."""

SIDE_FOR_LARGE = 416
"""Where few objects are small, the segmenter's. It then needs a third less time."""


def weighed(of_labels: Floats, of_examples: Floats) -> Floats:
    """Both kinds of sizes, of which the examples' are half, however few they are."""
    if not (len(of_labels) and len(of_examples)):
        return np.concatenate([of_labels, of_examples])
    return np.concatenate([of_labels, np.quantile(of_examples, np.linspace(0, 1, len(of_labels)))])


def coarser(settings: DeepSettings, sizes: Floats) -> DeepSettings | None:
    """From the labels' sizes alone, so that no review makes the segmenter do all its work again."""
    is_large = len(sizes) and np.quantile(sizes, 0.2) >= SMALL and settings.segmenter != NONE
    return replace(settings, segmenter_side=SIDE_FOR_LARGE) if is_large else None


def closer(settings: DeepSettings, sizes: Floats, pixels: float) -> DeepSettings | None:
    """From the tokens of a usual object of each label of some pictures, of so many pixels.

    Enlarging adds no detail, so it pays only where most objects are very small.
    """
    if not len(sizes) or CLOSER**2 * settings.tokens > MOST_TOKENS:
        return None
    a_third, half, two_thirds = np.quantile(sizes, [1 / 3, 1 / 2, 2 / 3])
    unseen = OVERSAMPLING * pixels / PIXELS_PER_TOKEN / settings.tokens
    if unseen < CLOSER:
        enlarged = replace(settings, tokens=CLOSER * settings.tokens, zoom=CLOSER)
        return enlarged if half < SMALLER else None
    times = CLOSER**2 if two_thirds < TINY and unseen >= CLOSER**2 else CLOSER
    return replace(settings, tokens=times * settings.tokens) if a_third < SMALL else None
