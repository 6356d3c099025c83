"""Learning compositional categorization models (Ommer and Buhmann, ECCV 2006).

Parts are grouped into candidate compositions; the relevant ones are kept, placed relative to the
object's centre, and coupled with the whole picture's bag into one posterior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from whatwhere.algorithms.kmeans import farthest_first
from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.data.pictures import Picture
from whatwhere.methods.compositions import grouping, outlining, shape_model
from whatwhere.methods.compositions.bag import PartsMethod
from whatwhere.methods.compositions.binding import Binder, Binding, differences
from whatwhere.methods.compositions.gibbs import mixtures
from whatwhere.methods.compositions.hulls import hulls, most_relevant_area
from whatwhere.methods.compositions.localized_histograms import STRENGTHS, edge_directions
from whatwhere.methods.compositions.outcomes import Examples, Outcomes
from whatwhere.methods.compositions.parameters import CompositionsParameters
from whatwhere.methods.compositions.published import PublishedBinder
from whatwhere.methods.compositions.settings import CompositionsSettings
from whatwhere.methods.method import Inference, Outline, Regions, Scores


class Compositions(PartsMethod[CompositionsSettings, CompositionsParameters]):
    """The paper's figure 1: ``encode`` groups, and the ``binder`` learns and recognises."""

    name = "compositions"
    settings_type = CompositionsSettings
    parameters_type = CompositionsParameters

    @property
    def binder(self) -> Binder:
        return (PublishedBinder if self.settings.published else Binder)(self.settings)

    def encode_key(self) -> Mapping[str, object]:
        settings = self.settings
        laws = [settings.candidates, settings.reach, settings.similarity, settings.continuity]
        return {**super().encode_key(), "version": 3, "grouping": laws}

    def encode(self, description: Arrays, codebook: Arrays, rng: np.random.Generator) -> Arrays:
        seeds, members = self._group(description, rng)
        everything = np.ones_like(members[:1])
        assignments = self._assign(description, codebook)
        bags = mixtures(np.vstack([everything, members]), assignments)
        in_use = description["levels"] < self.settings.scales
        return {
            "bag": bags[0],
            "compositions": bags[1:],
            "positions": description["positions"][seeds].astype(np.float32),
            "members": np.packbits(members[:, in_use], axis=1),
            "parts": description["positions"][in_use],
            "words": assignments[0].argmax(axis=1).astype(np.uint16),
            "size": description["size"],
        }

    def proposals(self, picture: Picture, signatures: Arrays) -> Bools:
        parts = signatures["parts"]
        members = np.unpackbits(signatures["members"], axis=1, count=len(parts)).view(np.bool_)
        return hulls(parts, members, *signatures["size"].tolist())

    def score(self, signatures: Arrays, parameters: CompositionsParameters) -> Scores:
        return self.coupled(self.binder.bind(signatures, parameters), signatures, parameters)

    def coupled(
        self, binding: Binding, signatures: Arrays, parameters: CompositionsParameters
    ) -> Scores:
        """Eq. 8."""
        log_posterior = shape_model.coupled_posterior(binding.log_bag, binding.log_each)
        return parameters.bag.scores(log_posterior, signatures, self.settings)

    def infer(
        self, picture: Picture, signatures: Arrays, parameters: CompositionsParameters
    ) -> Inference:
        binding = self.binder.bind(signatures, parameters)
        return _CompositionsInference(self, picture, signatures, parameters, binding)

    def _group(self, parts: Arrays, rng: np.random.Generator) -> tuple[Ints, Bools]:
        """Each candidate's seed, and its (candidates, parts) members."""
        settings, positions = self.settings, parts["positions"].astype(np.float32)
        full_size = positions[parts["levels"] == 0]
        seeds: Ints
        if settings.published:
            seeds = grouping.stratified_seeds(full_size, settings.candidates, rng)
        else:
            first = int(rng.integers(len(full_size)))
            seeds = farthest_first(full_size.astype(np.float64), settings.candidates, first)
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
        return self.binder.fit(examples, outcomes, rng, threads)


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
        return self.method.coupled(self.binding, self.signatures, self.parameters)

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        falls, found = self._falls(wanted), []
        if self.parameters.word_odds is None:
            found = [(most_relevant_area(self.masks, f), float(expit(f).mean())) for f in falls]
        else:
            odds = self.parameters.word_odds[self._positions(wanted)]
            found += outlining.by_votes(
                self.picture.pixels, self.signatures, odds, self.masks, falls
            )
        return [Outline(c, score, mask) for c, (mask, score) in zip(wanted, found, strict=True)]

    def regions(self, wanted: Sequence[int]) -> Regions:
        appearances = differences(self.signatures)[self.binding.kept]
        return Regions(self.masks, expit(self._falls(wanted)).T, appearances)

    def _positions(self, wanted: Sequence[int]) -> list[int]:
        return list(map(self.parameters.bag.outcomes.position, wanted))

    def _falls(self, wanted: Sequence[int]) -> Floats:
        """(wanted, compositions): how far a class's log-odds fall without each."""
        kept, log_bag, log_each = self.binding
        positions = self._positions(wanted)
        falls = [shape_model.falls_without_each(log_bag, log_each, at) for at in positions]
        return np.reshape(falls, (len(wanted), len(kept)))
