"""Stacking (Wolpert, 1992): the weights of base classifiers, from their out-of-fold logits."""

import numpy as np
from scipy.optimize import minimize

from whatwhere.arrays import Floats
from whatwhere.data.targets import Targets
from whatwhere.logits import expit, log_softmax

PRIOR_SPREAD = 0.5
"""The standard deviation of a weight round its prior. It matters only with few pictures."""


def fit_weights(logits: Floats, targets: Targets, prior: Floats) -> Floats:
    """(base classifiers,) weights of at least 0, from (pictures, classes, base classifiers) logits.

    They maximise the likelihood of the summed logits, with one free bias: under a softmax with
    "none of them" where no picture has two labels, and else class by class.
    """
    present = targets.matrix

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, bias = parameters[:-1], parameters[-1]
        summed = logits @ weights + bias
        if targets.exclusive:
            log_p = log_softmax(np.pad(summed, ((0, 0), (0, 1))), axis=1)
            value, residual = -log_p[targets.outcomes].sum(), np.exp(log_p[:, :-1]) - present
        else:
            value = np.logaddexp(0, np.where(present, -summed, summed)).sum()
            residual = expit(summed) - present
        away = (weights - prior) / PRIOR_SPREAD
        gradient = np.einsum("pc,pcs->s", residual, logits) + away / PRIOR_SPREAD
        return value + away @ away / 2, np.r_[gradient, residual.sum()]

    bounds = [(0, None)] * len(prior) + [(None, None)]
    fitted = minimize(loss, np.r_[prior, 0], jac=True, method="L-BFGS-B", bounds=bounds)
    return np.asarray(fitted.x[:-1], np.float32)
