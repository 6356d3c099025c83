"""Token classifiers, taught by the noisy pseudo-labels of all pictures, whose mistakes even out."""

from collections.abc import Callable, Sequence

import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.linear import fit_softmax
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.pseudo_labels import UNSURE, corrected, pseudo_labels
from whatwhere.methods.deep.reader import Reader

ATTENDED = 0.85
"""The smoothed root of attention from which a token teaches what is salient."""

SALIENCE_TOKENS, SALIENCE_PENALTY, SALIENCE_STEPS = 48, 1e-2, 15
CLASS_TOKENS, CLASS_PENALTY, CLASS_STEPS = 64, 3e-3, 30
"""The tokens drawn from each picture, and the fit's prior and length."""

CORRECTION_WEIGHT = 4
"""A picture that a person outlined gives so many times the tokens."""

Draw = Callable[[int, np.random.Generator], tuple[Floats, Ints]]


def fit_salience(reader: Reader, sample: Sequence[int], rng: np.random.Generator) -> Floats:
    """(width + 1,) which tells things from stuff, taught by the backbone's attention."""

    def draw(index: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        description = reader.description(index)
        chosen = rng.choice(len(description.tokens), SALIENCE_TOKENS)
        return description.tokens[chosen], (description.attention[chosen] > ATTENDED).astype(int)

    tokens, labels = _gather(reader, draw, sample, rng, "Learning what is salient")
    model = fit_softmax(
        tokens, labels, 2, np.ones(len(labels)), penalty=SALIENCE_PENALTY, steps=SALIENCE_STEPS
    )
    return model[:, 1] - model[:, 0]


def fit_token_classifier(
    reader: Reader, sample: Sequence[int], parameters: DeepParameters, rng: np.random.Generator
) -> Floats:
    """(width + 1, classes + 1), the background last."""
    training, background = reader.training, len(parameters.defects)

    def draw(index: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        if parameters.defects.any():
            description, anomalies = reader.with_anomalies(index)
        else:
            description, anomalies = reader.description(index), None
        shown = training.targets.labels(index)
        seeds = pseudo_labels(description, anomalies, parameters, shown)
        if outlines := training.corrections.get(index):
            seeds = corrected(seeds, description.grid, outlines, background)
        strata = seeds.copy()
        if anomalies is not None and (outlines or not shown):
            # Anomalous patches that are known to be nothing are the hard negatives.
            strata[anomalies.patches[seeds[anomalies.patches] == background]] = background + 1
        chosen = np.flatnonzero(seeds != UNSURE)
        if len(chosen):
            odds = np.bincount(strata[chosen])[strata[chosen]] ** -0.5
            count = CLASS_TOKENS * (CORRECTION_WEIGHT if outlines else 1)
            chosen = rng.choice(chosen, count, p=odds / odds.sum())
        return description.tokens[chosen], seeds[chosen]

    tokens, labels = _gather(reader, draw, sample, rng, "Making pseudo-labels")
    sizes = np.maximum(np.bincount(labels, minlength=background + 1), 1)
    weights = np.where(np.r_[parameters.defects, False], np.sqrt(sizes[background] / sizes), 1)
    return fit_softmax(
        tokens, labels, background + 1, weights[labels], penalty=CLASS_PENALTY, steps=CLASS_STEPS
    )


def _gather(
    reader: Reader, draw: Draw, sample: Sequence[int], rng: np.random.Generator, doing: str
) -> tuple[Floats, Ints]:
    """Each picture draws with a generator of its own, so the threads' order does not matter."""
    own = dict(zip(sample, rng.spawn(len(sample)), strict=True))

    def compact(index: int) -> tuple[Floats, Ints]:
        tokens, labels = draw(index, own[index])
        return tokens.astype(np.float16), labels

    tokens, labels = zip(*reader.map(compact, sample, doing), strict=True)
    return np.concatenate(tokens, dtype=np.float32), np.concatenate(labels)
