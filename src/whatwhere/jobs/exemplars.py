"""Cuts exemplars from training pictures: for a model that keeps them, or for one explanation."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.data import Entry
from whatwhere.data.targets import Targets
from whatwhere.jobs.extraction import CachedExtractor, try_to_read
from whatwhere.jobs.run import Run
from whatwhere.model.exemplars import Exemplar, choose_pictures, cut_exemplars
from whatwhere.model.predictor import Predictor
from whatwhere.outputs.store import FILE_NAME, Store


def exemplars_of(
    predictor: Predictor, entries: Sequence[Entry], probabilities: Floats, run: Run
) -> tuple[Exemplar, ...]:
    """From each class's clearest pictures, by their (pictures, classes) held-out probabilities."""
    targets = Targets.of([entry.labels for entry in entries], predictor.classes)
    clearest = sorted(choose_pictures(probabilities, targets.matrix).items())
    tasks = [(number, entries[index], labels) for number, (index, labels) in enumerate(clearest)]
    step = partial(_cut, predictor, CachedExtractor.of(predictor.extractor, run.cache))
    cuts = run.map(step, tasks, "Cutting exemplars", light=True)
    return tuple(exemplar for own in cuts for exemplar in own)


def exemplars_beside(model: Path, predictor: Predictor, run: Run) -> tuple[Exemplar, ...]:
    """From the pictures of the results folder that a model lies in, if it learned from them."""
    if not model.with_name(FILE_NAME).is_file():
        return ()
    entries, rows = [], []
    with Store(model.parent) as store:
        if store.job.classes != predictor.classes:
            return ()
        for record in store.records():
            if record.entry.labels and predictor.record.has(record.digest):
                entries.append(record.entry)
                rows.append(list((record.held_out or record.result.scores).values()))
    return exemplars_of(predictor, entries, np.array(rows), run) if entries else ()


def _cut(
    predictor: Predictor, cached: CachedExtractor, tasks: Sequence[tuple[int, Entry, list[int]]]
) -> list[list[Exemplar]]:
    """Of each picture that is still there, the regions that speak most for some of its classes."""
    classes, found = predictor.classes, list[list[Exemplar]]()
    for number, entry, labels in tasks:
        picture, shown = try_to_read(predictor.extractor, entry.path), sorted(entry.labels or ())
        if isinstance(picture, str):
            found.append([])
            continue
        inference = predictor.infer(picture, *cached.signatures([picture]))
        regions = inference.regions([classes.index(label) for label in shown])
        cut = partial(cut_exemplars, number, picture.pixels, regions, shown)
        found.append([exemplar for label in labels for exemplar in cut(classes[label])])
    return found
