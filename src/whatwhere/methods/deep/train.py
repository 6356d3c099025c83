"""Learning: labels ─ class maps ─ proposals ─ objects ─ a detector ─ names ─ the picture's scores.

Samples bound the memory and the central time. Past them, workers give each picture its held-out
scores.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.background.anomaly import MOST_NEGATIVES, NormalModel, NormalModels
from whatwhere.methods.deep.background.frame_checks import frame_checks, limits_of
from whatwhere.methods.deep.classify.decision import evidence, named
from whatwhere.methods.deep.classify.folds import FoldClassifiers
from whatwhere.methods.deep.classify.naming import Cropping
from whatwhere.methods.deep.classify.pictures import OBJECTS, PRIOR_WEIGHTS, BaseScores
from whatwhere.methods.deep.classify.stacking import fit_weights
from whatwhere.methods.deep.detect import DeepInference
from whatwhere.methods.deep.detector.lesson import Lesson
from whatwhere.methods.deep.detector.rounds import Rounds, Taught
from whatwhere.methods.deep.detector.samples import at_cell_size
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.features.views import Backbone
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.maps.fitting import fit_maps
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.select.crowds import with_crowds
from whatwhere.methods.deep.select.fusion import matches
from whatwhere.methods.deep.select.teacher import Teacher
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Checked, Fit, TrainingSet, WorkingPicture

MOST_BAGS = 1500
"""So many pictures teach the models of segments, patches and tokens, and the stacking."""

FEWEST_STACKED = 30
"""Fewer examples, with no other labelled picture, teach a picture-level classifier nothing."""

SIZED_PICTURES = 24


def learn(
    training: TrainingSet, settings: DeepSettings, backbone: Backbone, rng: np.random.Generator
) -> Fit[DeepParameters]:
    for_start, for_lesson, for_rounds, for_stacking = rng.spawn(4)
    start, taught = Start.learn(training, settings, for_start), None
    normal = _normal_model(start.reader)
    parameters = DeepParameters(start.classifiers.whole, PRIOR_WEIGHTS, normal, start.maps)
    if start.maps and settings.teaching:
        lesson = Lesson.read(start.reader, backbone, settings, for_lesson)
        teacher = Teacher.of(start.maps, settings)
        taught = Rounds(lesson, teacher, Cropping(backbone), settings.steps).run(for_rounds)
        parameters = replace(
            parameters, detector=taught.detector, decision=taught.decision, namer=taught.namer
        )
    held_out = _held_out(start, taught, parameters, settings, backbone)
    labelled = np.count_nonzero(training.targets.matrix.any(axis=1))
    if taught and len(training.examples) == labelled < FEWEST_STACKED:
        weights = np.eye(len(PRIOR_WEIGHTS), dtype=np.float32)[OBJECTS]
        held_out = {}
    else:
        weights = _stacking(training, held_out, for_stacking)
    scores = {index: own.stacked(weights) for index, own in held_out.items()}
    fitted = Fit(replace(parameters, stacking=weights), scores)
    if taught and len(lesson.examples) > 1:
        checked = list(_checked(lesson, taught))
        return replace(fitted, checked=checked, checked_examples=list(lesson.examples))
    return fitted


@dataclass(frozen=True)
class Start:
    """All that labels teach before there are objects. With no classes there are no maps."""

    reader: Reader
    classifiers: FoldClassifiers
    maps: MapModel | None

    @classmethod
    def learn(cls, training: TrainingSet, settings: DeepSettings, rng: np.random.Generator) -> Self:
        """Steps have generators of their own, so that a changed label changes the model little."""
        targets, (for_normal, for_classifiers, for_maps) = training.targets, rng.spawn(3)
        normal_models = NormalModels.learn(training, for_normal) if settings.novelty else None
        reader = Reader(training, normal_models)
        sample = targets.balanced_sample(MOST_BAGS, rng).tolist()
        classifiers = FoldClassifiers.fit(reader, sample, for_classifiers)
        if not targets.classes:
            return cls(reader, classifiers, None)
        maps = fit_maps(reader, classifiers, sample, settings, for_maps)
        return cls(reader, classifiers, with_crowds(reader, maps, settings))


def object_sizes(training: TrainingSet, settings: DeepSettings, rng: np.random.Generator) -> Floats:
    """In tokens, the median box of each label of some pictures. Examples weigh about half."""
    targets, sizes = training.targets, []
    for index, objects in training.examples.items():
        tokens = training.signatures[index]["attention"].size
        for label in {one.label for one in objects}:
            boxes = np.array([one.box for one in objects if one.label == label])
            share = np.median(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
            sizes.append(tokens * share / (objects[0].mask.width * objects[0].mask.height))
    if len(training.examples) == np.count_nonzero(targets.matrix.any(axis=1)):
        return np.array(sizes)
    sizes = np.quantile(sizes, np.linspace(0, 1, SIZED_PICTURES)).tolist() if sizes else []
    start = Start.learn(training, settings, rng)
    assert start.maps
    reader, shown = start.reader, np.flatnonzero(targets.matrix.any(axis=1))
    some = shown[targets[shown].balanced_sample(SIZED_PICTURES, rng)][:SIZED_PICTURES].tolist()
    given = {index: (reader.with_anomalies(index)[1], targets.labels(index)) for index in some}
    for index, own in reader.on_workers(Teacher.of(start.maps, settings), given, "Sizing").items():
        own = named(own, targets.labels(index))
        own, tokens = own[own.cues["found"] > 0], training.signatures[index]["attention"].size
        areas = tokens * np.prod(own.boxes[:, 2:] - own.boxes[:, :2], axis=1)
        sizes += [np.median(areas[own.labels == label]) for label in np.unique(own.labels)]
    return np.array(sizes)


def _normal_model(reader: Reader) -> NormalModel | None:
    if not reader.normal_models:
        return None

    def measure(index: int) -> Floats:
        description, anomalies = reader.with_anomalies(index)
        assert anomalies
        pixels = at_cell_size(reader.training.pictures[index].pixels, description.grid)
        return frame_checks(pixels, anomalies.distances)

    negatives = np.flatnonzero(reader.training.targets.negative).tolist()
    some = negatives[:: len(negatives) // MOST_NEGATIVES + 1]
    limits = limits_of(reader.map(measure, some, "Measuring good frames"))
    return replace(reader.normal_models.whole, limits=limits)


def _held_out(
    start: Start,
    taught: Taught | None,
    whole: DeepParameters,
    settings: DeepSettings,
    backbone: Backbone,
) -> dict[int, BaseScores]:
    """Each known picture's scores, by the parts that never saw it."""
    reader, folds = start.reader, start.reader.training.folds
    models = []
    for fold, classifiers in enumerate(start.classifiers.without):
        normal = reader.normal_models.for_fold(fold) if reader.normal_models else None
        models.append(replace(whole, classifiers=classifiers, normal=normal, maps=None))
        if taught:
            half, namer = taught.halves[1 - fold % 2], taught.namers.get(fold, whole.namer)
            models[-1] = replace(models[-1], detector=half, decision=taught.of_halves, namer=namer)
    seen = taught.held_out if taught else {}

    def score(index: int) -> BaseScores:
        scores = start.classifiers.score(folds[index], *reader.with_anomalies(index), cut=False)
        return scores.with_objects(evidence(seen[index]))

    scores = dict(zip(seen, reader.map(score, list(seen), "Scoring pictures"), strict=True))
    rest = {i: int(folds[i]) for i in np.flatnonzero(folds >= 0).tolist() if i not in seen}
    return scores | reader.on_workers(_Scoring(models, settings, backbone), rest, "Scoring others")


