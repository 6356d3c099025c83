"""Training the detector on random crops of its samples."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.deep.detector.losses import loss
from whatwhere.methods.deep.detector.network import OUTPUTS, initial_weights, network
from whatwhere.methods.deep.detector.optimiser import Muon
from whatwhere.methods.deep.detector.samples import Sample, inputs
from whatwhere.methods.deep.detector.tape import Tape, Value

CROPS_A_STEP = 2
RATE, WARM_UP = 4e-3, 30

TOKEN_GAIN = 16.0
"""Centred tokens of unit length are stretched by this, which gives features a deviation near 1."""

DROPOUT, JITTER = 0.1, 0.2
"""The share of the tokens' features that each crop goes without, and its change of colour."""

RARE = -3.0
"""The logit at which every cell starts."""

_READ_TOKENS = ("tokens", "token_classes")


def train(
    samples: Sequence[Sample],
    odds: Floats,
    classes: int,
    steps: Iterable[int],
    count: int,
    rng: np.random.Generator,
    threads: int = 1,
    start: Arrays | None = None,
) -> Arrays:
    """The weights. Samples are drawn by their ``odds``. The number of threads changes nothing."""
    some = samples[:: len(samples) // 100 + 1]
    centre = np.mean([inputs(one.tokens, one.relief).mean(axis=(0, 1)) for one in some], axis=0)
    if start is None:
        weights = initial_weights(len(centre), classes, rng)
        weights["votes.bias"][:] = RARE, *[_usual_log_distance(samples)] * 4
    else:
        weights = _reading(start, -centre * TOKEN_GAIN, 1 / TOKEN_GAIN)
    optimiser, gradients = Muon(weights, OUTPUTS), partial(_gradients, weights, centre)
    with ThreadPoolExecutor(min(threads, CROPS_A_STEP)) as pool:
        mapped: Callable[..., Iterable[Arrays]] = pool.map if threads > 1 else map
        for step in steps:
            drawn = [samples[i] for i in rng.choice(len(samples), CROPS_A_STEP, p=odds)]
            parts = list(mapped(gradients, drawn, rng.spawn(CROPS_A_STEP)))
            rate = RATE * min((step + 1) / WARM_UP, 1) * (1 - step / count)
            optimiser.step({n: np.add.reduce([part[n] for part in parts]) for n in weights}, rate)
    return _reading(weights, centre, TOKEN_GAIN)


def _gradients(weights: Arrays, centre: Floats, sample: Sample, rng: np.random.Generator) -> Arrays:
    crop, tape = sample.crop(rng, JITTER), Tape(weights)
    gains = (rng.random(len(centre)) > DROPOUT) * np.float32(TOKEN_GAIN / (1 - DROPOUT))
    given = (Value(one, is_input=True) for one in ((crop.tokens - centre) * gains, crop.cells))
    votes, classes = network(tape, *given)
    _, votes.gradient, classes.gradient = loss(votes.data, classes.data, crop, sample)
    return tape.backward()


def _reading(weights: Arrays, centre: Floats, gain: float) -> Arrays:
    """Weights that make of x what the given ones make of (x − centre) · gain."""
    changed = {name: array.copy() for name, array in weights.items()}
    for name in _READ_TOKENS:
        changed[name] *= gain
        changed[f"{name}.bias"] -= centre @ changed[name][0, 0]
    return changed


def _usual_log_distance(samples: Sequence[Sample]) -> float:
    sides = [
        (one.objects.boxes[:, 2:] - one.objects.boxes[:, :2])[one.weights > 0]
        * one.tokens.shape[1::-1]
        for one in samples
    ]
    return float(np.log(np.concatenate([*sides, np.ones((1, 2))]) / 2 + 1e-2).mean())
