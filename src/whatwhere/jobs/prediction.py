"""A ``Predictor`` mapped over many pictures, on the workers and behind the cache."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import tee
from pathlib import Path
from typing import NamedTuple

from whatwhere.data import Dataset, Entry
from whatwhere.data.dataset import Frame, Location, file_of
from whatwhere.data.pictures import Picture, Source, content_digest, read_shot
from whatwhere.jobs.extraction import CachedExtractor, try_to_read
from whatwhere.jobs.forecast import Forecast
from whatwhere.jobs.run import Run
from whatwhere.methods.extractor import identify
from whatwhere.model.predictor import Predictor, Request
from whatwhere.outputs.records import Record, Unread
from whatwhere.outputs.rows import deflate
from whatwhere.results import Result, Unreadable


class Task(NamedTuple):
    """A picture, and what is asked about it.

    Attributes:
        error: Why it cannot be read, where the user has been told so already.
    """

    source: Source
    request: Request
    burst: str | None = None
    error: str | None = None


class Prediction(NamedTuple):
    """What a worker made of a task.

    Attributes:
        result: Without its ``candidates``, which come deflated for the store.
        content: The digest of the picture's file. Empty for a picture in memory.
        identity: The digest of its pixels.
        seconds: None if the picture's description was cached.
        note: What the user should be told about how it was read.
        frame: The source, if it is one of a clip.
        taken: What its file says of when it was taken, if it is to be stored.
    """

    result: Result
    candidates: bytes
    content: str
    identity: str
    seconds: float | None
    note: str | None
    frame: Frame | None
    taken: datetime | None


def predict_all(
    predictor: Predictor,
    tasks: Iterable[Task],
    run: Run,
    doing: str,
    *,
    notes: bool = True,
    in_part: bool = False,
) -> Iterator[tuple[int, Prediction | Unreadable]]:
    """Each task's place and prediction, in order.

    Without ``notes``, the user has been told already how the pictures were read. ``in_part``
    says that the job has other pictures, so its caller tells of that, and of none being read.
    """
    predictor.check_ready()
    step = _Predicting(predictor, CachedExtractor.of(predictor.extractor, run.cache))
    total = len(tasks) if isinstance(tasks, Sized) else None
    sent, named = (tasks, tasks) if total is not None else tee(tasks)
    forecast, answered = Forecast(run, doing, total), 0
    noted = defaultdict(list)
    replies = run.map(step, sent, doing, predictor.method.batch_size)
    for place, (reply, task) in enumerate(zip(replies, named, strict=True)):
        if isinstance(reply, str):
            if not task.error:
                run.skip(task.request.name, reply)
            yield place, predictor.unreadable(task.request.name, reply)
            continue
        forecast.add(reply.seconds)
        answered += 1
        if reply.note and notes and not in_part:
            noted[reply.note].append(task.request.name)
        yield place, reply
    run.note_pictures(noted)
    if run.skipped and not (answered or in_part):
        raise run.nothing_read()


def predict_dataset(
    predictor: Predictor,
    dataset: Dataset,
    run: Run,
    min_score: float | None = None,
    *,
    in_part: bool = False,
) -> Iterator[Record | Unread]:
    """An answer for each entry, whose labels the model is not told."""
    entries, errors, read = dataset.entries, dict(dataset.skipped), 0
    tasks = [
        Task(e.path, Request(e.name, min_score=min_score), e.burst, errors.get(e.name))
        for e in entries
    ]
    for place, prediction in predict_all(predictor, tasks, run, "Predicting", in_part=in_part):
        if isinstance(prediction, Unreadable):
            yield Unread(entries[place], prediction.error, read)
            continue
        read += 1
        yield record_of(predictor, entries[place], prediction)


def record_of(predictor: Predictor, entry: Entry, prediction: Prediction) -> Record:
    """A prediction with its entry."""
    learned = predictor.record.has(prediction.content, prediction.identity)
    return Record(entry, prediction.content, prediction.result, learned=learned)


def predict_entries(predictor: Predictor, entries: Sequence[Entry], run: Run) -> Iterator[Record]:
    """The records of the files that can be read."""
    answers = predict_dataset(predictor, Dataset(Path(), tuple(entries)), run)
    return (answer for answer in answers if isinstance(answer, Record))


@dataclass(frozen=True)
class _Predicting:
    """The step that workers run. In place of a prediction it gives the reason for none."""

    predictor: Predictor
    cached: CachedExtractor

    def __call__(self, tasks: Sequence[Task]) -> list[Prediction | str]:
        started, predictor = time.perf_counter(), self.predictor
        has_files = any(isinstance(task.source, Location) for task in tasks)
        cache = self.cached.cache if has_files else None
        read = [t.error or try_to_read(predictor.extractor, t.source, cache) for t in tasks]
        pictures = {at: one for at, one in enumerate(read) if not isinstance(one, str)}
        fresh = sum(not (cache and self.cached.has(identify(one))) for one in pictures.values())
        glances = ((at, predictor.glance(one, tasks[at].request)) for at, one in pictures.items())
        results = {at: result for at, result in glances if result}
        if rest := {at: one for at, one in pictures.items() if at not in results}:
            described = (self.cached if cache else predictor.extractor).signatures([*rest.values()])
            for (at, one), signatures in zip(rest.items(), described, strict=True):
                inference = predictor.infer(one, signatures)
                results[at] = predictor.result(one, inference, tasks[at].request)
        seconds = (time.perf_counter() - started) / fresh if fresh else None
        return [
            one if isinstance(one, str) else _packed(results[at], tasks[at], one, seconds)
            for at, one in enumerate(read)
        ]


def _packed(result: Result, task: Task, picture: Picture, seconds: float | None) -> Prediction:
    source = task.source
    content = content_digest(source) if isinstance(source, Location) else ""
    frame = source if isinstance(source, Frame) else None
    placed = replace(result, candidates=(), time=frame.time if frame else None, burst=task.burst)
    candidates = deflate(result.candidates)
    is_stored = task.request.candidates
    taken = read_shot(file_of(source)).time if isinstance(source, Location) and is_stored else None
    return Prediction(
        placed, candidates, content, identify(picture), seconds, picture.note, frame, taken
    )
