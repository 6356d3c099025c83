"""Learning compositional categorization models (Ommer and Buhmann, ECCV 2006).

Parts are grouped into candidate compositions; the relevant ones are kept, placed relative to the
object's centre, and coupled with the whole picture's bag into one posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from whatwhere.algorithms.kmeans import nearest
from whatwhere.algorithms.nkda.discriminants import fit_discriminants
from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.data.pictures import Picture
from whatwhere.methods.compositions import grouping, relevance, shape_model
from whatwhere.methods.compositions.bag import BagParameters, PartsMethod
from whatwhere.methods.compositions.gibbs import mixtures
from whatwhere.methods.compositions.hulls import hulls, most_relevant_area
from whatwhere.methods.compositions.localized_histograms import STRENGTHS, edge_directions
from whatwhere.methods.compositions.outcomes import Examples, Outcomes
from whatwhere.methods.compositions.parameters import CompositionsParameters, Prototypes
from whatwhere.methods.compositions.settings import UNNAMED_SETTINGS, CompositionsSettings
from whatwhere.methods.method import Inference, Outline, Regions, Scores

GAMMA = 2.5
ALPHA = 2e-4

SHIFT_WEIGHT = 3.0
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

    def scores(self, signatures: Arrays, parameters: CompositionsParameters) -> Scores:
        """Eq. 8."""
        log_posterior = shape_model.coupled_posterior(self.log_bag, self.log_each)
        return parameters.bag.scores(log_posterior, signatures)


class Compositions(PartsMethod[CompositionsSettings, CompositionsParameters]):
    """The paper's figure 1: ``encode`` groups, ``learn`` is L2 and L3, and ``bind`` recognises."""

    name = "compositions"
    settings_type = CompositionsSettings
    unnamed_settings = UNNAMED_SETTINGS
    parameters_type = CompositionsParameters

    def encode_key(self) -> Mapping[str, object]:
        settings = self.settings
        laws = [settings.candidates, settings.reach, settings.similarity, settings.continuity]
        return {**super().encode_key(), "grouping": laws}

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        seeds, members = self._group(description, rng)
        everything = np.ones_like(members[:1])
        bags = mixtures(np.vstack([everything, members]), self._assign(description, codebook))
        in_use = description["levels"] < self.settings.scales
        return {
            "bag": bags[0],
            "compositions": bags[1:],
            "positions": description["positions"][seeds].astype(np.float32),
            "members": np.packbits(members[:, in_use], axis=1),
            "parts": description["positions"][in_use],
            "size": description["size"],
        }

    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        parts = signatures["parts"]
        members = np.unpackbits(signatures["members"], axis=1, count=len(parts)).view(np.bool_)
        return hulls(parts, members, *signatures["size"].tolist())

    def score(self, signatures: Arrays, parameters: CompositionsParameters) -> Scores:
        return self.bind(signatures, parameters).scores(signatures, parameters)

    def infer(
        self, picture: Picture, signatures: Arrays, parameters: CompositionsParameters
    ) -> Inference:
        binding = self.bind(signatures, parameters)
        return _CompositionsInference(self, picture, signatures, parameters, binding)

    def appearances(self, signatures: Arrays) -> Floats:
        """(candidates, words) g_j − g^I: how each differs from its picture.

        Prototypes of plain g_j stand for kinds of picture, and so discard whole pictures.
        """
        differences: Floats = signatures["compositions"] - signatures["bag"]
        return differences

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
            log_local += np.log(discriminants.posteriors(rows[kept]))
        return Binding(kept, log_bag, shape_model.given_bag(log_bag, log_local))

    def _group(self, parts: Arrays, rng: np.random.Generator) -> tuple[Ints, Bools]:
        """Each candidate's seed, and its (candidates, parts) members."""
        settings, positions = self.settings, parts["positions"].astype(np.float32)
        full_size = positions[parts["levels"] == 0]
        first = int(rng.integers(len(full_size)))
        seeds = grouping.spread_seeds(full_size, first, settings.candidates)
        reaches = settings.reach * (0.6 + 0.4 * parts["extents"][seeds].astype(np.float32))
        groups = [near := grouping.by_proximity(positions, seeds, reaches)]
        if settings.similarity:
            looks = parts["roots"][:, STRENGTHS.start :].astype(np.float32)
            groups.append(grouping.by_similarity(near, seeds, looks))
        if settings.continuity:
            directions = edge_directions(np.square(parts["roots"], dtype=np.float32))
            groups.append(grouping.by_continuity(near, seeds, positions, directions))
        return np.tile(seeds, len(groups)), np.vstack(groups)

    def _fit(
        self, examples: Examples, outcomes: Outcomes, rng: np.random.Generator, threads: int
    ) -> CompositionsParameters:
        bag = BagParameters.fit(examples, outcomes, rng, threads)
        clusters = self._cluster(examples, rng, threads)
        truths = np.eye(len(examples), dtype=np.float32)
        shifts = [
            [self._shifts(picture, truth, clusters) for picture in pictures]
            for pictures, truth in zip(examples, truths, strict=True)
        ]
        spread = np.concatenate([each for class_ in shifts for each in class_]).var(axis=0).sum()
        scale = self.settings.shape * SHIFT_WEIGHT * np.sqrt(clusters.variance / max(spread, 1))
        layers = []
        for layer in range(self.settings.layers):
            rows = [
                np.concatenate([self._layers(p, s * scale)[layer] for p, s in zip(*c, strict=True)])
                for c in zip(examples, shifts, strict=True)
            ]
            # Without the shifts' share of the variance, the width in appearance stays the same.
            gamma = GAMMA if self.settings.shape else GAMMA / (1 + SHIFT_WEIGHT**2)
            layers.append(
                fit_discriminants(
                    rows,
                    rng,
                    landmarks=self.settings.landmarks,
                    gamma=gamma,
                    alpha=ALPHA,
                    threads=threads,
                )
            )
        return CompositionsParameters(bag, clusters, np.array(scale, np.float32), tuple(layers))

    def _cluster(self, examples: Examples, rng: np.random.Generator, threads: int) -> Prototypes:
        """The prototypes, with P(π | c) and their ranks in the cost of eq. 6."""
        rows = [np.concatenate([self.appearances(p) for p in pictures]) for pictures in examples]
        prototypes, shares, entropies = relevance.learn_prototypes(
            rows, self.settings.prototypes, rng, threads
        )
        priors = shares.mean(axis=1)
        costs = relevance.prototype_costs(priors, entropies, self.settings.entropy_weight)
        ranks = np.argsort(np.argsort(costs, kind="stable")).astype(np.int32)
        variance = np.array(max(np.concatenate(rows).var(axis=0).sum(), 1e-6), np.float32)
        return Prototypes(prototypes, shares, ranks, variance)

    def _shifts(self, signatures: Arrays, posterior: Floats, clusters: Prototypes) -> Floats:
        """(candidates, 2) s_j = x − x_j, in pixels."""
        window = PARZEN_VARIANCE * float(clusters.variance)
        densities = shape_model.parzen_densities(
            self.appearances(signatures), clusters.prototypes, clusters.shares, window
        )
        positions: Floats = signatures["positions"]
        return shape_model.object_centre(positions, densities, posterior) - positions

    def _layers(self, signatures: Arrays, scaled_shifts: Floats) -> list[Floats]:
        """NKDA's rows: each candidate with its shift, and in a second layer with its partner."""
        added = signatures["compositions"] - self.settings.context * signatures["bag"]
        layers = [rows := np.hstack([added, scaled_shifts], dtype=np.float32)]
        if self.settings.layers == 2:
            partners = grouping.partners(signatures["positions"], self.settings.reach)
            layers.append(np.hstack([rows, rows[partners]]))
        return layers


@dataclass(frozen=True)
class _CompositionsInference(Inference):
    method: Compositions
    picture: Picture
    signatures: Arrays
    parameters: CompositionsParameters
    binding: Binding

    @cached_property
    def masks(self) -> Bools:
        """The hulls of the relevant compositions."""
        return self.method.proposals(self.picture, self.signatures)[self.binding.kept]

    def scores(self) -> Scores:
        return self.binding.scores(self.signatures, self.parameters)

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        return [
            Outline(label, float(expit(falls).mean()), most_relevant_area(self.masks, falls))
            for label, falls in zip(wanted, self._falls(wanted), strict=True)
        ]

    def regions(self, wanted: Sequence[int]) -> Regions:
        appearances = self.method.appearances(self.signatures)[self.binding.kept]
        return Regions(self.masks, expit(self._falls(wanted)).T, appearances)

    def _falls(self, wanted: Sequence[int]) -> Floats:
        """(wanted, compositions): how far a class's log-odds fall without each."""
        kept, log_bag, log_each = self.binding
        positions = map(self.parameters.bag.outcomes.position, wanted)
        falls = [shape_model.falls_without_each(log_bag, log_each, at) for at in positions]
        return np.reshape(falls, (len(wanted), len(kept)))
