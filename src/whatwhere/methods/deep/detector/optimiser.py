"""Muon (Jordan et al., 2024): momentum, with each hidden kernel's step made nearly orthogonal.

Rare directions then move as fast as common ones, which counts when there are few steps. Biases and
output layers follow AdamW (Loshchilov and Hutter, 2019).
"""

from collections.abc import Collection

import numpy as np

from whatwhere.arrays import Arrays, Floats

MOMENTUM, SQUARES_MOMENTUM, DECAY = 0.9, 0.99, 0.05

LIKE_ADAM = 0.2
"""The root mean square of an orthogonal step, which is about that of Adam's."""

WEAKEST = 1e-3
"""Directions with less than this share of the strongest one's power are mostly noise."""

LONGEST = 2.0
"""A gradient is cut to so many times the usual length, as one wrong object can make it huge."""


class Muon:
    """It changes the weights in place."""

    def __init__(self, weights: Arrays, outputs: Collection[str]) -> None:
        self._weights, self._steps, self._usual = weights, 0, 0.0
        self._means = {name: np.zeros_like(array) for name, array in weights.items()}
        self._squares = {
            name: np.zeros_like(array)
            for name, array in weights.items()
            if array.ndim == 1 or name in outputs
        }

    def step(self, gradients: Arrays, rate: float) -> None:
        self._steps += 1
        length = float(np.sqrt(sum(np.vdot(one, one) for one in gradients.values()))) + 1e-12
        allowed = min(length, LONGEST * self._usual) if self._usual else length
        self._usual += (allowed - self._usual) / min(self._steps, 20)
        first, second = (1 - beta**self._steps for beta in (MOMENTUM, SQUARES_MOMENTUM))
        for name, weight in self._weights.items():
            mean, gradient = self._means[name], gradients[name] * (allowed / length)
            mean += (1 - MOMENTUM) * (gradient - mean)
            weight *= 1 - rate * DECAY
            if (square := self._squares.get(name)) is None:
                weight -= rate * _orthogonal(mean + (1 - MOMENTUM) * (gradient - mean))
            else:
                square += (1 - SQUARES_MOMENTUM) * (gradient * gradient - square)
                weight -= rate * second**0.5 / first * mean / (np.sqrt(square) + 1e-8)


def _orthogonal(kernel: Floats) -> Floats:
    matrix = kernel.reshape(-1, kernel.shape[3])
    powers, axes = np.linalg.eigh(matrix.T @ matrix)
    whitening = axes / np.sqrt(np.abs(powers) + WEAKEST * powers[-1] + 1e-20) @ axes.T
    return np.asarray(matrix @ (LIKE_ADAM * len(matrix) ** 0.5 * whitening)).reshape(kernel.shape)
