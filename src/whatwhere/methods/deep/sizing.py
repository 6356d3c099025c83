"""How large a job's objects are, in tokens, which settles how closely it looks."""

from collections.abc import Iterator

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.classify.decision import named
from whatwhere.methods.deep.select.teacher import Teacher
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.train import Start
from whatwhere.methods.method import TrainingSet

SIZED_PICTURES = 24


def object_sizes(training: TrainingSet, settings: DeepSettings, rng: np.random.Generator) -> Floats:
    """The median box of each label of some pictures."""
    found = _of_examples(training) if training.examples else _of_labels(training, settings, rng)
    return np.array([share * training.signatures[i]["attention"].size for i, share in found])


def _of_examples(training: TrainingSet) -> Iterator[tuple[int, float]]:
    """Pictures, each with a share of its area."""
    for index, objects in training.examples.items():
        area = objects[0].mask.width * objects[0].mask.height
        for label in sorted({one.label for one in objects}):
            boxes = np.array([one.box for one in objects if one.label == label])
            yield index, np.median(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)) / area


def _of_labels(
    training: TrainingSet, settings: DeepSettings, rng: np.random.Generator
) -> Iterator[tuple[int, float]]:
    start, targets = Start.learn(training, settings, rng), training.targets
    assert start.maps
    reader, shown = start.reader, np.flatnonzero(targets.matrix.any(axis=1))
    some = shown[targets[shown].balanced_sample(SIZED_PICTURES, rng)][:SIZED_PICTURES].tolist()
    given = {index: (reader.to_locate(index)[1], targets.labels(index)) for index in some}
    for index, own in reader.on_workers(Teacher.of(start.maps, settings), given, "Sizing").items():
        own = named(own, targets.labels(index))
        own = own[own.cues["found"] > 0]
        areas = np.prod(own.boxes[:, 2:] - own.boxes[:, :2], axis=1)
        yield from ((index, np.median(areas[own.labels == c])) for c in np.unique(own.labels))
