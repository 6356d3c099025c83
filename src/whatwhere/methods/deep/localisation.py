"""Learning where: pseudo-labels, a token classifier, its objects, and a second one from those."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep import examples, selection, specks
from whatwhere.methods.deep.activations import salience
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.colocalisation import REFERENCES, Commonness
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.pseudo_labels import (
    FromLabels,
    PseudoLabels,
    TokenObject,
    from_examples,
    token_probabilities,
)
from whatwhere.methods.deep.reader import Reader
from whatwhere.methods.deep.self_training import Drawn, draw_tokens, fit_token_classifier
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.shape_model import Votes, fit_shape_model, votes_of
from whatwhere.methods.deep.teaching import Teacher, on_workers
from whatwhere.methods.method import Checked

TEMPERING, TEMPERING_ONCE_TAUGHT = 0.5, 0.25
"""The power of a thing's activation map. That of a defect says nothing of its extent."""

TEACHING, TEACHING_A_CLASS = 400, 10
"""The objects of so many pictures teach the second model: in all or, if that is more, a class."""

MOST_NEGATIVES_WITH_EXAMPLES = 40
MOST_CHECKED = 100
"""So many examples are outlined again while they are held out."""


class Localisation:
    """The steps after the picture-level classifiers, on a sample that has all the examples.

    Attributes:
        checked, checked_examples: As in ``Fit``, once ``learn`` has run.
        objects: By picture, those that taught the second model.
    """

    def __init__(
        self,
        reader: Reader,
        sample: Sequence[int],
        parameters: DeepParameters,
        settings: DeepSettings,
        rng: np.random.Generator,
    ) -> None:
        self._reader, self._training, self._sample = reader, reader.training, sample
        self._start, self._settings, self._seed = parameters, settings, rng.integers(2**63)
        self._classes = self._training.targets.classes
        self._everywhere = self._training.targets.everywhere.astype(np.float32)
        self._reliance = np.zeros(self._classes, np.float32)
        self.checked: list[Checked] = []
        self.checked_examples: list[int] = []
        self.objects: dict[int, list[TokenObject]] = {}

    def learn(self) -> DeepParameters:
        """The parameters that it was given, with all that says where."""
        styles = None
        if self._examples:
            self._reliance = self._weigh_examples()
            styles = self._check_examples()
        first = replace(self._first_model(self._examples), box_styles=styles)
        return self._taught(first) if self._settings.teaching else first

    def _rng(self) -> np.random.Generator:
        """The same for every step, so that no step's draws depend on those that came before."""
        return np.random.default_rng(self._seed)

    def _first_model(self, shown: Collection[int]) -> DeepParameters:
        """From the labels, and the examples that are ``shown``. It never sees the others."""
        drawn = [self._example_tokens[index] for index in shown]
        if others := [index for index in self._sample if index not in self._examples]:
            by_examples = self._example_classifier(shown) if self._reliance.any() else None
            drawn += self._draw(others, by_examples).values()
        parameters = self._with_classifier(self._start, drawn, TEMPERING)
        if not (objects := [one for index in shown for one in self._examples[index]]):
            return parameters
        return replace(
            parameters,
            shape_model=fit_shape_model(self._example_votes(shown), self._classes),
            usual_sizes=examples.usual_sizes(objects, self._reliance),
        )

    def _taught(self, first: DeepParameters) -> DeepParameters:
        training, targets = self._training, self._training.targets
        size = max(TEACHING, TEACHING_A_CLASS * self._classes)
        chosen = targets[list(self._sample)].balanced_sample(size, self._rng())
        pool = [self._sample[at] for at in chosen if self._sample[at] not in self._examples]
        given = {index: labels for index in pool if (labels := targets.labels(index))}
        lessons = on_workers(training, Teacher(first, self._settings), given, "Finding objects")
        votes = [one for lesson in lessons.values() for one in lesson.votes]
        if not (votes := votes + self._example_votes(self._examples)):
            return first
        source = replace(self._from_labels, reliance=self._reliance)
        self.objects = {i: lesson.objects for i, lesson in lessons.items()} | self._examples

        def seeds(index: int, description: Description, _: AnomalyMap | None) -> PseudoLabels:
            if index not in lessons:
                return source(description, None, [])
            return source.sparing_parts(lessons[index].pseudo_labels, description, given[index])

        drawn = draw_tokens(self._reader, pool, seeds, self._rng()) | self._example_tokens
        shown = (one for own in self._examples.values() for one in own)
        return replace(
            self._with_classifier(first, list(drawn.values()), TEMPERING_ONCE_TAUGHT),
            shape_model=fit_shape_model(votes, self._classes),
            selectors=np.array([selection.WITH_VOTES, selection.COLOUR_WITH_VOTES]),
            halos=specks.halos([one.specks for one in lessons.values()], shown, self._classes),
        )

    def _with_classifier(
        self, parameters: DeepParameters, drawn: list[Drawn], tempering: float
    ) -> DeepParameters:
        by_labels = (1 - self._everywhere) * (1 - self._reliance)
        return replace(
            parameters,
            token_classifier=self._fit(drawn),
            tempering=tempering * (1 - parameters.treatments.defect) * by_labels,
            by_labels=by_labels,
        )

    def _fit(self, drawn: list[Drawn]) -> Floats:
        defect, threads = self._start.treatments.defect, self._training.workers.jobs
        return fit_token_classifier(drawn, defect, threads)

    def _draw(self, pictures: Sequence[int], by_examples: Floats | None = None) -> dict[int, Drawn]:
        """Tokens of pictures of which only the labels are used."""
        source = replace(self._from_labels, reliance=self._reliance, example_classifier=by_examples)

        def seeds(
            index: int, description: Description, anomalies: AnomalyMap | None
        ) -> PseudoLabels:
            return source(description, anomalies, self._training.targets.labels(index))

        return draw_tokens(self._reader, pictures, seeds, self._rng())

    @cached_property
    def _from_labels(self) -> FromLabels:
        commonness = None
        if self._everywhere.any():
            some = map(self._reader.description, self._rng().permutation(self._sample)[:REFERENCES])
            commonness = Commonness.of([(one, salience(one, self._start)) for one in some])
        return FromLabels(self._start, self._everywhere, self._reliance, commonness)

    @cached_property
    def _examples(self) -> dict[int, list[TokenObject]]:
        step = examples.OnGrid(self._training.classes, self._settings)
        given = dict(self._training.examples)
        return on_workers(self._training, step, given, "Reading examples") if given else {}

    def _example_labels(
        self, index: int, description: Description, _: object = None
    ) -> PseudoLabels:
        return from_examples(self._examples[index], description.grid, self._classes)

    @cached_property
    def _example_tokens(self) -> dict[int, Drawn]:
        return draw_tokens(self._reader, list(self._examples), self._example_labels, self._rng())

    @cached_property
    def _negative_tokens(self) -> list[Drawn]:
        negatives = [index for index in self._sample if self._training.targets.negative[index]]
        return list(self._draw(negatives[:MOST_NEGATIVES_WITH_EXAMPLES]).values())

    def _example_classifier(self, shown: Collection[int]) -> Floats | None:
        if not shown:
            return None
        drawn = [self._example_tokens[index] for index in shown] + self._negative_tokens
        return self._fit(drawn)

    def _example_votes(self, shown: Collection[int]) -> list[Votes]:
        pictures = ((self._reader.description(index), self._examples[index]) for index in shown)
        return [votes_of(description, one) for description, own in pictures for one in own]

    @cached_property
    def _halves(self) -> tuple[list[int], list[int]]:
        """The examples in two, each with about half of every class."""
        ordered = sorted(self._examples, key=self._training.targets.labels)
        return ordered[::2], ordered[1::2]

    def _weigh_examples(self) -> Floats:
        """(classes,) how far each follows its examples, by whether they place it better."""
        targets = self._training.targets
        if not (
            others := [i for i in self._sample if i not in self._examples and targets.labels(i)]
        ):
            return np.ones(self._classes, np.float32)
        drawn = [*self._draw(others).values(), *self._negative_tokens]
        by_labels = self._fit(drawn)
        rows: list[list[Floats]] = [[] for _ in range(self._classes)]
        for held, shown in (self._halves, self._halves[::-1]):
            by_examples = self._example_classifier(shown)
            taught = np.asarray(targets.matrix[shown].any(axis=0))
            for index in held:
                description, labels = self._reader.description(index), targets.labels(index)
                truth = self._example_labels(index, description).labels
                first, second = (
                    token_probabilities(description, by_labels if one is None else one, labels)
                    for one in (by_labels, by_examples)
                )
                second[~taught[labels]] = np.nan
                for row, label in enumerate(labels):
                    rows[label].append(np.stack([truth == label, first[row], second[row]]))
        joined = (np.hstack([np.zeros((3, 0)), *own]) for own in rows)
        better = np.array([examples.reliance(t > 0, a, b) for t, a, b in joined], np.float32)
        return better * np.maximum(self._typicality(others), self._everywhere)

    def _typicality(self, others: Sequence[int]) -> Floats:
        """(classes,) how far each one's examples are like its other pictures.

        A review begins with the worst pictures, which may be like each other and unlike the rest.
        """
        classifier, targets = self._example_classifier(self._examples), self._training.targets
        assert classifier is not None
        peaks: list[list[float]] = [[] for _ in range(self._classes)]
        for index in others:
            labels = targets.labels(index)
            found = token_probabilities(self._reader.description(index), classifier, labels)
            for label, peak in zip(labels, found.max(axis=1).tolist(), strict=True):
                peaks[label].append(peak)
        return np.array([examples.TYPICAL(fmean(own)) if own else 1 for own in peaks], np.float32)

    def _check_examples(self) -> Floats | None:
        """Outline each half by a model of the other, which gives the (classes, 3) box styles."""
        if not all(self._halves):
            return None
        teachers = [
            Teacher(self._first_model(shown), self._settings) for shown in self._halves[::-1]
        ]
        halves = [half[:: len(half) * 2 // MOST_CHECKED + 1] for half in self._halves]
        labels = self._training.targets.labels
        given = {index: (fold, labels(index)) for fold, half in enumerate(halves) for index in half}
        found = on_workers(self._training, examples.Detecting(teachers), given, "Checking examples")
        for held, shown in (halves, halves[::-1]):
            styles = examples.box_styles(
                {i: found[i] for i in shown}, self._examples, self._classes
            )
            for index in held:
                self.checked += examples.check(found[index], self._examples[index], styles)
        self.checked_examples = list(found)
        return np.array(examples.box_styles(found, self._examples, self._classes), np.float32)
