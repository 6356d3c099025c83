"""Which question comes next, when enough has been seen, and what the answers measure."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.measurement import Draws, Interval, Measurement
from whatwhere.outputs.audit.object_sample import ObjectSample, draw_right
from whatwhere.outputs.audit.place_sample import PlaceSample
from whatwhere.outputs.audit.questions import AnswerBook, Question

MARGIN = 0.1
"""Enough has been seen when precision, recall and F1 are all known to within so much."""

ROUND = 5
"""The intervals are looked at after so many answers. After each, luck would end more audits."""

FEWEST_OBJECTS, FEWEST_PLACES = 30, 20
"""Fewer answers measure nothing, unless they are all that there are."""

SPARE = 10
"""So many more are asked for, so that the figures outlast the review of a few of their pictures."""

MOST_OBJECTS, MOST_PLACES = 200, 100
"""For ``MARGIN``. An audit ends there, however wide its intervals still are."""


class Sampler:
    """The two samples of an inventory. Making them is the slow part of an audit."""

    def __init__(self, inventory: Inventory, seed: int = 0) -> None:
        self.inventory, self.seed = inventory, seed
        self.objects = ObjectSample(inventory, np.flatnonzero(inventory.objects["found"]), seed)
        self.places = PlaceSample(inventory, seed)

    @cached_property
    def doubtful(self) -> ObjectSample:
        """The candidates that a lower threshold would find."""
        rows = np.flatnonzero(~self.inventory.objects["found"])
        return ObjectSample(self.inventory, rows, self.seed, by_score=True)


class Audit:
    """An audit as it stands after the answers in ``book``."""

    def __init__(self, sampler: Sampler, book: AnswerBook) -> None:
        self.sampler, self.book = sampler, book
        self.tallied, self.searched = sampler.objects.tally(book), sampler.places.tally(book)

    @cached_property
    def right_by_band(self) -> Ints:
        """(draws, classes, bands) the objects found that are right."""
        return draw_right(self.sampler.objects.counts, self.tallied, np.random.default_rng(0))

    @cached_property
    def draws(self) -> Draws:
        missed = self.sampler.places.draw_missed(self.searched, np.random.default_rng(1))
        found = self.sampler.objects.counts.sum(axis=1)
        return Draws(found, self.right_by_band.sum(axis=2), missed)

    @cached_property
    def measurement(self) -> Measurement | None:
        """None until it has the fewest answers that say anything."""
        objects, places, sampler = self.tallied, self.searched, self.sampler
        if (
            objects.answered < min(FEWEST_OBJECTS, (len(sampler.objects) + 1) // 2)
            or places.answered < min(FEWEST_PLACES, (len(sampler.places) + 1) // 2)
            or objects.asked < min(FEWEST_OBJECTS, len(sampler.objects))
            or places.asked < min(FEWEST_PLACES, len(sampler.places))
            or not objects.answered + places.answered
        ):
            return None
        seen = objects.right.sum(axis=1), objects.wrong.sum(axis=1), places.missed.sum(axis=0)
        return Measurement.of(
            sampler.inventory.classes,
            self.draws,
            np.column_stack(seen),
            objects=objects.answered,
            places=places.answered,
            unsure=objects.asked + places.asked - objects.answered - places.answered,
        )

    def next_round(self, margin: float = MARGIN) -> list[Question]:
        """The next few questions, all of one kind, or none if enough has been seen."""
        most = (MARGIN / margin) ** 2
        objects = self._round(self.sampler.objects, self.tallied.asked, MOST_OBJECTS * most)
        places = self._round(self.sampler.places, self.searched.asked, MOST_PLACES * most)
        if objects and (
            self.tallied.answered < FEWEST_OBJECTS + SPARE or self._is_wide(Draws.precision, margin)
        ):
            return objects
        if places and self.searched.answered < FEWEST_PLACES + SPARE:
            return places
        for figure in (Draws.recall, Draws.f1):
            if self._is_wide(figure, margin):
                by_objects, by_places = self._doubts(figure)
                # The lesser doubt is worth asking about only while it is a fair part of the whole.
                if objects and by_objects > (by_places if places else by_places / 2):
                    return objects
                if places and by_places > by_objects / 2:
                    return places
        return []

    def _round(self, sample: ObjectSample | PlaceSample, asked: int, most: float) -> list[Question]:
        return sample.open_questions(self.book, min((asked // ROUND + 1) * ROUND, round(most)))

    def _is_wide(self, figure: Callable[[Draws], Floats], margin: float) -> bool:
        return Interval.of(figure(self.draws)).margin > margin

    def _doubts(self, figure: Callable[[Draws], Floats]) -> tuple[float, float]:
        """The margin that is due to the objects, and that due to the places."""
        draws = self.draws
        right, missed = (np.broadcast_to(np.median(d, axis=0), d.shape) for d in draws[1:])
        by_objects, by_places = draws._replace(missed=missed), draws._replace(right=right)
        return Interval.of(figure(by_objects)).margin, Interval.of(figure(by_places)).margin
