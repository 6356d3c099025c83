"""Between logits and probabilities, under SciPy's names.

Importing ``scipy.special`` takes an eighth of a second, which a first answer would wait for.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def expit(logits: ArrayLike) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(np.negative(logits))))


def log_expit(logits: ArrayLike) -> NDArray[Any]:
    return np.asarray(np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits))))


def logit(probabilities: ArrayLike) -> NDArray[Any]:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities) - np.log1p(np.negative(probabilities)))


def softmax(logits: NDArray[Any], axis: int | None = None) -> NDArray[Any]:
    odds = np.exp(logits - logits.max(axis, keepdims=True))
    return np.asarray(odds / odds.sum(axis, keepdims=True))


def log_softmax(logits: NDArray[Any], axis: int | None = None) -> NDArray[Any]:
    lowered = logits - logits.max(axis, keepdims=True)
    return np.asarray(lowered - np.log(np.exp(lowered).sum(axis, keepdims=True)))
