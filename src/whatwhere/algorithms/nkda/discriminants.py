"""A kernel Fisher discriminant for every pair of classes.

Each class has landmarks: its rows, or their k-means centres where it has too many. The
discriminant of classes a and b lies in the span of their landmarks alone, so a pair costs one
small solve, and all pairs share a row's kernel values. With every row a landmark it is exact.

The kernel is a Gaussian, or a sum of Gaussians on consecutive blocks of the features. Each block
has landmarks of its own.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag, get_lapack_funcs

from whatwhere.algorithms.kmeans import random_points, small_kmeans
from whatwhere.algorithms.nkda.coupling import couple
from whatwhere.arrays import Arrays, Floats, Ints

JITTER = 1e-2
"""Added to the diagonal of the landmarks' kernel matrix, which equal rows make singular."""

LANDMARK_ROUNDS = 3

_LEAST_EXPONENT = -30.0
"""Keeps products of kernel values clear of float32's slow subnormal numbers."""

_BATCH_VALUES = 2_000_000


class Block(NamedTuple):
    """The features from ``start`` to the next block's, with their γ and α."""

    start: int
    gamma: float
    alpha: float


@dataclass(frozen=True)
class Discriminants:
    """log P(a | x) / P(b | x) = k_a·weights[a, :, b] − k_b·weights[b, :, a] + biases[a, b].

    Attributes:
        origin: (features,) is subtracted from a row, which is then multiplied by ``scale``.
        landmarks: (classes, features + 2 a block, landmarks) as ``_lift`` needs them. A class with
            fewer than the others is padded with copies, which have no weight.
        weights: (classes, landmarks, classes).
        biases: (classes, classes), antisymmetric.
        splits: The first feature of each block but the first.
    """

    origin: Floats
    scale: Floats
    landmarks: Floats
    weights: Floats
    biases: Floats
    splits: Ints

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

    def softened(self, slope: float) -> Self:
        """With all log-odds multiplied by ``slope``."""
        return replace(self, weights=self.weights * slope, biases=self.biases * slope)

    def to_arrays(self, name: str) -> Arrays:
        """The fields, as ``name.field``."""
        return {f"{name}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> Self:
        """The inverse of ``to_arrays``."""
        return cls(*(arrays[f"{name}.{field.name}"] for field in fields(cls)))

    def _lifted(self, rows: Floats) -> Floats:
        return _lift(((rows - self.origin) * self.scale).astype(self.weights.dtype), self.splits)


class _Class(NamedTuple):
    """A class's lifted rows and landmarks, and the kernel values among them.

    ``alphas`` is (landmarks, blocks), with the α of each landmark's block in that block's column.
    """

    rows: Floats
    landmarks: Floats
    lifted_landmarks: Floats
    alphas: Floats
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
    further: Sequence[Block] = (),
    threads: int = 1,
) -> Discriminants:
    """Fit every pair, with equal priors.

    Args:
        classes: Each class's (rows, features), with at least one row.
        landmarks: The most that a class may have.
        gamma: The kernel is exp(−γ‖x − x′‖² / v), where v is the rows' total variance.
        alpha: The variance added to the pooled scatter along every direction of feature space.
        further: Later blocks of features, each with a kernel and an α of its own.
    """
    dtype, count = classes[0].dtype, len(classes)
    origin = np.mean([rows.mean(axis=0) for rows in classes], axis=0)
    starts, gammas, alphas = map(np.array, zip(Block(0, gamma, alpha), *further, strict=True))
    variances = np.mean([np.square(rows - origin).mean(axis=0) for rows in classes], axis=0)
    totals = np.add.reduceat(variances, starts)
    scales = np.sqrt(gammas / np.where(totals, totals, 1)).astype(dtype)
    scale, splits = np.repeat(scales, np.diff([*starts, len(origin)])), starts[1:]
    prepared = [_prepare((x - origin) * scale, splits, alphas, landmarks, rng) for x in classes]
    widest = max(len(one.mean) for one in prepared)
    padded = np.stack([one.landmarks.take(range(widest), axis=1, mode="wrap") for one in prepared])
    weights, biases = np.zeros((count, widest, count), dtype), np.zeros((count, count), dtype)

    def fit_pair(pair: tuple[int, int]) -> None:
        a, b = pair
        for_a, for_b, bias = _fisher(prepared[a], prepared[b])
        weights[a, : len(for_a), b], weights[b, : len(for_b), a] = for_a, -for_b
        biases[a, b], biases[b, a] = bias, -bias

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fit_pair, combinations(range(count), 2)))
    return Discriminants(origin, scale, padded, weights, biases, splits)


def _prepare(
    rows: Floats, splits: Ints, alphas: Floats, most: int, rng: np.random.Generator
) -> _Class:
    centres = [_lift(_centres(block, most, rng)) for block in np.split(rows, splits, axis=1)]
    landmarks = block_diag(*(np.vstack([2 * c[:, :-2].T, c[:, -1], c[:, -2]]) for c in centres))
    lifted, lifted_centres = _lift(rows, splits), block_diag(*centres)
    own = np.repeat(np.diag(alphas), list(map(len, centres)), axis=0).astype(rows.dtype)
    mean, deviations = _moments(_gaussian(lifted, landmarks))
    norms = _gaussian(lifted_centres, landmarks) + JITTER * np.eye(len(own), dtype=rows.dtype)
    block = deviations.T @ deviations + own @ np.sign(own.T) * norms
    return _Class(lifted, landmarks, lifted_centres, own, mean, deviations, block)


def _centres(rows: Floats, most: int, rng: np.random.Generator) -> Floats:
    rows = rows[np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)]]
    if len(rows) <= most:
        return rows
    return small_kmeans(rows, random_points(rows, most, rng), LANDMARK_ROUNDS)


def _fisher(a: _Class, b: _Class) -> tuple[Floats, Floats, float]:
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
        + a.alphas @ np.sign(b.alphas.T) * _gaussian(a.lifted_landmarks, b.landmarks)
    )
    mean_a, mean_b = np.concatenate([a.mean, mean_ab]), np.concatenate([mean_ba, b.mean])
    solve = get_lapack_funcs("posv", (scatter,))
    _, w, failed = solve(scatter.T, mean_a - mean_b, lower=True, overwrite_a=True)
    if failed:
        raise ValueError(
            f"alpha={a.alphas.max():g} is too small for {scatter.dtype} rows: raise it."
        )
    return w[:split], w[split:], -float(w @ (mean_a + mean_b)) / 2


def _moments(values: Floats) -> tuple[Floats, Floats]:
    """The mean of (rows, landmarks), and deviations D for which DᵀD is half the covariance."""
    mean = np.full(len(values), 1 / len(values), values.dtype) @ values
    values -= mean
    values *= (2 * len(values)) ** -0.5
    return mean, values


def _lift(rows: Floats, splits: Ints | tuple[()] = ()) -> Floats:
    """[x, −‖x‖², 1] for each block, whose product with a landmark's [2l, 1, −‖l‖²] is −‖x − l‖²."""
    columns, ones = [], np.ones(len(rows), rows.dtype)
    for block in np.split(rows, splits, axis=1):
        columns += [block, -np.square(block).sum(axis=1), ones]
    return np.column_stack(columns)


def _gaussian(lifted: Floats, landmarks: Floats) -> Floats:
    values = lifted @ landmarks
    np.exp(np.clip(values, _LEAST_EXPONENT, 0, out=values), out=values)
    return values
