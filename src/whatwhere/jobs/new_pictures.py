"""Keeps a model's training pictures out of its score, and gives its held-out record instead."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from whatwhere.data import Entry
from whatwhere.data.dataset import Location
from whatwhere.data.pictures import content_digest
from whatwhere.errors import PictureError
from whatwhere.evaluation.metrics import Metrics
from whatwhere.evaluation.scorer import Scorer
from whatwhere.jobs.run import Run
from whatwhere.methods.extractor import identify
from whatwhere.model.predictor import Predictor
from whatwhere.results import Result


def new_entries(predictor: Predictor, entries: Sequence[Entry], run: Run) -> tuple[Entry, ...]:
    """Those that the model did not learn from, under any name. A burst goes as a whole."""
    paths = [entry.path for entry in entries]
    learned = list(run.map(partial(_learned, predictor), paths, "Finding new pictures", light=True))
    pairs = list(zip(entries, learned, strict=True))
    bursts = {entry.burst for entry, is_learned in pairs if is_learned and entry.burst}
    return tuple(entry for entry, is_learned in pairs if not (is_learned or entry.burst in bursts))


def held_out_metrics(predictor: Predictor) -> Metrics:
    """The figures for labels, from the training pictures while they were held out."""
    record, classes, scorer = predictor.record, predictor.classes, Scorer(predictor.classes)
    answered = predictor.rule.decide(record.probabilities, -np.inf)
    sizes, names = np.bincount(record.bags), np.array(classes, object)
    for row, bag in enumerate(record.bags.tolist()):
        scores = dict(zip(classes, record.probabilities[row].tolist(), strict=True))
        result = Result("", 0, 0, tuple(names[answered[row]]), scores)
        in_burst = replace(result, burst=str(bag)) if sizes[bag] > 1 else result
        scorer.add(in_burst, names[record.labels[row]])
    return replace(scorer.metrics(), held_out=True)


def _learned(predictor: Predictor, paths: Sequence[Location]) -> list[bool]:
    def is_learned(path: Location) -> bool:
        has = predictor.record.has
        try:
            return has(content_digest(path)) or has(identify(predictor.extractor.read(path)))
        except PictureError:
            return False  # It is skipped, and listed, when it is predicted.

    return list(map(is_learned, paths))
