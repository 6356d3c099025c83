"""From a picture's candidates to its class: the paper's learning stages L2 and L3, and eq. 8."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whatwhere.algorithms.kmeans import nearest
from whatwhere.algorithms.nkda.discriminants import Block, Discriminants, fit_discriminants
from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.methods.compositions import grouping, relevance, shape_model
from whatwhere.methods.compositions.bag import BagParameters
from whatwhere.methods.compositions.outcomes import Examples, Outcomes
from whatwhere.methods.compositions.outlining import learn_word_odds
from whatwhere.methods.compositions.parameters import CompositionsParameters, Prototypes
from whatwhere.methods.compositions.settings import CompositionsSettings

GAMMA = 4.0
ALPHA = 2e-4

SHIFT_WEIGHT = 2.5
"""The spread of the shifts in the kernel, over that of the appearances."""

PARZEN_VARIANCE = 2.0
"""Of a Parzen window along each axis, over the total variance of the appearances."""


class Binding(NamedTuple):
    """A picture's relevant compositions, and the terms of eq. 8.

    Attributes:
        kept: (n,) indices among the candidates.
        log_bag: (outcomes,) log P(c | g^I).
        log_each: (n, outcomes) log P(c | g_j, s_j, g^I).
    """

    kept: Ints
    log_bag: Floats
    log_each: Floats


def differences(signatures: Arrays) -> Floats:
    """(candidates, words) √g_j − √g^I: how each differs from its picture."""
    found: Floats = signatures["compositions"] - signatures["bag"]
    return found


@dataclass(frozen=True)
class Binder:
    """The default model, in which every candidate helps to find the centre and to train."""

    settings: CompositionsSettings

    def appearances(self, signatures: Arrays) -> Floats:
        """(candidates, words), as they are clustered.

        Prototypes of plain g_j stand for kinds of picture, and so discard whole pictures.
        """
        return differences(signatures)

    def select(self, signatures: Arrays, clusters: Prototypes) -> tuple[Ints, Ints]:
        """The indices of a picture's relevant candidates, and the nearest prototype of each."""
        prototypes = nearest(self.appearances(signatures), clusters.prototypes)
        relevant = self.settings.relevant * len(clusters.ranks)
        kept = np.flatnonzero(relevance.retain(clusters.ranks[prototypes], relevant))
        return kept, prototypes[kept]

    def bind(self, signatures: Arrays, parameters: CompositionsParameters) -> Binding:
        """Place a picture's relevant compositions, and ask each for its class."""
        log_bag = parameters.bag.log_posterior(signatures)
        kept, _ = self.select(signatures, parameters.clusters)
        shifts = self._shifts(signatures, np.exp(log_bag), parameters.clusters)
        log_local = np.zeros((len(kept), len(log_bag)))
        layers = self._layers(signatures, shifts * parameters.shift_scale)
        for discriminants, rows in zip(parameters.layers, layers, strict=True):
            posteriors = discriminants.posteriors(rows[kept])
            log_local += shape_model.tempered_log(posteriors, self.settings.tempering)
        return Binding(kept, log_bag, shape_model.given_bag(log_bag, log_local))

    def fit(
        self, examples: Examples, outcomes: Outcomes, rng: np.random.Generator, threads: int
    ) -> CompositionsParameters:
        """Learn all of the model from each outcome's pictures."""
        bag = BagParameters.fit(examples, outcomes, rng, threads)
        rows = [np.concatenate([self.appearances(p) for p in pictures]) for pictures in examples]
        prototypes, shares, entropies = relevance.learn_prototypes(
            rows, self.settings.prototypes, rng, threads
        )
        ranks = relevance.ranks(shares.mean(axis=1), entropies, self.settings.entropy_weight)
        clusters = Prototypes(prototypes, shares, ranks, total_variance(rows))
        truths = np.eye(len(examples), dtype=np.float32)
        shifts = [
            [self._shifts(picture, truth, clusters) for picture in pictures]
            for pictures, truth in zip(examples, truths, strict=True)
        ]
        scale, layers = self._shift_scale(shifts, clusters), []
        for layer in range(self.settings.layers):
            rows = [
                np.concatenate([self._layers(p, s * scale)[layer] for p, s in zip(*c, strict=True)])
                for c in zip(examples, shifts, strict=True)
            ]
            layers.append(self._discriminants(rows, rng, threads))
        odds = learn_word_odds(examples)
        return CompositionsParameters(bag, clusters, scale, tuple(layers), word_odds=odds)

    def _shifts(self, signatures: Arrays, posterior: Floats, clusters: Prototypes) -> Floats:
        """(candidates, 2) s_j = x − x_j, in pixels."""
        window = PARZEN_VARIANCE * float(clusters.variance)
        windows = shape_model.parzen_windows(differences(signatures), clusters.prototypes, window)
        positions: Floats = signatures["positions"]
        return (
            shape_model.object_centre(positions, windows @ clusters.shares, posterior) - positions
        )

    def _shift_scale(self, shifts: list[list[Floats]], clusters: Prototypes) -> Floats:
        spread = np.concatenate([each for class_ in shifts for each in class_]).var(axis=0).sum()
        scale = self.settings.shape * SHIFT_WEIGHT * np.sqrt(clusters.variance / max(spread, 1))
        return np.array(scale, np.float32)

    def _layers(self, signatures: Arrays, scaled_shifts: Floats) -> list[Floats]:
        """NKDA's rows: each candidate with its shift, and in a second layer with its partner."""
        added = signatures["compositions"] - self.settings.context * signatures["bag"]
        layers = [rows := np.hstack([added, scaled_shifts], dtype=np.float32)]
        if self.settings.layers == 2:
            partners = grouping.partners(signatures["positions"], self.settings.reach)
            layers.append(np.hstack([rows, rows[partners]]))
        return layers

    def _discriminants(
        self, rows: list[Floats], rng: np.random.Generator, threads: int, *further: Block
    ) -> Discriminants:
        # Without the shifts' share of the variance, the width in appearance stays the same.
        gamma = GAMMA if self.settings.shape else GAMMA / (1 + SHIFT_WEIGHT**2)
        landmarks = self.settings.landmarks
        return fit_discriminants(
            rows,
            rng,
            landmarks=landmarks,
            gamma=gamma,
            alpha=ALPHA,
            further=further,
            threads=threads,
        )


def total_variance(classes: list[Floats]) -> Floats:
    """Of all the classes' rows, and above zero."""
    return np.array(max(np.concatenate(classes).var(axis=0).sum(), 1e-6), np.float32)
