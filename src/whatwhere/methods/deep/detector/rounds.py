"""Teaching the detector in rounds, in which each half of the pictures corrects the other."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Bools, Floats
from whatwhere.data.targets import Targets
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.classify.decision import FOUND, Decision, calibrated, named
from whatwhere.methods.deep.classify.naming import Bag, Cropping, Namer, are_confused
from whatwhere.methods.deep.detector.checkpoint import Detectors, Pair
from whatwhere.methods.deep.detector.lesson import Lesson, Objects
from whatwhere.methods.deep.detector.level import USUAL_LEVEL, f1, fit_level
from whatwhere.methods.deep.select.fusion import fused, matches
from whatwhere.methods.deep.select.teacher import Teacher

FIRST_STEPS, STEPS_A_PICTURE, HALVES = 300, 8, 0.3
"""The last round's steps grow with the pictures. A half takes the third number's share of them."""

TIGHT = 0.75
"""A person's boxes are tight if the segmenter's own have this IoU with them."""

OF_LABELS, OF_EXAMPLES = 0.5, 0.3
"""The weight of the first objects against the halves' detections, by what those came from."""

TRUSTED = 0.5
"""The least score with which an object that is found teaches."""

MOST_COMPARED = 30
"""So many examples compare two teachers."""

LEAST_REACH = 1 / 3
"""Examples that find their like in fewer of a class's pictures are odd, and teach no other."""

WORTH_ASKING = 0.35
"""The selector is not run on the other pictures if it would weigh less for every class."""

WARM_STEPS = 0.25
"""The share of the steps in which earlier detectors take in new examples."""


class Taught(NamedTuple):
    """What the rounds leave.

    Attributes:
        namers: By fold, those that never saw it.
        held_out: Each picture's calibrated candidates, by a half and a namer that never saw it.
    """

    detectors: Detectors
    namer: Namer | None
    namers: Mapping[int, Namer]
    held_out: Objects