@dataclass(frozen=True)
class _Scoring:
    """The step that answers a picture with its fold's model."""

    models: Sequence[DeepParameters]
    settings: DeepSettings
    backbone: Backbone

    def __call__(self, picture: WorkingPicture, description: Description, fold: int) -> BaseScores:
        model = self.models[fold]
        return DeepInference(
            picture, description, model, self.settings, self.backbone
        ).base_scores()


def _stacking(
    training: TrainingSet, held_out: Mapping[int, BaseScores], rng: np.random.Generator
) -> Floats:
    sample = training.targets.balanced_sample(MOST_BAGS, rng)
    logits = np.stack([held_out[index].logits for index in sample.tolist()])
    present = logits.any(axis=(0, 1))
    if present.sum() > 1 and not training.targets.everywhere.all():
        return fit_weights(logits, training.targets[sample], PRIOR_WEIGHTS * present) * present
    return np.asarray(PRIOR_WEIGHTS * present)


def _checked(lesson: Lesson, taught: Taught) -> Iterator[Checked]:
    """Whether each held-out candidate in an example is one of its objects."""
    for index, true in lesson.examples.items():
        own = named(taught.held_out[index], np.unique(true.labels).tolist())
        right, found = matches(own, true, by_name=True) >= 0, own.cues["found"] > 0
        yield from map(Checked, own.labels.tolist(), own.scores.tolist(), right, found)
