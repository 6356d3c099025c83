"""Pairwise coupling (Hastie and Tibshirani, 1998): two-class odds to one distribution."""

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.runtime.kernel import kernel

MOST_LOG_ODDS = 15.0
"""No pair is surer than this, so no class is ruled out, and float32 never overflows."""

ROUNDS = 8


def couple(log_odds: Floats, rounds: int = ROUNDS) -> Floats:
    """The p whose p_a / (p_a + p_b) best match the pairs' probabilities r_ab.

    The search starts at p_a ∝ 1 / Σ_b (r_ba / r_ab), which is the answer where the pairs agree.
    Each round is p_a ← p_a · Σ_b r_ab / Σ_b p_a / (p_a + p_b), whose fixed point has the least
    Kullback-Leibler divergence.

    Args:
        log_odds: (rows, classes, classes), antisymmetric: log(r_ab / r_ba).

    Returns:
        (rows, classes) probabilities, all above zero.
    """
    odds = np.clip(log_odds, -MOST_LOG_ODDS, MOST_LOG_ODDS)
    return _iterate(np.exp(odds, out=odds), rounds)


@kernel
def _iterate(odds: Floats, rounds: int) -> Floats:
    rows, classes, _ = odds.shape
    coupled = np.empty((rows, classes), odds.dtype)
    wins, total = np.empty(classes, odds.dtype), np.empty(classes, odds.dtype)
    one = np.ones(1, odds.dtype)[0]
    for row in range(rows):
        p = coupled[row]
        wins[:], total[:] = 0, 0
        for b in range(classes):
            for a in range(classes):
                total[a] += odds[row, b, a]
                wins[a] += one / (one + odds[row, b, a])
        for a in range(classes):
            p[a] = one / total[a]
        for _ in range(rounds):
            total[:] = 0
            for b in range(classes):
                rival = p[b]
                for a in range(classes):
                    total[a] += one / (p[a] + rival)
            # A class's draw with itself stays in both sums: it damps the step, which would
            # otherwise swing to and fro between two classes.
            for a in range(classes):
                p[a] = wins[a] / total[a]
        p /= p.sum()
    return coupled