@dataclass(frozen=True)
class Rounds:
    """``steps`` is the most for the last round. After a warm start, its detector is the teacher."""

    lesson: Lesson
    teacher: Teacher
    cropping: Cropping
    steps: int

    def run(self, rng: np.random.Generator) -> Taught:
        lesson, earlier, warm = self.lesson, self._earlier, self.lesson.reader.training.warm_start
        if earlier and warm and not warm.new_examples:
            held_out = lesson.detect(earlier.halves[::-1].__getitem__, lesson.views)
            kept = replace(earlier, sides=lesson.sides)
            return Taught(kept, *self._renamed(held_out, earlier.of_halves))
        for_examples, for_halves, for_whole = rng.spawn(3)
        views = sum(len(lesson.views[index]) for index in lesson.examples)
        steps = steps_for(len(lesson.labelled) + views, self.steps)
        steps = math.ceil(WARM_STEPS * steps) if earlier else steps
        few, halves = max(round(HALVES * steps), 1), earlier.halves if earlier else None
        if lesson.examples:
            halves = lesson.fit_halves({}, few, for_examples, halves)
            objects, by_examples = self._by_labels_and_examples(halves)
        else:
            objects = self._selected(list(lesson.labelled))
            by_examples = np.zeros(self._targets.classes, bool)
        trusted = self._trusted(objects)
        if lesson.labelled or not halves:
            halves = lesson.fit_halves(trusted, few, for_halves, halves)
        held_out = lesson.detect(halves[::-1].__getitem__, lesson.views)
        of_halves = self._decision(fit_level(held_out, trusted, lesson.examples, self._targets))
        namer, namers, held_out = self._renamed(held_out, of_halves)
        weights = np.where(by_examples, OF_EXAMPLES, OF_LABELS)
        trusted = self._trusted({i: fused(own, held_out[i], weights) for i, own in objects.items()})
        whole = lesson.fit(trusted, steps, for_whole, earlier.whole if earlier else halves[0])
        seen = lesson.detect(lambda _: whole, lesson.views)
        level = fit_level(seen, trusted, lesson.examples, self._targets)
        # It is surer of the pictures that it learned from than it will be of new ones.
        decision = self._decision(np.sqrt(level * of_halves.levels[0]))
        detectors = Detectors(whole, decision, halves, of_halves, lesson.sides)
        return Taught(detectors, namer, namers, held_out)

    @cached_property
    def _earlier(self) -> Detectors | None:
        warm = self.lesson.reader.training.warm_start
        return Detectors.from_arrays(warm.checkpoint) if warm else None

    @property
    def _targets(self) -> Targets:
        return self.lesson.reader.training.targets

    def _selected(self, pictures: list[int]) -> Objects:
        if earlier := self._earlier:
            found = self.lesson.detect(lambda _: earlier.whole, pictures)
            return {index: earlier.decision.calibrated(own) for index, own in found.items()}
        reader = self.lesson.reader
        labels = reader.training.targets.labels
        given = {index: (reader.to_locate(index)[1], labels(index)) for index in pictures}
        return reader.on_workers(self.teacher, given, "Finding objects")

    def _named(self, objects: Objects) -> dict[int, Candidates]:
        return {index: named(own, self._targets.labels(index)) for index, own in objects.items()}

    def _trusted(self, objects: Objects) -> Objects:
        """A label is on some object, so the best one teaches however unsure it is."""
        return {
            index: replace(own, scores=np.maximum(own.scores, TRUSTED * own.cues["found"]))
            for index, own in self._named(objects).items()
        }

    def _by_labels_and_examples(self, halves: Pair) -> tuple[Objects, Bools]:
        """The objects, and the (classes,) that examples teach better than labels, when held out."""
        lesson, examples = self.lesson, self.lesson.examples
        if not (others := list(lesson.labelled)):
            return {}, np.ones(self._targets.classes, bool)
        some = list(examples)[:: len(examples) // MOST_COMPARED + 1]
        held_out = lesson.detect(halves[::-1].__getitem__, some)
        held_out, found = (
            {index: calibrated(own, USUAL_LEVEL) for index, own in one.items()}
            for one in (held_out, lesson.detect(halves.__getitem__, others))
        )
        by_examples = f1(held_out, examples, self._targets) * (reach := self._reach(found))
        by_labels = f1(self._selected(some), examples, self._targets)
        weights = by_labels**3 / (by_labels**3 + by_examples**3 + 1e-9)
        weights = np.where(reach < LEAST_REACH, 1, weights)
        if weights.max() >= WORTH_ASKING:
            found = {i: fused(own, found[i], weights) for i, own in self._selected(others).items()}
        return found, weights < 0.5

    def _reach(self, found: Objects) -> Floats:
        """(classes,) the share of its other pictures in which a class's examples find their like.

        A review begins with the worst pictures, which may be like each other and unlike the rest.
        """
        targets = self._targets
        reached = np.zeros(targets.classes)
        for own in self._named(found).values():
            reached[np.unique(own.labels[own.scores >= FOUND])] += 1
        return np.asarray((reached + 1) / (targets.matrix[list(found)].sum(axis=0) + 1))

    def _decision(self, level: float) -> Decision:
        classes, examples = self._targets.classes, self.lesson.examples
        shown, loose = Candidates.joined(list(examples.values())), np.zeros(classes, bool)
        for label in np.unique(shown.labels):
            loose[label] = np.median(shown.cues["fit"][shown.labels == label]) < TIGHT
        return Decision(np.full(classes, level, np.float32), loose)

    def _renamed(
        self, held_out: Objects, decision: Decision
    ) -> tuple[Namer | None, Mapping[int, Namer], Objects]:
        """Calibrated, with names from crops if the detector's own are poor and those are better."""
        reader, examples = self.lesson.reader, self.lesson.examples
        shows, folds = reader.training.targets.matrix, reader.training.folds
        sure = {index: decision.calibrated(own) for index, own in held_out.items()}
        if not are_confused(sure, shows):
            return None, {}, sure
        crops, bags = reader.on_workers(self.cropping, held_out, "Naming objects"), []
        for index, features in crops.items():
            objects, fold = sure[index][: len(features)], int(folds[index])
            if index in examples:
                for row, true in enumerate(matches(objects, examples[index]).tolist()):
                    if true >= 0:
                        own = np.arange(shows.shape[1]) == examples[index].labels[true]
                        bags.append(Bag(objects[[row]], features[[row]], own, fold))
            elif shows[index].any():
                bags.append(Bag(objects, features, shows[index], fold))
        if not (fitted := Namer.fit(bags)):
            return None, {}, sure
        whole, namers = fitted
        renamed = {i: namers.get(folds[i], whole)(own, crops[i]) for i, own in held_out.items()}
        return whole, namers, {index: decision.calibrated(own) for index, own in renamed.items()}


def steps_for(pictures: int, most: int) -> int:
    """Those of the last round, for so many views with objects."""
    return min(FIRST_STEPS + STEPS_A_PICTURE * pictures, most)
