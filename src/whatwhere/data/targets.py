"""Pictures' labels as the matrix that learners take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from whatwhere.arrays import Bools, Ints


@dataclass(frozen=True)
class Targets:
    """Which classes each picture shows.

    Attributes:
        matrix: (pictures, classes). The row of a negative or unlabelled picture is all False.
        known: (pictures,) labelled or negative.
    """

    matrix: Bools
    known: Bools

    @classmethod
    def of(cls, labels: Sequence[Collection[str] | None], classes: Sequence[str]) -> Self:
        """From each picture's labels. None stands for an unlabelled picture."""
        column = {label: index for index, label in enumerate(classes)}
        matrix = np.zeros((len(labels), len(classes)), bool)
        for row, own in zip(matrix, labels, strict=True):
            row[[column[label] for label in own or ()]] = True
        return cls(matrix, np.array([own is not None for own in labels], bool))

    @classmethod
    def with_classes(cls, labels: Sequence[Collection[str] | None]) -> tuple[Self, tuple[str, ...]]:
        """Of the classes that some picture shows, which come with them, sorted."""
        classes = tuple(sorted({label for own in labels for label in own or ()}))
        return cls.of(labels, classes), classes

    @classmethod
    def all_known(cls, matrix: Bools) -> Self:
        """From a (pictures, classes) matrix, whose empty rows are negative pictures."""
        return cls(matrix, np.ones(len(matrix), bool))

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, pictures: Ints | Bools | list[int]) -> "Targets":
        return Targets(self.matrix[pictures], self.known[pictures])

    @property
    def classes(self) -> int:
        """The number of classes."""
        return int(self.matrix.shape[1])

    @cached_property
    def negative(self) -> Bools:
        """(pictures,) known to show none of the classes."""
        return self.known & ~self.matrix.any(axis=1)

    @cached_property
    def everywhere(self) -> Bools:
        """(classes,) shown by every known picture."""
        return np.asarray(self.matrix[self.known].all(axis=0))

    @cached_property
    def outcomes(self) -> Bools:
        """(pictures, classes + 1): the matrix, and a last column for "none of them"."""
        return np.column_stack([self.matrix, self.negative])

    @cached_property
    def exclusive(self) -> bool:
        """Whether no picture has two labels."""
        return bool(self.matrix.sum(axis=1).max(initial=0) <= 1)

    def labels(self, picture: int) -> list[int]:
        """The classes of one picture."""
        return np.flatnonzero(self.matrix[picture]).tolist()

    def balanced_sample(self, size: int, rng: np.random.Generator) -> Ints:
        """Known pictures, sorted, taken from each outcome in turn.

        Every outcome has at least one picture, whatever the size.
        """
        known = np.flatnonzero(self.known)
        order = known[rng.permutation(len(known))]
        turn = np.full(len(self), len(self))
        for shows in self.outcomes.T:
            rows = order[shows[order]]
            turn[rows] = np.minimum(turn[rows], np.arange(len(rows)))
        chosen = order[np.argsort(turn[order], kind="stable")]
        return np.sort(chosen[: max(size, int((turn == 0).sum()))])
