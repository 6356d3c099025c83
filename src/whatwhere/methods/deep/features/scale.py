"""How closely a data set's pictures must be seen, from the sizes of its objects."""

from dataclasses import replace

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.features.description import OVERSAMPLING, PIXELS_PER_TOKEN
from whatwhere.methods.deep.settings import MOST_TOKENS, DeepSettings

CLOSER = 3
"""A closer look takes so many times the tokens. There may be two."""

SMALL, SMALL_IF_ENLARGED, TINY = 12.0, 5.0, 0.5
"""In tokens of a box. Enlarging adds no detail, so it pays only for smaller objects."""

MANY = 1 / 3
"""So many of the labels must be of small objects. For a second look, twice as many of tiny ones."""


def closer(settings: DeepSettings, sizes: Floats, pixels: float) -> DeepSettings | None:
    """From the tokens of a usual object of each label of some pictures, of so many pixels."""
    if not len(sizes) or CLOSER**2 * settings.tokens > MOST_TOKENS:
        return None
    small, usual = np.quantile(sizes, [MANY, 2 * MANY])
    unseen = OVERSAMPLING * pixels / PIXELS_PER_TOKEN / settings.tokens
    if small >= (SMALL if unseen >= CLOSER else SMALL_IF_ENLARGED):
        return None
    times = CLOSER**2 if usual < TINY and unseen >= CLOSER**2 else CLOSER
    zoom = CLOSER if small < SMALL_IF_ENLARGED and unseen < CLOSER else 1
    return replace(settings, tokens=times * settings.tokens, zoom=zoom)
