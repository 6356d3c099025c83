"""Learning: labels ─ class maps ─ proposals ─ objects ─ a detector ─ names ─ the picture's scores.

Samples bound the memory and the central time.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.background.anomaly import NormalModel
from whatwhere.methods.deep.background.fitting import MOST_NEGATIVES, NormalModels
from whatwhere.methods.deep.background.frame_checks import frame_checks, limits_of
from whatwhere.methods.deep.background.glance import Glance, Glancing
from whatwhere.methods.deep.classify.decision import named
from whatwhere.methods.deep.classify.folds import FoldClassifiers
from whatwhere.methods.deep.classify.naming import Cropping
from whatwhere.methods.deep.classify.pictures import OBJECTS, PRIOR_WEIGHTS, BaseScores
from whatwhere.methods.deep.classify.stacking import fit_weights
from whatwhere.methods.deep.detector.lesson import Lesson
from whatwhere.methods.deep.detector.rounds import Rounds, Taught
from whatwhere.methods.deep.detector.samples import at_cell_size
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.features.views import Backbone
from whatwhere.methods.deep.held_out import held_out_scores
from whatwhere.methods.deep.maps.class_maps import MapModel
from whatwhere.methods.deep.maps.fitting import fit_maps
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.select.crowds import with_crowds
from whatwhere.methods.deep.select.fusion import matches
from whatwhere.methods.deep.select.teacher import Teacher
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Checked, Fit, TrainingSet
from whatwhere.runtime.tensors import nest, under

MOST_BAGS = 1500
"""So many pictures teach the models of segments, patches and tokens, and the stacking."""

FEWEST_STACKED = 30
"""Fewer examples, with no other labelled picture, teach a picture-level classifier nothing."""


def learn(
    training: TrainingSet, settings: DeepSettings, backbone: Backbone, rng: np.random.Generator
) -> Fit[DeepParameters]:
    for_start, for_lesson, for_rounds, for_stacking, for_glance = rng.spawn(5)
    start, taught = Start.learn(training, settings, for_start), None
    reader, normal = start.reader, _normal_model(start.reader)
    model = DeepParameters(start.classifiers.whole, PRIOR_WEIGHTS, normal, start.maps)
    if start.maps and settings.teaching:
        lesson = Lesson.read(reader, backbone, settings, for_lesson)
        teacher = Teacher.of(start.maps, settings)
        taught = Rounds(lesson, teacher, Cropping(backbone), settings.steps).run(for_rounds)
        last = taught.detectors
        model = replace(model, detector=last.whole, decision=last.decision, namer=taught.namer)
    labelled = np.count_nonzero(training.targets.matrix.any(axis=1))
    if taught and len(training.examples) == labelled < FEWEST_STACKED:
        weights, held_out = np.eye(len(PRIOR_WEIGHTS), dtype=np.float32)[OBJECTS], {}
    else:
        held_out = held_out_scores(reader, start.classifiers, taught, settings, backbone)
        weights = _stacking(training, held_out, for_stacking)
    scores = {index: own.stacked(weights) for index, own in held_out.items()}
    step = Glancing(backbone, settings)
    glance = Glance.fit(reader, scores, normal.limits, step, for_glance) if normal else None
    fitted = Fit(replace(model, stacking=weights, glance=glance), scores)
    if start.maps and taught and settings.warm_start:
        kept = replace(last, sides=last.sides[training.targets.known])
        maps = {name: array for name, array in asdict(start.maps).items() if array is not None}
        fitted = replace(fitted, checkpoint=kept.to_arrays() | nest("maps/", maps))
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
        if warm := training.warm_start:
            return cls(reader, classifiers, MapModel(**under("maps/", warm.checkpoint)))
        maps = fit_maps(reader, classifiers, sample, settings, for_maps)
        return cls(reader, classifiers, with_crowds(reader, maps, settings))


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
