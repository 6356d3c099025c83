"""Binding compositions to an object's centre and class (Ommer and Buhmann, section 2.4)."""

import numpy as np
from scipy.special import boxcox, log_softmax, logsumexp

from whatwhere.arrays import Floats


def parzen_windows(rows: Floats, centres: Floats, variance: float) -> Floats:
    """(rows, centres) Gaussian windows, up to one factor. A class's mean of them is p(g | c)."""
    exponents = rows @ centres.T
    exponents -= np.square(centres).sum(axis=1) / 2
    exponents -= np.square(rows).sum(axis=1, keepdims=True) / 2
    exponents -= exponents.max()
    windows: Floats = np.exp(np.maximum(exponents / variance, -30))
    return windows


def object_centre(positions: Floats, densities: Floats, posterior: Floats) -> Floats:
    """Eq. 7: x = Σ_j x_j Σ_c p(g_j | c, g^I) P(c | g^I), with weights that sum to one."""
    weights = densities @ posterior
    centre: Floats = weights @ positions / weights.sum()
    return centre


def tempered_log(posteriors: Floats, power: float) -> Floats:
    """(P^power − 1) / power, which is log P at 0.

    It has a floor, so that one composition on clutter cannot rule a class out.
    """
    return np.asarray(boxcox(posteriors, power))


def given_bag(log_bag: Floats, log_local: Floats) -> Floats:
    """(n, classes) log P(c | g_j, s_j, g^I) ∝ P(c | g^I) · p(g_j, s_j | c, g^I).

    Args:
        log_bag: (classes,) log P(c | g^I).
        log_local: (n, classes) log-posteriors under equal priors, given what a composition and
            its shift add to the bag. Equal priors make them proportional to the likelihood.
    """
    return np.asarray(log_softmax(log_bag + log_local, axis=1))


def coupled_posterior(log_bag: Floats, log_each: Floats) -> Floats:
    """Eq. 8, as (classes,) logs: (1 − n)·log P(c | g^I) + Σ_j log P(c | g_j, s_j, g^I)."""
    return np.asarray(log_softmax((1 - len(log_each)) * log_bag + log_each.sum(axis=0)))


def falls_without_each(log_bag: Floats, log_each: Floats, label: int) -> Floats:
    """(n,) how far a class's log-odds under eq. 8 fall when one composition is left out.

    Log-odds order the compositions as the probability does, but do not saturate.
    """
    if len(log_bag) == 1:
        return np.zeros(len(log_each))
    whole = coupled_posterior(log_bag, log_each)
    logs = np.vstack([whole, whole - log_each + log_bag])
    odds: Floats = logs[:, label] - logsumexp(np.delete(logs, label, axis=1), axis=1)
    return np.asarray(odds[0] - odds[1:])
