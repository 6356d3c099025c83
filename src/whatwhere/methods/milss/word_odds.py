"""Naive Bayes on visual words: which of them lie on a class's objects, and which elsewhere."""

import numpy as np

from whatwhere.arrays import Floats, Ints

SHRINKAGE = 0.3
"""How much of the overall word frequency both sides get, so that rare words say little."""
PSEUDO_COUNT = 1.0
OWN_SURROUNDINGS = 0.8


class WordOdds:
    """Weighted counts of words, taken one picture at a time."""

    def __init__(self, classes: int, words: int) -> None:
        self._inside, self._outside = np.zeros((2, classes, words))
        self._everywhere = np.zeros(words)

    def add(self, words: Ints, weights: Floats, covered: dict[int, Floats]) -> None:
        """Count a picture's (regions, samples) ``words``, with one weight for each region.

        ``covered`` gives, for each class in the picture, the share of each region that it covers.
        """

        def count(shares: Floats) -> Floats:
            return np.bincount(
                words.ravel(), np.repeat(shares, words.shape[1]), len(self._everywhere)
            ).astype(np.float64)

        self._everywhere += count(weights)
        for label, shares in covered.items():
            self._inside[label] += count(weights * shares)
            self._outside[label] += count(weights * (1 - shares))

    def log_odds(self) -> Floats:
        """(classes, words): log P(word | object) − log P(word | the rest).

        The rest is mostly the objects' own surroundings, and else the pictures without them. The
        first part keeps a class's usual background, such as sky, from counting as the class.
        """
        without = np.maximum(self._everywhere - self._inside - self._outside, 0)
        floor = SHRINKAGE * _frequencies(self._everywhere + PSEUDO_COUNT)
        own = OWN_SURROUNDINGS * _frequencies(self._outside)
        rest = _frequencies(own + (1 - OWN_SURROUNDINGS) * _frequencies(without))
        odds: Floats = np.log((_frequencies(self._inside) + floor) / (rest + floor))
        return odds.astype(np.float32)


def _frequencies(counts: Floats) -> Floats:
    shares: Floats = counts / (counts.sum(axis=-1, keepdims=True) + 1e-6)
    return shares
