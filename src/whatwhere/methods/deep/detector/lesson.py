"""The pictures that a detector learns from, in two halves that check each other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whatwhere.arrays import Floats, Ints
from whatwhere.data.targets import Targets
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.detector import Detector
from whatwhere.methods.deep.detector.checkpoint import Detectors, Pair
from whatwhere.methods.deep.detector.samples import Sample, inputs
from whatwhere.methods.deep.detector.training import train
from whatwhere.methods.deep.detector.viewing import VIEWS, Given, Viewing
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.features.views import Backbone, turned_objects
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import TrainingSet
from whatwhere.runtime.parallel import Workers

PICTURES, PICTURES_A_CLASS, MOST_TOKENS = 400, 10, 600_000
"""The pictures in all or, if that is more, a class. Their tokens bound the memory, at 0.5 GB."""

EXAMPLE_TOKENS, LABELLED_TOKENS = 160_000, 360_000
"""Those of all the examples' further views, and of the other labelled pictures with theirs."""

LABELLED_VIEWS, NEGATIVES_A_TURN = 4, 3
"""The most views of such a picture. One negative in so many then has a second view."""

PLAIN_STEPS = 300
"""So few cannot fit more than the pictures themselves. Each further step allows one view."""

NEGATIVES, EXAMPLES = 0.25, 0.35
"""The most that negatives take of the crops, and the least that examples do."""

Objects = Mapping[int, Candidates]
"""By picture."""


@dataclass(frozen=True)
class Lesson:
    """By picture index.

    Attributes:
        views: The first is the picture itself. Only those of an example have objects.
        sides: The half, 0 or 1, of every picture of the job.
    """

    reader: Reader
    views: Mapping[int, Sequence[Sample]]
    sides: Ints

    @classmethod
    def read(
        cls, reader: Reader, backbone: Backbone, settings: DeepSettings, rng: np.random.Generator
    ) -> Self:
        training, targets = reader.training, reader.training.targets
        tokens = reader.description(int(targets.known.argmax())).quantised[..., 0].size
        size, examples = size_of(targets, tokens), sorted(training.examples, key=targets.labels)
        examples = examples[:: len(examples) // size + 1]
        others = set(targets.balanced_sample(size, rng).tolist()) - training.examples.keys()
        labelled = [index for index in others if not targets.negative[index]]
        each = views_of_labelled(len(labelled), tokens, settings.steps)
        # Some negatives are turned too, or a turn would tell that there is an object.
        wanted = {i: min(each, 2) if i % NEGATIVES_A_TURN == 0 else 1 for i in others}
        wanted |= dict.fromkeys(labelled, each)
        wanted |= dict.fromkeys(examples, views_of_examples(len(examples), tokens))
        if training.warm_start and not training.warm_start.new_examples:
            wanted = dict.fromkeys(wanted, 1)
        folds, objects = training.folds.tolist(), training.examples
        given = {
            i: Given(folds[i], reader.with_anomalies(i)[1], objects.get(i, ()), wanted[i])
            for i in sorted(wanted)
        }
        step = Viewing(backbone, settings, training.classes, reader.normal_models)
        views = reader.on_workers(step, given, "Reading pictures")
        return cls(reader, views, _sides(training, examples))

    @property
    def examples(self) -> dict[int, Candidates]:
        return {index: own[0].objects for index, own in self.views.items() if own[0].objects}

    @property
    def labelled(self) -> dict[int, list[int]]:
        """The labels of the pictures that have no more than those."""
        labels = self.reader.training.targets.labels
        return {i: labels(i) for i, own in self.views.items() if labels(i) and not own[0].objects}

    def fit(
        self,
        objects: Objects,
        steps: int,
        rng: np.random.Generator,
        start: Detector | None,
        half: int | None = None,
    ) -> Detector:
        """From the examples, the negatives and some other pictures' objects: all, or one half."""
        training = self.reader.training
        shown = sorted({*objects, *self.examples})
        shown = [index for index in shown if self.sides[index] == half] or shown
        negatives = [i for i in self.views if training.targets.negative[i]]
        pictures = shown + [i for i in negatives if half in (None, self.sides[i])]
        samples, odds = list[Sample](), list[float]()
        for index, share in zip(pictures, self._odds(pictures), strict=True):
            own = self.views[index]
            if index in objects:
                own = [
                    replace(one, objects=turned_objects(objects[index], one.view)) for one in own
                ]
            samples += own
            odds += [share / len(own)] * len(own)
        doing = "Teaching the detector" if half is None else "Teaching two halves"
        counted = range(steps) if half else training.progress.track(range(steps), doing, steps)
        threads = training.workers.jobs if half is None else 1
        classes, weights = training.targets.classes, start.weights if start else None
        return Detector(
            train(samples, np.array(odds), classes, counted, steps, rng, threads, weights)
        )

    def fit_halves(
        self, objects: Objects, steps: int, rng: np.random.Generator, starts: Pair | None
    ) -> Pair:
        generators = rng.spawn(2)

        def fit(half: int) -> Detector:
            return self.fit(objects, steps, generators[half], starts and starts[half], half)

        first, second = Workers(self.reader.training.workers.jobs).map(fit, (0, 1), light=True)
        return first, second

    def detect(self, detector: Callable[[int], Detector], pictures: Iterable[int]) -> Objects:
        """Each picture by the detector for its half."""

        def step(index: int) -> Candidates:
            sample = self.views[index][0]
            return detector(self.sides[index])(inputs(sample.tokens, sample.relief), sample.pixels)

        indices = list(pictures)
        return dict(zip(indices, self.reader.map(step, indices, "Detecting"), strict=True))

    def _odds(self, pictures: list[int]) -> Floats:
        """The pictures of a rare class are drawn more often."""
        targets = self.reader.training.targets[pictures]
        odds = (targets.matrix / np.sqrt(targets.matrix.sum(axis=0) + 1)).max(axis=1)
        odds /= odds.sum()
        if (examples := np.isin(pictures, list(self.examples))).any():
            share = odds[examples].sum()
            odds[examples] *= max(EXAMPLES / (1 - EXAMPLES) * (1 - share) / share, 1)
        share = min(NEGATIVES, targets.negative.mean())
        odds[targets.negative] = odds.sum() * share / (1 - share) / max(targets.negative.sum(), 1)
        return np.asarray(odds / odds.sum())


def _sides(training: TrainingSet, examples: list[int]) -> Ints:
    """Examples alternate, and the others follow the folds, unless a warm start has placed them."""
    sides = training.folds % 2
    if warm := training.warm_start:
        earlier = Detectors.from_arrays(warm.checkpoint).sides
        sides = np.where(warm.indices < 0, sides, earlier[warm.indices])
        examples = [index for index in examples if index in warm.new_examples]
    sides[examples] = np.arange(len(examples)) % 2
    return sides


def size_of(targets: Targets, tokens: int) -> int:
    """The most pictures of so many tokens in a lesson."""
    return min(max(PICTURES, PICTURES_A_CLASS * targets.classes), MOST_TOKENS // tokens + 1)


def views_of_examples(examples: int, tokens: int) -> int:
    """Those of each of so many."""
    return min(1 + EXAMPLE_TOKENS // (tokens * examples + 1), VIEWS)


def views_of_labelled(pictures: int, tokens: int, steps: int) -> int:
    """Those of each of so many."""
    in_all = min(LABELLED_TOKENS // tokens, steps - PLAIN_STEPS)
    return max(min(in_all // max(pictures, 1), LABELLED_VIEWS), 1)
