"""Linear models on unit-length features: for vectors, and for bags of them under a Noisy-OR.

Each is one (features + 1, classes) array, whose last row is the bias. The weights have a
Gaussian prior of precision ``penalty``, against a loss that is a weighted mean.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import scipy

from whatwhere.algorithms.noisy_or import bag_loss, bag_offsets, prior_logit
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.logits import expit

GAIN = 10.0
"""Unit-length features are stretched by this, so that weights and biases move at a like pace."""

ROWS_AT_ONCE = 2048
"""So many rows and their logits stay in the processor's cache, however many there are in all."""

Loss = Callable[[int, Floats], tuple[float, Floats]]
"""From a block's number and its logits, which it may overwrite, to a loss and its gradient."""


def logits_of(features: Floats, model: Floats) -> Floats:
    """(..., classes) from (..., features)."""
    return np.asarray(features @ model[:-1] + model[-1])


def fit_noisy_or(
    bags: Sequence[Floats], targets: Bools, *, penalty: float, steps: int, threads: int = 1
) -> Floats:
    """Multiple instance learning on (instances, features) bags, each class against the rest."""
    weights, sizes = balanced(targets), [len(bag) for bag in bags]
    spans = _spans(len(bags), max(ROWS_AT_ONCE // max(sizes), 1))
    offsets = [bag_offsets(sizes[span]) for span in spans]

    def loss(block: int, logits: Floats) -> tuple[float, Floats]:
        return bag_loss(logits, offsets[block], targets[spans[block]], weights[spans[block]])

    blocks = [np.concatenate(bags[span], dtype=np.float32) for span in spans]
    bias = np.full(targets.shape[1], prior_logit(0.5, float(np.mean(sizes))))
    return fit_blocks(blocks, loss, bias, penalty, steps, threads)


def fit_sigmoids(features: Floats, targets: Bools, *, penalty: float, steps: int) -> Floats:
    """Logistic regression, each class against the rest."""
    weights, spans = balanced(targets), _spans(len(features), ROWS_AT_ONCE)

    def loss(block: int, logits: Floats) -> tuple[float, Floats]:
        present, weight = targets[spans[block]], weights[spans[block]]
        value = np.vdot(weight, np.logaddexp(0, np.where(present, -logits, logits)))
        return float(value), weight * (expit(logits) - present)

    blocks = [features[span] for span in spans]
    return fit_blocks(blocks, loss, np.zeros(targets.shape[1]), penalty, steps)


def fit_softmax(
    features: Floats,
    labels: Ints,
    classes: int,
    weights: Floats,
    *,
    penalty: float,
    steps: int,
    threads: int = 1,
) -> Floats:
    """Multinomial logistic regression on (rows,) labels, with a weight for each row."""
    shares, spans = (weights / weights.sum()).astype(np.float32), _spans(len(labels), ROWS_AT_ONCE)

    def loss(block: int, logits: Floats) -> tuple[float, Floats]:
        own, share = (np.arange(len(logits)), labels[spans[block]]), shares[spans[block]]
        logits -= logits.max(axis=1, keepdims=True)
        own_logits = logits[own]
        gradient = np.exp(logits, out=logits)
        totals = gradient.sum(axis=1)
        gradient *= (share / totals)[:, None]
        gradient[own] -= share
        return float(np.dot(share, np.log(totals) - own_logits)), gradient

    blocks = [features[span] for span in spans]
    return fit_blocks(blocks, loss, np.zeros(classes), penalty, steps, threads)


def balanced(targets: Bools) -> Floats:
    """(rows, classes) weights that sum to ½ over a class's rows, and to ½ over the rest."""
    present, absent = (np.maximum(side.sum(axis=0), 1) for side in (targets, ~targets))
    return np.asarray(np.where(targets, 0.5 / present, 0.5 / absent), np.float32)


def _spans(count: int, step: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*range(0, count, step), count])]


def fit_blocks(
    blocks: Sequence[Floats], loss: Loss, bias: Floats, penalty: float, steps: int, threads: int = 1
) -> Floats:
    """L-BFGS from zero weights. The features are centred by algebra, and never copied.

    Threads share the blocks, whose terms are summed in order, so their number changes nothing.
    """
    mean = np.sum([block.sum(axis=0) for block in blocks], axis=0) / sum(map(len, blocks))
    start = np.vstack([np.zeros((len(mean), len(bias))), bias])
    if not len(bias):
        return start.astype(np.float32)

    def model_of(flat: Floats) -> Floats:
        model = flat.reshape(start.shape).astype(np.float32)
        model[:-1] *= GAIN
        model[-1] -= mean @ model[:-1]
        return model

    def terms(model: Floats, number: int) -> tuple[float, Floats, Floats]:
        value, by_logit = loss(number, logits_of(blocks[number], model))
        # Denormal numbers would slow the product below many times over.
        by_logit[np.abs(by_logit) < 1e-20] = 0
        return value, (by_logit.T @ blocks[number]).T, by_logit.sum(axis=0)

    def objective(flat: Floats) -> tuple[float, Floats]:
        model, weights = model_of(flat), flat.reshape(start.shape)[:-1]
        total, gradient = 0.5 * penalty * float(np.vdot(weights, weights)), np.zeros(start.shape)
        for value, by_weight, by_bias in pool.map(partial(terms, model), range(len(blocks))):
            total += value
            gradient[:-1] += by_weight
            gradient[-1] += by_bias
        gradient[:-1] = GAIN * (gradient[:-1] - np.outer(mean, gradient[-1])) + penalty * weights
        return total, gradient.ravel()

    options = {"maxiter": steps, "maxfun": 2 * steps}
    with ThreadPoolExecutor(threads) as pool:
        fitted = scipy.optimize.minimize(
            objective, start.ravel(), jac=True, method="L-BFGS-B", options=options
        )
    return model_of(fitted.x)
