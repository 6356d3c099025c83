"""Models tried on labelled pictures that are new to them, for ``tune`` and ``compare``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import nan
from pathlib import Path
from typing import Self

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.data import DataOptions, Entry, read_dataset
from whatwhere.data.annotated import ONLY_LABELS
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.new_pictures import new_entries
from whatwhere.jobs.prediction import Prediction, Task, predict_all
from whatwhere.jobs.run import Run
from whatwhere.model.answers import bags_of
from whatwhere.model.decision import share_below
from whatwhere.model.predictor import Predictor, Request
from whatwhere.outputs.outcomes import DISPOSITIONS, Outcomes
from whatwhere.results import Result
from whatwhere.runtime.wording import counted, listed


@dataclass(frozen=True)
class Scored:
    """A model's scores for labelled pictures, from which any limits can be tried.

    Attributes:
        given, probabilities: (pictures, classes).
        bad: (pictures,) it has a label, if only one that is none of the classes.
        unusual: (pictures,) NaN for none.
        bags: (pictures,) numbers, equal within a burst.
    """

    given: Bools
    bad: Bools
    probabilities: Floats
    unusual: Floats
    bags: Ints

    @classmethod
    def held_out(cls, predictor: Predictor) -> Self:
        """From the model's own record."""
        record, scale = predictor.record, predictor.negative_anomaly_scores
        unusual = [
            share_below(score, scale) if len(scale) and np.isfinite(score) else nan
            for score in record.anomaly_scores.tolist()
        ]
        bad, probabilities = (
            np.asarray(record.labels.any(axis=1)),
            record.probabilities.astype(float),
        )
        return cls(record.labels, bad, probabilities, np.array(unusual), record.bags.astype(int))

    @classmethod
    def of(cls, classes: Sequence[str], answers: Sequence[tuple[Entry, Result]]) -> Self:
        return cls(
            _matrix((entry.given or () for entry, _ in answers), classes),
            np.array([bool(entry.given) for entry, _ in answers]),
            np.array([[result.scores[label] for label in classes] for _, result in answers]),
            np.array([result.unusual.score if result.unusual else nan for _, result in answers]),
            bags_of([entry.burst for entry, _ in answers]),
        )

    def under(self, predictor: Predictor) -> Outcomes:
        """By the model's thresholds and its limit on ``unusual``."""
        answered = predictor.rule.decide(self.probabilities, -np.inf)
        rows = zip(map(any, answered), self.probabilities, self.unusual, strict=True)
        decisions = np.array([DISPOSITIONS.index(predictor.disposition(*row)) for row in rows])
        outcomes = Outcomes(predictor.classes, self.given, answered, self.bad, decisions)
        return outcomes.by_burst(self.bags)


def outcomes_of(classes: Sequence[str], answers: Sequence[tuple[Entry, Result]]) -> Outcomes:
    """As the model answered. One that gives no decisions passes what it does not label."""
    decisions = (r.decision or ("fail" if r.labels else "pass") for _, r in answers)
    return Outcomes(
        classes,
        _matrix((entry.given or () for entry, _ in answers), classes),
        _matrix((result.labels for _, result in answers), classes),
        np.array([bool(entry.given) for entry, _ in answers]),
        np.array(list(map(DISPOSITIONS.index, decisions))),
    )


def fair_entries(
    predictors: Sequence[Predictor], data: Path, reading: DataOptions, run: Run
) -> tuple[Entry, ...]:
    """The labelled pictures that no model learned from. What is left out is noted."""
    dataset = gather(read_dataset(data, reading), reading, run)
    run.notes += [note for note in dataset.notes if note != ONLY_LABELS]
    if not dataset.entries:
        raise run.nothing_read()
    if not (labelled := tuple(entry for entry in dataset.entries if entry.given is not None)):
        raise WhatwhereError(f"{data}: every picture is unlabelled. Give their labels.")
    if unlabelled := len(dataset.entries) - len(labelled):
        run.notes.append(f"Unlabelled, so left out: {counted(unlabelled, 'picture')}.")
    if unknown := sorted(set(dataset.classes).difference(*(each.classes for each in predictors))):
        if any(each.has_negatives for each in predictors) and all(e.given for e in labelled):
            raise WhatwhereError(
                f"{data} has no negative picture, and has labels that are no class of the model: "
                f"{listed(unknown)}. Name the good pictures' label with --background, or add some."
            )
        run.notes.append(f"No class of the model, but counted as bad: {listed(unknown)}.")
    entries = labelled
    for predictor in predictors:
        entries = new_entries(predictor, entries, run)
    if learned := len(labelled) - len(entries):
        run.notes.append(f"Learned from, so left out: {counted(learned, 'picture')}.")
    if not all(len(each.record.digests) for each in predictors):
        run.notes.append(
            "A model of an earlier release keeps no record of its training pictures. If any are "
            "among these, its figures are too good."
        )
    return entries


def answers_for(
    predictor: Predictor, entries: Sequence[Entry], run: Run
) -> list[tuple[Entry, Result]]:
    """For those that can be read, without objects. They are outlined only if their sizes count."""
    outlined = None if predictor.sizes.limits else frozenset[str]()
    tasks = [Task(entry.path, Request(entry.name, outlined), entry.burst) for entry in entries]
    return [
        (entries[place], replace(answer.result, objects=(), doubtful=()))
        for place, answer in predict_all(predictor, tasks, run, "Predicting", notes=False)
        if isinstance(answer, Prediction)
    ]


def notes_of(run: Run) -> list[str]:
    """All that the figures leave out."""
    unread = f"Could not be read, so left out: {counted(len(run.skipped), 'picture')}."
    return run.notes + [unread] * bool(run.skipped)


def _matrix(labels: Iterable[Iterable[str]], classes: Sequence[str]) -> Bools:
    return np.array([[label in own for label in classes] for own in map(set, labels)], bool)
