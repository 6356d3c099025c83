"""The paper's own model: all candidates find the centre, and the relevant ones learn and vote.

The paper leaves NKDA's kernels open. Here they are Gaussian in Hellinger's distance, which is why
they read square roots. Prototypes are of the plain mixtures of eq. 3.
"""

from dataclasses import replace

import numpy as np

from whatwhere.algorithms.kmeans import random_points
from whatwhere.algorithms.nkda.discriminants import Block
from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.compositions import relevance, shape_model
from whatwhere.methods.compositions.bag import GAMMA, BagParameters
from whatwhere.methods.compositions.binding import (
    PARZEN_VARIANCE,
    Binder,
    Binding,
    differences,
    total_variance,
)
from whatwhere.methods.compositions.outcomes import Examples, Outcomes
from whatwhere.methods.compositions.parameters import CompositionsParameters, Prototypes

BAG_ALPHA = 1e-2
"""For g^I, alone and beside a composition, so that both terms of eq. 8 learn alike from it."""

SLOPE, BAG_SLOPE = 0.3, 0.2
"""Of a pair's log-odds in the two terms. Eq. 8 takes the bag's away n − 1 times, so it must be the
less sure, or its errors decide."""

PARZEN_SAMPLES = 128
"""A class's training compositions that get a window."""


class PublishedBinder(Binder):
    """Sections 2.3 and 2.4, as they are written."""

    def appearances(self, signatures: Arrays) -> Floats:
        """(candidates, words) g_j."""
        return np.asarray(np.square(signatures["compositions"]))

    def bind(self, signatures: Arrays, parameters: CompositionsParameters) -> Binding:
        assert parameters.samples is not None
        log_bag, clusters = parameters.bag.log_posterior(signatures), parameters.clusters
        kept, _ = self.select(signatures, clusters)
        shifts = _shifts(signatures, np.exp(log_bag), parameters.samples, clusters)
        rows = self._rows(signatures, shifts * parameters.shift_scale)[kept]
        [discriminants] = parameters.layers
        # Eq. 8 sums each one's gain over the bag, so tempering must reach both alike.
        each, alone = (
            shape_model.tempered_log(posteriors, self.settings.tempering)
            for posteriors in (discriminants.posteriors(rows), np.exp(log_bag))
        )
        return Binding(kept, log_bag, shape_model.given_bag(log_bag, each - alone))

    def fit(
        self, examples: Examples, outcomes: Outcomes, rng: np.random.Generator, threads: int
    ) -> CompositionsParameters:
        bag = BagParameters.fit(examples, outcomes, rng, threads, BAG_ALPHA)
        clusters = self._cluster(examples, rng, threads)
        selected = [[(p, self.select(p, clusters)[0]) for p in pictures] for pictures in examples]
        retained = (np.concatenate([differences(p)[kept] for p, kept in c]) for c in selected)
        drawn = (random_points(rows, PARZEN_SAMPLES, rng) for rows in retained)
        samples = np.stack([x.take(range(PARZEN_SAMPLES), axis=0, mode="wrap") for x in drawn])
        shifts = [
            [_shifts(p, np.ones(1), own[None], clusters) for p in pictures]
            for pictures, own in zip(examples, samples, strict=True)
        ]
        scale = self._shift_scale(shifts, clusters)
        rows = [
            np.concatenate(
                [self._rows(p, s * scale)[kept] for (p, kept), s in zip(*c, strict=True)]
            )
            for c in zip(selected, shifts, strict=True)
        ]
        whole = Block(rows[0].shape[1] - samples.shape[2], GAMMA, BAG_ALPHA)
        each = self._discriminants(rows, rng, threads, whole).softened(SLOPE)
        bag = replace(bag, bag=bag.bag.softened(BAG_SLOPE))
        return CompositionsParameters(bag, clusters, scale, (each,), samples=samples)

    def _cluster(self, examples: Examples, rng: np.random.Generator, threads: int) -> Prototypes:
        rows = [np.concatenate([self.appearances(p) for p in pictures]) for pictures in examples]
        prototypes = relevance.spread_prototypes(
            np.concatenate(rows), self.settings.prototypes, rng
        )
        shares = relevance.class_shares(rows, prototypes)
        roots = [np.sqrt(own) for own in rows]
        entropies = relevance.entropies(roots, np.sqrt(prototypes.clip(0)), rng, threads)
        counts = shares @ np.array([len(own) for own in rows])
        ranks = relevance.ranks(counts, entropies, self.settings.entropy_weight)
        variance = total_variance([differences(p) for pictures in examples for p in pictures])
        return Prototypes(prototypes, shares, ranks, variance)

    def _rows(self, signatures: Arrays, scaled_shifts: Floats) -> Floats:
        """(g_j, s_j, g^I) for one NKDA, whose kernel is a composition's plus the bag's."""
        rows = self._layers(signatures, scaled_shifts)[-1]
        return np.hstack([rows, np.tile(signatures["bag"], (len(rows), 1))], dtype=np.float32)


def _shifts(signatures: Arrays, posterior: Floats, samples: Floats, clusters: Prototypes) -> Floats:
    """Each candidate's s_j, from the centre that eq. 7 finds among "all compositions".

    That is read as all candidates. The kept ones may lie to one side, which would move every shift.
    ``samples`` is (classes, samples, words). They are differences from their own pictures, which
    is how the density is conditioned on g^I.
    """
    windows = shape_model.parzen_windows(
        differences(signatures),
        samples.reshape(-1, samples.shape[2]),
        PARZEN_VARIANCE * float(clusters.variance),
    )
    densities = windows.reshape(len(windows), len(samples), -1).mean(axis=2)
    positions: Floats = signatures["positions"]
    return shape_model.object_centre(positions, densities, posterior) - positions
