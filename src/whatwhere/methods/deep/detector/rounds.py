"""Teaching the detector in rounds, in which each half of the pictures corrects the other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.data.targets import Targets
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.classify.decision import FOUND, Decision, named
from whatwhere.methods.deep.classify.naming import Bag, Cropping, Namer, are_confused
from whatwhere.methods.deep.detector import Detector
from whatwhere.methods.deep.detector.lesson import Lesson, Objects, Pair
from whatwhere.methods.deep.detector.level import USUAL_LEVEL, f1, fit_level
from whatwhere.methods.deep.select.fusion import fused, matches
from whatwhere.methods.deep.select.sharpening import Sharpening
from whatwhere.methods.deep.select.teacher import Teacher

FIRST_STEPS, STEPS_A_PICTURE, HALVES = 250, 6, 0.4
"""The last round's steps grow with the pictures. A half takes the third number's share of them."""

TIGHT = 0.75
"""A person's boxes are tight if the segmenter's own have this IoU with them."""

AS_PICTURES, OF_THE_FIRST = 15, (0.3, 0.6)
"""The first objects weigh as much as halves that saw so many pictures, within these bounds."""

TRUSTED = 0.5
"""The least score with which an object that is found teaches."""

MOST_COMPARED = 30
"""So many examples compare two teachers."""

LEAST_REACH = 1 / 3
"""Examples that find their like in fewer of a class's pictures are odd, and teach no other."""

WORTH_ASKING = 0.35
"""The selector is not run on the other pictures if it would weigh less for every class."""


class Taught(NamedTuple):
    """What the rounds leave.

    Attributes:
        namers: By fold, those that never saw it.
        held_out: Each picture's calibrated candidates, by a half and a namer that never saw it.
    """

    detector: Detector
    decision: Decision
    namer: Namer | None
    halves: Pair
    namers: Mapping[int, Namer]
    held_out: Objects


@dataclass(frozen=True)
class Rounds:
    """``steps`` is the most for the last round."""

    lesson: Lesson
    teacher: Teacher
    cropping: Cropping
    steps: int

    def run(self, rng: np.random.Generator) -> Taught:
        lesson, (for_examples, for_halves, for_whole) = self.lesson, rng.spawn(3)
        views = sum(len(lesson.views[index]) for index in lesson.examples)
        steps = steps_for(len(lesson.labelled) + views, self.steps)
        few, halves = max(round(HALVES * steps), 1), None
        if lesson.examples:
            halves = lesson.fit_halves({}, few, for_examples, None)
            objects = self._by_labels_and_examples(halves)
        else:
            objects = self._selected(list(lesson.labelled))
        if lesson.labelled or not halves:
            halves = lesson.fit_halves(self._trusted(objects), few, for_halves, halves)
        held_out = lesson.detect(halves[::-1].__getitem__, lesson.views)
        level = fit_level(held_out, self._trusted(objects), lesson.examples, self._targets)
        decision = self._decision(level)
        namer, namers, held_out = self._renamed(held_out, decision)
        held_out = {index: decision.calibrated(own) for index, own in held_out.items()}
        objects = self._corrected(objects, held_out, decision)
        detector = lesson.fit(self._trusted(objects), steps, for_whole, halves[0])
        return Taught(detector, decision, namer, halves, namers, held_out)

    @property
    def _targets(self) -> Targets:
        return self.lesson.reader.training.targets

    def _corrected(self, objects: Objects, held_out: Objects, decision: Decision) -> Objects:
        """Fused with what the halves find. The more pictures a class has, the more those weigh."""
        pictures = self._targets.matrix[list(self.lesson.views)].sum(axis=0)
        weights = np.clip(AS_PICTURES / (AS_PICTURES + pictures), *OF_THE_FIRST)
        if not self.lesson.examples:
            held_out = self._sharpened({index: held_out[index] for index in objects})
        return {index: fused(own, held_out[index], weights) for index, own in objects.items()}

    def _sharpened(self, objects: Objects) -> Objects:
        """With the segmenter's outlines for those that are found, as an answer would have them."""
        reader, things, given = self.lesson.reader, ~self.teacher.maps.fill_pictures, {}
        for index, own in objects.items():
            numbered = own.with_cues(row=np.arange(len(own), dtype=np.float32))
            ranked = named(numbered, reader.training.targets.labels(index))
            if len(rows := ranked.cues["row"][(ranked.cues["found"] > 0) & things[ranked.labels]]):
                given[index] = own, rows.astype(np.intp)
        step = Sharpening(self.teacher.settings)
        return {**objects, **reader.on_workers(step, given, "Sharpening objects")}

    def _selected(self, pictures: list[int]) -> Objects:
        reader = self.lesson.reader
        labels = reader.training.targets.labels
        given = {index: (reader.with_anomalies(index)[1], labels(index)) for index in pictures}
        return reader.on_workers(self.teacher, given, "Finding objects")

    def _named(self, objects: Objects) -> dict[int, Candidates]:
        return {index: named(own, self._targets.labels(index)) for index, own in objects.items()}

    def _trusted(self, objects: Objects) -> Objects:
        """A label is on some object, so the best one teaches however unsure it is."""
        return {
            index: replace(own, scores=np.maximum(own.scores, TRUSTED * own.cues["found"]))
            for index, own in self._named(objects).items()
        }

    def _by_labels_and_examples(self, halves: Pair) -> Objects:
        """Those that each finds, weighed by how well it finds the examples that it never saw."""
        lesson, examples = self.lesson, self.lesson.examples
        if not (others := list(lesson.labelled)):
            return {}
        some = list(examples)[:: len(examples) // MOST_COMPARED + 1]
        held_out = lesson.detect(halves[::-1].__getitem__, some)
        decision = self._decision(USUAL_LEVEL)
        held_out, found = (
            {index: decision.calibrated(own) for index, own in one.items()}
            for one in (held_out, lesson.detect(halves.__getitem__, others))
        )
        by_examples = f1(held_out, examples, self._targets) * (reach := self._reach(found))
        by_labels = f1(self._selected(some), examples, self._targets)
        weights = by_labels**3 / (by_labels**3 + by_examples**3 + 1e-9)
        weights = np.where(reach < LEAST_REACH, 1, weights)
        if weights.max() >= WORTH_ASKING:
            found = {i: fused(own, found[i], weights) for i, own in self._selected(others).items()}
        return found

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
        """With names from crops, if the detector's own are poor and those are better."""
        reader, examples = self.lesson.reader, self.lesson.examples
        shows, folds = reader.training.targets.matrix, reader.training.folds
        sure = {index: decision.calibrated(own) for index, own in held_out.items()}
        if not are_confused(sure, shows):
            return None, {}, held_out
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
            return None, {}, held_out
        whole, namers = fitted
        renamed = {i: namers.get(folds[i], whole)(own, crops[i]) for i, own in held_out.items()}
        return whole, namers, renamed


def steps_for(pictures: int, most: int) -> int:
    """Those of the last round, for so many views with objects."""
    return min(FIRST_STEPS + STEPS_A_PICTURE * pictures, most)
