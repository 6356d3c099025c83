"""A kernel Fisher discriminant for every pair of classes.

Each class has landmarks: its rows, or their k-means centres where it has too many. The
discriminant of classes a and b lies in the span of their landmarks alone, so a pair costs one
small solve, and all pairs share a row's kernel values. With every row a landmark it is exact.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import get_lapack_funcs

from whatwhere.algorithms.kmeans import kmeans
from whatwhere.algorithms.nkda.coupling import couple
from whatwhere.arrays import Arrays, Floats

JITTER = 1e-2
"""Added to the diagonal of the landmarks' kernel matrix, which equal rows make singular."""

LANDMARK_ROUNDS = 3

_LEAST_EXPONENT = -30.0
"""Keeps products of kernel values clear of float32's slow subnormal numbers."""

_BATCH_VALUES = 2_000_000


@dataclass(frozen=True)
class Discriminants:
    """log P(a | x) / P(b | x) = k_a·weights[a, :, b] − k_b·weights[b, :, a] + biases[a, b].

    Attributes:
        origin: (features,) is subtracted from a row, which is then multiplied by ``scale``.
        landmarks: (classes, features + 2, landmarks) as ``_lift`` needs them. A class with fewer
            than the others is padded with copies, which have no weight.
        weights: (classes, landmarks, classes).
        biases: (classes, classes), antisymmetric.
    """

    origin: Floats
    scale: Floats
    landmarks: Floats
    weights: Floats
    biases: Floats

    def log_odds(self, rows: Floats) -> Floats:
        """(rows, classes, classes) from (rows, features)."""
        halves = _gaussian(self._lifted(rows), self.landmarks) @ self.weights
        odds: Floats = np.subtract(halves.transpose(1, 0, 2), halves.transpose(1, 2, 0), order="C")
        odds += self.biases
        return odds

    def posteriors(self, rows: Floats) -> Floats:
        """(rows, classes) coupled probabilities, in bounded memory."""
        classes, landmarks, _ = self.weights.shape
        batch = max(_BATCH_VALUES // (classes * max(landmarks, classes)), 1)
        coupled = np.empty((len(rows), classes), self.weights.dtype)
        for start in range(0, len(rows), batch):
            coupled[start : start + batch] = couple(self.log_odds(rows[start : start + batch]))
        return coupled

    def distance(self, row: Floats, label: int) -> float:
        """The squared distance from a row to a class's nearest landmark, in kernel widths."""
        return -float((self._lifted(row[None]) @ self.landmarks[label]).max())

    def to_arrays(self, name: str) -> Arrays:
        """The fields, as ``name.field``."""
        return {f"{name}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> Self:
        """The inverse of ``to_arrays``."""
        return cls(*(arrays[f"{name}.{field.name}"] for field in fields(cls)))

    def _lifted(self, rows: Floats) -> Floats:
        return _lift(((rows - self.origin) * self.scale).astype(self.weights.dtype))


class _Class(NamedTuple):
    """A class's lifted rows and landmarks, and the kernel values among them."""

    rows: Floats
    landmarks: Floats
    lifted_landmarks: Floats
    mean: Floats
    deviations: Floats
    block: Floats


def fit_discriminants(
    classes: Sequence[Floats],
    rng: np.random.Generator,
    *,
    landmarks: int,
    gamma: float,
    alpha: float,
    threads: int = 1,
) -> Discriminants:
    """Fit every pair, with equal priors.

    Args:
        classes: Each class's (rows, features), with at least one row.
        landmarks: The most that a class may have.
        gamma: The kernel is exp(−γ‖x − x′‖² / v), where v is the rows' total variance.
        alpha: The variance added to the pooled scatter along every direction of feature space.
    """
    dtype, count = classes[0].dtype, len(classes)
    origin = np.mean([rows.mean(axis=0) for rows in classes], axis=0)
    variance = np.mean([np.square(rows - origin).sum(axis=1).mean() for rows in classes])
    scale = np.array(np.sqrt(gamma / (variance or 1)), dtype)
    prepared = [_prepare((rows - origin) * scale, landmarks, alpha, rng) for rows in classes]
    widest = max(len(one.mean) for one in prepared)
    padded = np.stack([one.landmarks.take(range(widest), axis=1, mode="wrap") for one in prepared])
    weights, biases = np.zeros((count, widest, count), dtype), np.zeros((count, count), dtype)

    def fit_pair(pair: tuple[int, int]) -> None:
        a, b = pair
        for_a, for_b, bias = _fisher(prepared[a], prepared[b], alpha)
        weights[a, : len(for_a), b], weights[b, : len(for_b), a] = for_a, -for_b
        biases[a, b], biases[b, a] = bias, -bias

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fit_pair, combinations(range(count), 2)))
    return Discriminants(origin, scale, padded, weights, biases)


