"""How far to trust each of several scorers, from their held-out logits (Wolpert, 1992)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from whatwhere.arrays import Bools, Floats

PRIOR_SPREAD = 0.5
"""The standard deviation of a weight round its prior. It matters only with few pictures."""


def fit_weights(logits: Floats, targets: Bools, prior: Floats) -> Floats:
    """(scorers,) weights of at least 0, from (pictures, classes, scorers) logits.

    They maximise the likelihood of the summed logits, with one free bias: under a softmax with
    "none of them" where no picture has two labels, and else class by class.
    """
    exclusive = targets.sum(axis=1).max() <= 1
    outcomes = np.column_stack([targets, ~targets.any(axis=1)])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, bias = parameters[:-1], parameters[-1]
        summed = logits @ weights + bias
        if exclusive:
            log_p = log_softmax(np.pad(summed, ((0, 0), (0, 1))), axis=1)
            value, residual = -log_p[outcomes].sum(), np.exp(log_p[:, :-1]) - targets
        else:
            value = np.logaddexp(0, np.where(targets, -summed, summed)).sum()
            residual = expit(summed) - targets
        away = (weights - prior) / PRIOR_SPREAD
        gradient = np.einsum("pc,pcs->s", residual, logits) + away / PRIOR_SPREAD
        return value + away @ away / 2, np.r_[gradient, residual.sum()]

    bounds = [(0, None)] * len(prior) + [(None, None)]
    fitted = minimize(loss, np.r_[prior, 0], jac=True, method="L-BFGS-B", bounds=bounds)
    return np.asarray(fitted.x[:-1], np.float32)
