"""A model's answers for pictures: labels from its calibrated scores, and objects for labels."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Bools
from whatwhere.datasets import Entry
from whatwhere.jobs.forecast import Forecast
from whatwhere.jobs.run import Run
from whatwhere.jobs.stages import Stages, identify
from whatwhere.learners.decision import share_below
from whatwhere.methods.exemplars import Exemplar, cut_exemplars
from whatwhere.methods.method import Localisation
from whatwhere.methods.model_file import Trained
from whatwhere.pictures import Picture, Source
from whatwhere.results import Candidate, Mask, Object, Result
from whatwhere.runtime.tensors import digest_file
from whatwhere.store.database import StoreWriter, deflate
from whatwhere.store.records import Record

UNUSUAL = "unusual"


class Question(NamedTuple):
    """A picture to answer for.

    Attributes:
        labels: The classes to outline. None leaves them to the model.
        exemplary: Those of them that the model should keep regions of.
        oddness: Stands in for the picture's own, which says nothing if it was trained on.
    """

    name: str
    source: Source
    labels: frozenset[str] | None = None
    exemplary: tuple[str, ...] = ()
    oddness: float | None = None


class Answer(NamedTuple):
    """What a worker made of a question.

    Attributes:
        result: Without its ``candidates``, which come deflated for the store.
        content: The digest of the picture's file.
        seconds: None if the picture's description was cached.
    """

    result: Result
    candidates: bytes
    content: str
    exemplars: Sequence[Exemplar]
    note: str | None
    seconds: float | None = None


def answer(
    trained: Trained, questions: Sequence[Question], run: Run, doing: str, *, candidates: bool
) -> Iterator[tuple[int, Answer]]:
    """Each question's place and answer, in order. Pictures that cannot be read are skipped."""
    step = _Answering(trained, Stages.of(trained, run.cache), candidates)
    forecast, answered = Forecast(run, doing, len(questions)), 0
    for place, reply in enumerate(run.map(step, questions, doing, trained.method.batch_size)):
        if isinstance(reply, str):
            run.skip(questions[place].name, reply)
            continue
        forecast.add(reply.seconds)
        answered += 1
        yield place, reply
    if questions and not answered:
        raise run.nothing_read()


def answer_entries(
    trained: Trained, entries: Sequence[Entry], run: Run, store: StoreWriter | None = None
) -> Iterator[Record]:
    """The records of files, whose given labels the model is not told. ``store`` gets them too."""
    questions = [Question(entry.name, entry.path) for entry in entries]
    for place, reply in answer(trained, questions, run, "Predicting", candidates=store is not None):
        record = Record(entries[place], reply.content, reply.result)
        if store is not None:
            store.add(record, reply.candidates)
        yield record


@dataclass(frozen=True)
class _Answering:
    """The step that workers run. In place of an answer it gives the reason for none."""

    trained: Trained
    stages: Stages
    candidates: bool

    def __call__(self, questions: Sequence[Question]) -> list[Answer | str]:
        started = time.perf_counter()
        read = [self.stages.try_to_read(question.source) for question in questions]
        fresh = self.stages.prepare([p for p in read if isinstance(p, Picture)])
        replies = [
            picture if isinstance(picture, str) else self._answer(question, picture)
            for question, picture in zip(questions, read, strict=True)
        ]
        seconds = (time.perf_counter() - started) / fresh if fresh else None
        return [r if isinstance(r, str) else r._replace(seconds=seconds) for r in replies]

    def _answer(self, question: Question, picture: Picture) -> Answer:
        trained, classes = self.trained, self.trained.classes
        signatures = self.stages.signatures(picture)
        evidence = trained.method.score(signatures, trained.state)
        probabilities = trained.calibration.probabilities(evidence.logits)
        given = trained.rule.decide(probabilities, evidence.strangeness)
        predicted = [int(c) for c in np.argsort(-probabilities, kind="stable") if given[c]]
        if question.labels is None:
            trust = {label: float(probabilities[label]) for label in predicted}
        else:
            trust = {c: 1.0 for c, label in enumerate(classes) if label in question.labels}
        oddness = evidence.oddness if question.oddness is None else question.oddness
        unusual = None
        if oddness is not None and len(trained.negative_oddness):
            unusual = share_below(oddness, trained.negative_oddness)

        found = _NOTHING
        if trust or unusual is not None or self.candidates:
            found = trained.method.localise(picture, signatures, trained.state, list(trust))
        wanted = [classes[label] for label in trust]
        objects = (
            _object(classes[o.label], o.score * trust[o.label], o.inside, picture)
            for o in found.outlines
        )
        result = Result(
            picture=question.name,
            width=picture.width,
            height=picture.height,
            labels=tuple(classes[label] for label in predicted),
            scores=dict(zip(classes, probabilities.tolist(), strict=True)),
            objects=tuple(sorted(filter(None, objects), key=lambda found: -found.score)),
            unusual=None
            if unusual is None
            else _object(UNUSUAL, unusual, found.odd_region, picture),
            candidates=_candidates(found, wanted) if self.candidates else (),
        )
        exemplars = [
            exemplar
            for label in question.exemplary
            for exemplar in cut_exemplars(question.name, picture.pixels, found, wanted, label)
        ]
        if trained.ignored:
            result = trained.ignored.clip(result)
        source = question.source
        return Answer(
            replace(result, candidates=()),
            deflate(result.candidates),
            digest_file(source) if isinstance(source, Path) else identify(picture),
            exemplars,
            picture.note,
        )


_NOTHING = Localisation((), np.zeros((0, 1, 1), bool), np.zeros((0, 0)), np.zeros((0, 0)))


def _object(label: str, score: float, inside: Bools | None, picture: Picture) -> Object | None:
    """At the picture's original size, unless nothing is left of it there."""
    if inside is None:
        return None
    mask = Mask.from_array(inside).scaled(picture.width, picture.height)
    return Object(label, float(score), mask) if mask.area else None


def _candidates(found: Localisation, wanted: Sequence[str]) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(Mask.from_array(region), dict(zip(wanted, scores, strict=True)))
        for region, scores in zip(
            found.regions, found.region_scores.astype(float).round(4).tolist(), strict=True
        )
        if region.any()
    )
