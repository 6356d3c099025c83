"""Logits to probabilities that mean what they say, fitted on held-out folds.

With at most one label a picture, p = softmax(a · [z, t]), where t is the logit of "none of them"
and exists only if there are negatives. Otherwise p_c = sigmoid(a · z_c + b_c). The slope a is
positive, so the order within a class, or within a picture of one label, never changes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from whatwhere.arrays import Bools, Floats
from whatwhere.data.targets import Targets
from whatwhere.logits import expit, log_softmax, softmax

# Standard deviations of Gaussian priors. They matter only where few pictures were held out.
LOG_SLOPE_SPREAD = 3.0
SHARED_BIAS_SPREAD = 10.0
CLASS_BIAS_SPREAD = 1.0

_LOG_SLOPE_BOUNDS = (-15.0, 10.0)


@dataclass(frozen=True)
class Calibration:
    """The slope a, the (classes,) biases b, and t or None. ``exclusive`` picks the softmax."""

    exclusive: bool
    slope: float
    biases: Floats
    none_logit: float | None = None

    def probabilities(self, logits: Floats) -> Floats:
        """(..., classes) from (..., classes). What a softmax leaves of 1 is "none of them"."""
        logits = np.asarray(logits, np.float64)
        if self.exclusive:
            outcomes = softmax(self.slope * _with_none(logits, self.none_logit), axis=-1)
            return np.asarray(outcomes[..., : logits.shape[-1]])
        return np.asarray(expit(self.slope * logits + self.biases))


def calibrate(logits: Floats, targets: Targets, *, exclusive: bool, negatives: bool) -> Calibration:
    """Fit on (pictures, classes) logits and targets. With no pictures, logits stand as they are.

    As in Platt's method, the targets are softened by Laplace's rule: n pictures without a
    mistake justify a confidence of (n + 1) / (n + 2), not of 1.
    """
    logits = np.asarray(logits, np.float64)
    if not len(logits):
        none_logit = 0.0 if exclusive and negatives else None
        return Calibration(exclusive, 1.0, np.zeros(targets.classes), none_logit)
    if exclusive:
        return _fit_softmax(logits, targets, negatives)
    return _fit_sigmoids(logits, targets.matrix)


def _fit_softmax(logits: Floats, targets: Targets, negatives: bool) -> Calibration:
    count, classes = logits.shape
    unit = _unit(logits.max(axis=1) if negatives else logits - logits.max(axis=1, keepdims=True))
    centre = float(np.median(logits.max(axis=1)))
    truth = targets.outcomes if negatives else targets.matrix
    # The doubt goes to the nearest rival. Spread over all classes, it would let the most
    # far-fetched of them set the slope.
    rivals = np.where(truth, -np.inf, _with_none(logits, np.inf if negatives else None))
    soft = truth * (count + 1) / (count + 2)
    soft[np.arange(count), rivals.argmax(axis=1)] += 1 / (count + 2)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        slope = np.exp(parameters[0])
        scaled = slope * _with_none(logits, centre + unit * parameters[1] if negatives else None)
        log_p = log_softmax(scaled, axis=1)
        residual = np.exp(log_p) - soft
        gradient = [np.vdot(residual, scaled), slope * unit * residual[:, classes:].sum()]
        return -np.vdot(soft, log_p), np.array(gradient)

    log_slope, offset = _most_probable(loss, -np.log(unit), np.array([SHARED_BIAS_SPREAD]))
    none_logit = float(centre + unit * offset) if negatives else None
    return Calibration(True, float(np.exp(log_slope)), np.zeros(classes), none_logit)


def _fit_sigmoids(logits: Floats, targets: Bools) -> Calibration:
    centre = float(np.median(logits))
    centred, present, absent = logits - centre, targets.sum(), (~targets).sum()
    soft = np.where(targets, (present + 1) / (present + 2), 1 / (absent + 2))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        scaled = np.exp(parameters[0]) * centred
        log_odds = scaled + parameters[1] + parameters[2:]
        residual = expit(log_odds) - soft
        gradient = np.r_[np.vdot(residual, scaled), residual.sum(), residual.sum(axis=0)]
        return (np.logaddexp(0, log_odds) - soft * log_odds).sum(), gradient

    spreads = np.r_[SHARED_BIAS_SPREAD, np.full(logits.shape[1], CLASS_BIAS_SPREAD)]
    fitted = _most_probable(loss, -np.log(_unit(logits)), spreads)
    slope = float(np.exp(fitted[0]))
    return Calibration(False, slope, fitted[1] + fitted[2:] - slope * centre)


def _most_probable(
    loss: Callable[[Floats], tuple[float, Floats]], log_slope: float, spreads: Floats
) -> Floats:
    """Minimise a loss of (log slope, biases...) under zero-mean priors, from ``log_slope``."""
    precisions = np.r_[LOG_SLOPE_SPREAD, spreads] ** -2.0

    def posterior(parameters: Floats) -> tuple[float, Floats]:
        value, gradient = loss(parameters)
        return value + 0.5 * precisions @ parameters**2, gradient + precisions * parameters

    start = np.r_[log_slope, np.zeros(len(spreads))]
    bounds = [_LOG_SLOPE_BOUNDS] + [(None, None)] * len(spreads)
    return np.asarray(
        scipy.optimize.minimize(posterior, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    )


def _unit(logits: Floats) -> float:
    """The scale of some logits, which sets where the search starts."""
    return max(float(logits.std()), 0.1)


def _with_none(logits: Floats, none_logit: float | None) -> Floats:
    if none_logit is None:
        return logits
    return np.concatenate([logits, np.full((*logits.shape[:-1], 1), none_logit)], axis=-1)
