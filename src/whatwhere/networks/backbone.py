"""What every backbone provides: features on a grid of patches."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from whatwhere.arrays import Floats, Pixels
from whatwhere.logits import softmax


class Features(NamedTuple):
    """One picture as a backbone sees it.

    Attributes:
        tokens: (rows, columns, width) from the last layer. They say what a patch is part of.
        keys: (rows, columns, width), the last layer's attention keys. They say what goes together.
        attention: (rows, columns), where the summary looks. The mean is 1.
        summary: (width,) the whole picture.
    """

    tokens: Floats
    keys: Floats
    attention: Floats
    summary: Floats


class Backbone(Protocol):
    """A frozen network. ``patch`` is the side, in pixels, of the square that a token stands for."""

    patch: int

    def __call__(self, pictures: Sequence[Pixels]) -> list[Features]:
        """The features of RGB pictures whose sides are multiples of ``patch``."""


def summary_attention(query: Floats, keys: Floats, heads: int) -> Floats:
    """(patches,) with mean 1, from the class token's (width,) query and (patches, width) keys."""
    products = (keys * query).reshape(len(keys), heads, -1)
    weights = softmax(products.sum(axis=2) / np.sqrt(np.float32(products.shape[2])), axis=0)
    return np.asarray(weights.mean(axis=1) * len(keys))
