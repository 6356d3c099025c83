"""Learning compositional categorization models (Ommer and Buhmann, ECCV 2006).

Parts are grouped into candidate compositions; the relevant ones are kept, placed relative to the
object's centre, and coupled with the whole picture's bag into one posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.codebooks.gibbs import mixtures
from whatwhere.codebooks.kmeans import nearest
from whatwhere.learners import relevance, shape_model
from whatwhere.learners.nkda.discriminants import Discriminants, fit_discriminants
from whatwhere.methods.bag import BagSettings, PartsMethod
from whatwhere.methods.method import Evidence, Localisation, Outline
from whatwhere.methods.outcomes import Examples, outcome_of
from whatwhere.parts.localized_histograms import STRENGTHS, edge_directions
from whatwhere.pictures import Picture
from whatwhere.regions import grouping
from whatwhere.regions.hulls import hulls, most_relevant_area

GAMMA = 2.5
ALPHA = 2e-4

SHIFT_WEIGHT = 3.0
"""The spread of the shifts in the kernel, over that of the appearances."""

PARZEN_VARIANCE = 2.0
"""Of a Parzen window along each axis, over the total variance of the appearances."""


@dataclass(frozen=True)
class CompositionsSettings(BagSettings):
    """The settings of ``compositions``. Pixels are those of the working size.

    Attributes:
        candidates: Seeds a picture.
        reach: Pixels from the largest seed to its farthest part. The smallest has 0.6 of it.
        prototypes: The most clusters of candidates.
        relevant: The share of the prototypes that is kept. 1 turns the selection off.
        entropy_weight: λ of eq. 6.
        shape: Whether a composition's shift from the centre counts.
        context: How much of the picture's bag is taken off each composition.
        landmarks: A class's landmarks in NKDA. More are slower and more exact.
        layers: 2 adds compositions of two compositions. Experimental.
        similarity: Each seed also groups the neighbours that look like it. Experimental.
        continuity: Each seed also groups the neighbours that continue its edge. Experimental.
    """

    candidates: int = 30
    reach: float = 100.0
    prototypes: int = 1000
    relevant: float = 0.25
    entropy_weight: float = 0.5
    shape: bool = True
    context: float = 0.7
    landmarks: int = 64
    layers: int = 1
    similarity: bool = False
    continuity: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("candidates", 1, 300)
        self._require("reach", 1, 1000)
        self._require("prototypes", 1, 10_000)
        self._require("relevant", 0, 1)
        self._require("entropy_weight", 0, 1000)
        self._require("context", 0, 1)
        self._require("landmarks", 1, 1000)
        self._require("layers", 1, 2)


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


class Compositions(PartsMethod[CompositionsSettings]):
    """The paper's figure 1: ``encode`` groups, ``learn`` is L2 and L3, and ``bind`` recognises."""

    name = "compositions"
    settings_type = CompositionsSettings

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

    def score(self, signatures: Arrays, state: Arrays) -> Evidence:
        bound = self.bind(signatures, state)
        log_posterior = shape_model.coupled_posterior(bound.log_bag, bound.log_each)
        return self._evidence(log_posterior, signatures, state)

    def localise(
        self, picture: Picture, signatures: Arrays, state: Arrays, wanted: Sequence[int]
    ) -> Localisation:
        parts, appearances = signatures["parts"], self.appearances(signatures)
        members = np.unpackbits(signatures["members"], axis=1, count=len(parts)).view(np.bool_)
        regions = hulls(parts, members, *signatures["size"].tolist())
        if not state:
            return Localisation([], regions, np.empty((len(regions), 0)), appearances)
        bound = self.bind(signatures, state)
        regions = regions[bound.kept]
        scores, outlines = np.empty((len(regions), len(wanted))), []
        for column, label in enumerate(wanted):
            outcome = outcome_of(label, state)
            falls = shape_model.falls_without_each(bound.log_bag, bound.log_each, outcome)
            scores[:, column] = expit(falls)
            trust = float(scores[:, column].mean())
            outlines.append(Outline(label, trust, most_relevant_area(regions, falls)))
        return Localisation(outlines, regions, scores, appearances[bound.kept])

    def appearances(self, signatures: Arrays) -> Floats:
        """(candidates, words) g_j − g^I: how each differs from its picture.

        Prototypes of plain g_j stand for kinds of picture, and so discard whole pictures.
        """
        differences: Floats = signatures["compositions"] - signatures["bag"]
        return differences

    def select(self, signatures: Arrays, state: Arrays) -> tuple[Ints, Ints]:
        """The indices of a picture's relevant candidates, and the nearest prototype of each."""
        prototypes = nearest(self.appearances(signatures), state["prototypes"])
        relevant = self.settings.relevant * len(state["ranks"])
        kept = np.flatnonzero(relevance.retain(state["ranks"][prototypes], relevant))
        return kept, prototypes[kept]

    def bind(self, signatures: Arrays, state: Arrays) -> Binding:
        """Place a picture's relevant compositions, and ask each for its class."""
        log_bag, (kept, _) = self._log_bag(signatures, state), self.select(signatures, state)
        shifts = self._shifts(signatures, np.exp(log_bag), state)
        log_local = np.zeros((len(kept), len(log_bag)))
        for layer, rows in enumerate(self._layers(signatures, shifts * state["shift_scale"])):
            posteriors = Discriminants.from_arrays(state, f"layer{layer}").posteriors(rows[kept])
            log_local += np.log(posteriors)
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

    def _fit(self, examples: Examples, rng: np.random.Generator, threads: int) -> Arrays:
        state = super()._fit(examples, rng, threads) | self._select(examples, rng, threads)
        truths = np.eye(len(examples), dtype=np.float32)
        shifts = [
            [self._shifts(picture, truth, state) for picture in pictures]
            for pictures, truth in zip(examples, truths, strict=True)
        ]
        spread = np.concatenate([each for class_ in shifts for each in class_]).var(axis=0).sum()
        scale = self.settings.shape * SHIFT_WEIGHT * np.sqrt(state["variance"] / max(spread, 1))
        state["shift_scale"] = np.array(scale, np.float32)
        for layer in range(self.settings.layers):
            rows = [
                np.concatenate([self._layers(p, s * scale)[layer] for p, s in zip(*c, strict=True)])
                for c in zip(examples, shifts, strict=True)
            ]
            # Without the shifts' share of the variance, the width in appearance stays the same.
            gamma = GAMMA if self.settings.shape else GAMMA / (1 + SHIFT_WEIGHT**2)
            state |= fit_discriminants(
                rows,
                rng,
                landmarks=self.settings.landmarks,
                gamma=gamma,
                alpha=ALPHA,
                threads=threads,
            ).to_arrays(f"layer{layer}")
        return state

    def _select(self, examples: Examples, rng: np.random.Generator, threads: int) -> Arrays:
        """The prototypes, with P(π | c) and their ranks in the cost of eq. 6."""
        rows = [np.concatenate([self.appearances(p) for p in pictures]) for pictures in examples]
        prototypes, shares, entropies = relevance.learn_prototypes(
            rows, self.settings.prototypes, rng, threads
        )
        priors = shares.mean(axis=1)
        costs = relevance.prototype_costs(priors, entropies, self.settings.entropy_weight)
        return {
            "prototypes": prototypes,
            "shares": shares,
            "ranks": np.argsort(np.argsort(costs, kind="stable")).astype(np.int32),
            "variance": np.array(max(np.concatenate(rows).var(axis=0).sum(), 1e-6), np.float32),
        }

    def _shifts(self, signatures: Arrays, posterior: Floats, state: Arrays) -> Floats:
        """(candidates, 2) s_j = x − x_j, in pixels."""
        window = PARZEN_VARIANCE * float(state["variance"])
        densities = shape_model.parzen_densities(
            self.appearances(signatures), state["prototypes"], state["shares"], window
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
