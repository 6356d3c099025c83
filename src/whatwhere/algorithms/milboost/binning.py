"""Instances with each feature cut into a few bins, once for all rounds, classes and folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Floats, Ints, Pixels
from whatwhere.runtime.kernel import kernel

VALUE = np.float32
"""Features and thresholds are compared in this type, in training and in prediction."""
BIN = np.uint8
MOST_BINS = 256

QUANTILE_SAMPLE = 1024
"""The most instances that are sorted to place the thresholds."""
SORTED_AT_ONCE = 64
"""Features. A cache line of each row is read, and their slots stay in the cache."""


class SortedColumns(NamedTuple):
    """Each feature's instances in the order of their bins. Those of bin 0 are left out.

    Bin b > 0 of feature f holds ``instances[ends[f, b − 1]:ends[f, b]]``.
    """

    instances: Ints
    ends: Ints


@dataclass(frozen=True)
class Binned:
    """One byte a value.

    Attributes:
        bins: (instances, features). A value's bin is the number of thresholds below it.
        thresholds: (features, bins), ascending. Each row ends in one or more infinities.
    """

    bins: Pixels
    thresholds: Floats

    @classmethod
    def of(
        cls, read: Callable[[int], NDArray[Any]], offsets: Ints, bins: int, rng: np.random.Generator
    ) -> Self:
        """Cut each feature at its quantiles. ``read`` gives one bag, and none is kept."""
        instances = int(offsets[-1])
        drawn = np.sort(rng.choice(instances, min(instances, QUANTILE_SAMPLE), replace=False))
        owners = np.searchsorted(offsets, drawn, side="right") - 1
        sample = [read(bag)[drawn[owners == bag] - offsets[bag]] for bag in set(owners.tolist())]
        columns = np.ascontiguousarray(np.vstack(sample).T, VALUE)
        thresholds = _thresholds(np.sort(columns), bins)

        by_place = np.ascontiguousarray(thresholds[:, :-1].T)
        binned = np.zeros((instances, len(thresholds)), BIN)
        for bag in range(len(offsets) - 1):
            values = np.ascontiguousarray(read(bag), VALUE)
            _count_below(binned[offsets[bag] : offsets[bag + 1]], values, by_place)
        return cls(binned, thresholds)

    @cached_property
    def sorted_columns(self) -> SortedColumns:
        """For a search of every instance. Of word counts, it holds about a fifth of the values."""
        sizes = _bin_sizes(self.bins, self.thresholds.shape[1])
        ends = np.cumsum(sizes, dtype=np.uint64).reshape(sizes.shape)
        instances = np.empty(ends[-1, -1], np.min_scalar_type(len(self.bins)))
        _sort_into(instances, ends - sizes, self.bins)
        return SortedColumns(instances, ends)


@kernel
def _thresholds(ascending: Floats, bins: int) -> Floats:
    features, count = ascending.shape
    thresholds = np.full((features, bins), np.inf, VALUE)
    for feature in range(features):
        sample = ascending[feature]
        found, last = 0, 0
        gaps = (sample[1:] != sample[:-1]).sum()
        for place in range(1, count):
            low, high = sample[place - 1], sample[place]
            if low == high:
                continue
            # Equal shares of what is left, so that a much repeated value wastes no bins.
            due = (place - last) * (bins - found) >= count - last
            if found < bins - 1 and (due or gaps < bins - found):
                middle = VALUE(low / 2 + high / 2)
                thresholds[feature, found] = middle if low <= middle < high else low
                found, last = found + 1, place
            gaps -= 1
    return thresholds


@kernel
def _count_below(counts: Pixels, values: Floats, by_place: Floats) -> None:
    for instance in range(len(values)):
        for place in range(len(by_place)):
            for feature in range(values.shape[1]):
                counts[instance, feature] += by_place[place, feature] < values[instance, feature]


@kernel
def _bin_sizes(bins: Pixels, places: int) -> Ints:
    """(features, places), with none in bin 0."""
    sizes = np.zeros((bins.shape[1], places), np.uint32)
    for row in bins:
        for feature in range(len(row)):
            sizes[feature, row[feature]] += 1
    sizes[:, 0] = 0
    return sizes


@kernel
def _sort_into(instances: Ints, free: Ints, bins: Pixels) -> None:
    """A counting sort, which moves on the (features, places) first ``free`` slots."""
    for first in range(0, bins.shape[1], SORTED_AT_ONCE):
        for instance in range(len(bins)):
            for feature in range(first, min(first + SORTED_AT_ONCE, bins.shape[1])):
                place = bins[instance, feature]
                if place:
                    instances[free[feature, place]] = instance
                    free[feature, place] += 1