def _prepare(rows: Floats, most: int, alpha: float, rng: np.random.Generator) -> _Class:
    centres = rows if len(rows) <= most else kmeans(rows, most, rng, LANDMARK_ROUNDS)
    lifted, lifted_centres = _lift(rows), _lift(centres)
    landmarks = np.vstack([2 * centres.T, lifted_centres[:, -1], lifted_centres[:, -2]])
    mean, deviations = _moments(_gaussian(lifted, landmarks))
    norms = _gaussian(lifted_centres, landmarks) + JITTER * np.eye(len(centres), dtype=rows.dtype)
    block = deviations.T @ deviations + alpha * norms
    return _Class(lifted, landmarks, lifted_centres, mean, deviations, block)


def _fisher(a: _Class, b: _Class, alpha: float) -> tuple[Floats, Floats, float]:
    """Solve (S + αK)·w = μ_a − μ_b, for the pooled scatter S of the rows' kernel values.

    Were both classes Gaussian in feature space with that regularised scatter, their log-odds
    would be w·(k − (μ_a + μ_b) / 2).
    """
    mean_ab, deviations_ab = _moments(_gaussian(a.rows, b.landmarks))
    mean_ba, deviations_ba = _moments(_gaussian(b.rows, a.landmarks))
    split, size = len(a.mean), len(a.mean) + len(b.mean)
    scatter = np.zeros((size, size), a.block.dtype)
    scatter[:split, :split] = a.block + deviations_ba.T @ deviations_ba
    scatter[split:, split:] = b.block + deviations_ab.T @ deviations_ab
    scatter[:split, split:] = (
        a.deviations.T @ deviations_ab
        + deviations_ba.T @ b.deviations
        + alpha * _gaussian(a.lifted_landmarks, b.landmarks)
    )
    mean_a, mean_b = np.concatenate([a.mean, mean_ab]), np.concatenate([mean_ba, b.mean])
    solve = get_lapack_funcs("posv", (scatter,))
    _, w, failed = solve(scatter.T, mean_a - mean_b, lower=True, overwrite_a=True)
    if failed:
        raise ValueError(f"alpha={alpha} is too small for {scatter.dtype} rows: raise it.")
    return w[:split], w[split:], -float(w @ (mean_a + mean_b)) / 2


def _moments(values: Floats) -> tuple[Floats, Floats]:
    """The mean of (rows, landmarks), and deviations D for which DᵀD is half the covariance."""
    mean = np.full(len(values), 1 / len(values), values.dtype) @ values
    values -= mean
    values *= (2 * len(values)) ** -0.5
    return mean, values


def _lift(rows: Floats) -> Floats:
    """[x, −‖x‖², 1], whose product with a landmark's [2l, 1, −‖l‖²] is −‖x − l‖²."""
    norms = np.square(rows).sum(axis=1)
    return np.column_stack([rows, -norms, np.ones_like(norms)])


def _gaussian(lifted: Floats, landmarks: Floats) -> Floats:
    values = lifted @ landmarks
    np.exp(np.clip(values, _LEAST_EXPONENT, 0, out=values), out=values)
    return values
