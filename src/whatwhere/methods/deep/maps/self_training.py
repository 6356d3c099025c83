"""Token classifiers, taught by the noisy pseudo-labels of all pictures, whose mistakes even out."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.linear import fit_softmax
from whatwhere.methods.deep.maps.pseudo_labels import Seeds

ATTENDED = 0.85
"""The smoothed root of attention from which a token teaches what is salient."""

SALIENCE_TOKENS, SALIENCE_PENALTY, SALIENCE_STEPS = 48, 1e-2, 15
"""The tokens drawn from each picture, and the fit's prior and length."""

CLASS_PENALTY, CLASS_STEPS = 3e-3, 30
ALL_TOKENS, FEWEST_TOKENS, MOST_TOKENS = 40_000, 48, 256
"""The tokens drawn for the classes: in all, and at least and at most from a picture."""


class Drawn(NamedTuple):
    """(tokens, width) tokens of one picture, and their (tokens,) labels."""

    tokens: Floats
    labels: Ints


def fit_salience(reader: Reader, sample: Sequence[int], rng: np.random.Generator) -> Floats:
    """(width + 1,) which tells things from stuff, taught by the backbone's attention."""

    def draw(index: int, rng: np.random.Generator) -> Drawn:
        description = reader.description(index)
        chosen = rng.choice(len(description.tokens), SALIENCE_TOKENS)
        attended = description.attention[chosen] > ATTENDED
        return Drawn(description.tokens[chosen], attended.astype(int))

    tokens, labels = _joined(_gather(reader, draw, sample, rng, "Learning what is salient"))
    model = fit_softmax(
        tokens, labels, 2, np.ones(len(labels)), penalty=SALIENCE_PENALTY, steps=SALIENCE_STEPS
    )
    return model[:, 1] - model[:, 0]


def draw_tokens(
    reader: Reader, sample: Sequence[int], seeds: Seeds, rng: np.random.Generator
) -> list[Drawn]:
    """Some tokens of each picture, with the rarer of its labels drawn more often."""
    training, background = reader.training, reader.training.targets.classes
    each = int(np.clip(ALL_TOKENS // max(len(sample), 1), FEWEST_TOKENS, MOST_TOKENS))

    def draw(index: int, rng: np.random.Generator) -> Drawn:
        description, anomalies = reader.to_locate(index)
        labels, weights = seeds(description, anomalies, training.targets.labels(index))
        strata = labels.copy()
        if anomalies is not None and training.targets.negative[index]:
            # Anomalous patches that are known to be nothing are the hard negatives.
            strata[anomalies.patches] = background + 1
        odds = weights / np.sqrt(np.bincount(strata, weights)[strata] + 1e-9)
        # One draw for all, so that a small change in the odds changes few of the tokens.
        count = each * odds.any()
        marks = (np.arange(count) + rng.random()) / max(count, 1) * odds.sum()
        chosen = np.searchsorted(np.cumsum(odds), marks).clip(max=len(odds) - 1)
        return Drawn(description.tokens[chosen], labels[chosen])

    return _gather(reader, draw, sample, rng, "Drawing tokens")


def fit_token_classifier(drawn: Collection[Drawn], defects: Floats, threads: int = 1) -> Floats:
    """(width + 1, classes + 1), the background last. A defect's few tokens weigh more."""
    tokens, labels = _joined(drawn)
    sizes = np.maximum(np.bincount(labels, minlength=len(defects) + 1), 1)
    weights = (sizes[-1] / sizes) ** (np.r_[defects, 0] / 2)
    return fit_softmax(
        tokens,
        labels,
        len(sizes),
        weights[labels],
        penalty=CLASS_PENALTY,
        steps=CLASS_STEPS,
        threads=threads,
    )


def _gather(
    reader: Reader,
    draw: Callable[[int, np.random.Generator], Drawn],
    sample: Sequence[int],
    rng: np.random.Generator,
    doing: str,
) -> list[Drawn]:
    """Each picture has a generator of its own, so no thread or other picture changes its draw."""
    seed = int(rng.integers(2**63))

    def compact(index: int) -> Drawn:
        tokens, labels = draw(index, np.random.default_rng([seed, index]))
        return Drawn(tokens.astype(np.float16), labels)

    return list(reader.map(compact, sample, doing))


def _joined(drawn: Collection[Drawn]) -> Drawn:
    tokens, labels = zip(*drawn, strict=True)
    return Drawn(np.concatenate(tokens, dtype=np.float32), np.concatenate(labels))
