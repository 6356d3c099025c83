"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]

Arrays: TypeAlias = dict[str, NDArray[Any]]
"""Named numeric arrays: the one form in which anything is cached, or saved in a model."""


def unit(vectors: NDArray[Any]) -> Floats:
    """Float32 vectors along the last axis, scaled to length 1. A zero vector stays zero."""
    vectors = vectors.astype(np.float32)
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    vectors /= np.maximum(lengths, np.float32(1e-12))
    return vectors
