"""How unlike a set of normal vectors a new one is.

It is the Mahalanobis distance, under the normal vectors' covariance, to the nearest of their
mean and a coreset. The covariance makes a step in an unused direction count most. The
coreset excuses what is rare but normal, such as the bolts on every good plate.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Floats

SHRINKAGE = 0.05
"""The share of the mean variance that is added in every direction."""

ROWS_AT_ONCE = 1024


class Moments(NamedTuple):
    """Of some vectors: their number, (width,) sum and (width, width) sum of outer products."""

    rows: int
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, batches: Iterable[Floats]) -> Self:
        """From (rows, width) batches."""
        return cls.total(cls(len(batch), batch.sum(axis=0), batch.T @ batch) for batch in batches)

    @classmethod
    def total(cls, parts: Iterable["Moments"]) -> Self:
        """Of all the parts' vectors."""
        rows, sums, products = 0, np.zeros(()), np.zeros(())
        for part in parts:
            rows, sums, products = rows + part.rows, sums + part.sums, products + part.products
        return cls(rows, sums, products)


class Mahalanobis(NamedTuple):
    """The (width,) mean, the (width, width) whitening, and (coreset, width) after both."""

    mean: Floats
    whitening: Floats
    coreset: Floats

    @classmethod
    def of(cls, moments: Moments, coreset: Iterable[Floats] = ()) -> Self:
        """The whitening is symmetric, so that models of like vectors whiten to like directions."""
        mean = moments.sums / moments.rows
        variances, axes = np.linalg.eigh(moments.products / moments.rows - np.outer(mean, mean))
        spreads = np.sqrt(np.maximum(variances, 0) + SHRINKAGE * variances.mean() + 1e-8)
        whitening = axes / (spreads * np.sqrt(len(mean))) @ axes.T
        white = (np.reshape(list(coreset), (-1, len(mean))) - mean) @ whitening
        return cls(*(array.astype(np.float32) for array in (mean, whitening, white)))

    def select_coreset(self, batches: Iterable[Floats], per_batch: int) -> Iterator[Floats]:
        """Each batch's farthest rows, given those before: the greedy k-centre rule."""
        model = self
        for batch in batches:
            white = model.whiten(batch)
            squares, chosen = model.squares(white), []
            for _ in range(min(per_batch, len(batch))):
                chosen.append(int(squares.argmax()))
                squares = np.minimum(squares, _squares_to(white, white[chosen[-1:]]))
            model = model._replace(coreset=np.vstack([model.coreset, white[chosen]]))
            yield from batch[chosen]

    def whiten(self, vectors: Floats) -> Floats:
        """(rows, width), in which a normal vector's length is about 1."""
        return np.asarray((vectors - self.mean) @ self.whitening)

    def squares(self, white: Floats) -> Floats:
        """(rows,) squared distances of whitened vectors."""
        centres = np.vstack([np.zeros_like(self.mean), self.coreset])
        starts = range(0, len(white), ROWS_AT_ONCE)
        return np.concatenate(
            [_squares_to(white[at : at + ROWS_AT_ONCE], centres) for at in starts]
        )


def _squares_to(vectors: Floats, centres: Floats) -> Floats:
    cross = (np.einsum("ij,ij->i", centres, centres) - 2 * (vectors @ centres.T)).min(axis=1)
    return np.asarray(np.maximum(cross + np.einsum("ij,ij->i", vectors, vectors), 0))
