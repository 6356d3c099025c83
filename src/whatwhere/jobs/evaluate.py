"""Scores a model on labelled pictures, or a finished job's answers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from whatwhere.data import DataOptions, Dataset, read_dataset
from whatwhere.data.annotated import ONLY_LABELS, Truth, find_reader, read_truth
from whatwhere.data.options import with_data_options
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.evaluation.metrics import Metrics
from whatwhere.evaluation.scorer import Scorer
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.ledger import Ledger
from whatwhere.jobs.new_pictures import held_out_metrics, new_entries
from whatwhere.jobs.predict import Model, load
from whatwhere.jobs.prediction import predict_entries
from whatwhere.jobs.run import RunOptions
from whatwhere.model.predictor import Predictor
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.records import Job, Record
from whatwhere.outputs.store import Store
from whatwhere.results import Result, check_min_score
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Writes
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted

_NONE_NEW = (
    "The model learned from all of these pictures, so they cannot show how it does on new ones. "
    "Give other pictures, or the results folder of `whatwhere label`, which has held-out answers. "
    "--include-training scores them all the same."
)


@with_data_options()
def evaluate(
    subject: Model | AnyPath,
    data: AnyPath | None = None,
    *,
    truth: AnyPath | None = None,
    out: AnyPath | None = None,
    min_score: float | None = None,
    pixel_size: str | None = None,
    size: str | Sequence[str] = (),
    include_training: bool = False,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
    **data_options: Any,
) -> Metrics:
    """Every metric that the labels and the truth allow, in percent.

    Args:
        subject: A model or its file, which answers as in ``predict``, blind to the labels; or a
            results folder, which takes no ``data``.
        data: Labelled pictures. Those that the model learned from are left out. If none is new,
            the figures are those of its training pictures while they were held out.
        truth: True boxes and outlines, as COCO, VOC or YOLO. It is ``data`` by default, if that
            is one of these.
        out: A results folder for the model's answers, whose report shows its mistakes.
        min_score: Replaces the model's decision: all objects from this score are found. Without
            it, AP ranks the doubtful objects too.
        pixel_size, size: Replace the model's own. A label that they take away counts as missed.
        include_training: Also score the pictures that the model learned from, which flatters it.

    The other arguments are those of ``train``.
    """
    check_min_score(min_score)
    reading = DataOptions(**data_options)
    if not isinstance(subject, Model) and Path(subject).is_dir():
        if data is not None or out is not None or reading != DataOptions() or pixel_size or size:
            raise UsageError(
                f"{Path(subject)} is a folder, so it is scored as a finished job, with --truth "
                "alone. To score its model on other pictures, name the model file in it."
            )
        return _evaluate_job(
            Path(subject), truth, min_score, include_training, progress or Progress()
        )
    model = subject if isinstance(subject, Model) else load(subject)
    sizes = model.predictor.sizes.changed(pixel_size, size).of_classes(model.classes)
    predictor = replace(model.predictor, sizes=sizes)
    if data is None:
        raise UsageError("A model is scored on labelled pictures: whatwhere evaluate MODEL DATA.")
    destination = None if out is None else Destination.of(out, "evaluate", ())
    dataset = read_dataset(Path(data), reading, out=destination.out if destination else None)
    if truth is None and find_reader(Path(data).absolute()):
        truth = data
        dataset = replace(dataset, notes=tuple(n for n in dataset.notes if n != ONLY_LABELS))
    known = None if truth is None else read_truth(Path(truth))
    scorer = Scorer(predictor.classes, known, min_score)
    with (
        RunOptions(strict, jobs, cluster, cache, progress).start(Writes.IF_POSSIBLE) as run,
        ExitStack() as stack,
    ):
        if not (dataset := gather(dataset, reading, run)).entries:
            raise run.nothing_read()
        dataset = _scorable(dataset, known)
        new = new_entries(predictor, dataset.entries, run)
        notes = _on_training(len(dataset.entries) - len(new), include_training)
        if not len(predictor.record.digests):
            notes.append(
                "The model keeps no record of its training pictures. If any are among these, the "
                "figures are too good."
            )
        if not include_training:
            if not new:
                return _held_out_instead(predictor, notes, can=destination is None)
            dataset = replace(dataset, entries=new)
        if sizes.limits:
            notes.append(f"{sizes} A label that these limits take away counts as missed.")
        run.notes += notes
        for note in dataset.notes:
            run.note(note)
        if reading.background is None and (hint := _background_hint(dataset, predictor.classes)):
            run.progress.say(hint)
        run.progress.say(f"Scoring {counted(len(dataset.entries), 'picture')}.")
        if destination:
            ledger = stack.enter_context(
                closing(
                    Ledger(destination, predictor, model.file, min_score, checked=scorer.tallies)
                )
            )
            answers = ledger.complete(dataset, run)
            records: Iterator[Record] = (each for each in answers if isinstance(each, Record))
        else:
            records = predict_entries(predictor, dataset.entries, run)
        for record in records:
            scorer.add(record.result, record.entry.given, path=record.entry.path)
    return _noted(scorer.metrics(), notes + _unread(len(run.skipped)))


def _on_training(count: int, included: bool) -> list[str]:
    if included:
        note = f"The model learned from {count:,} of these pictures, so the figures are too good."
    else:
        note = f"Learned from, so not scored: {counted(count, 'picture')}."
    return [note] if count else []


def _held_out_instead(predictor: Predictor, notes: list[str], *, can: bool) -> Metrics:
    metrics, total = held_out_metrics(predictor), int(predictor.record.held_out)
    if not (can and metrics.overall):
        raise WhatwhereError(_NONE_NEW)
    sample = f" They are a sample of {total:,}, with fewer of the commonest classes."
    note = (
        "No picture is new to the model. These figures are its own record of all its training "
        "pictures, each answered while it was held out, with the labels that it had then."
        f"{sample * (total > metrics.pictures)} The record has no objects: to score those, give "
        "new pictures, or the results folder of `whatwhere label`."
    )
    return _noted(metrics, [*notes, note])


def _background_hint(dataset: Dataset, classes: Sequence[str]) -> str | None:
    if not classes:
        has_good = any(entry.labels == frozenset() for entry in dataset.entries)
        return None if has_good else "No picture is negative. Name the good ones with --background."
    if len(strays := sorted(set(dataset.classes) - set(classes))) == 1:
        return f"If {strays[0]} means no object at all, add --background {strays[0]}."
    return None


def _scorable(dataset: Dataset, truth: Truth | None) -> Dataset:
    """Without the pictures whose labels nobody knows. It fails before any long work."""
    in_truth = [bool(truth and truth.find(entry.name, entry.path)) for entry in dataset.entries]
    if truth and not any(in_truth):
        raise truth.mismatch(dataset.entries[0].name)
    pairs = zip(dataset.entries, in_truth, strict=True)
    entries = tuple(entry for entry, found in pairs if found or entry.labels is not None)
    if not entries:
        raise WhatwhereError("Every picture is unlabelled. Give their labels, or --truth.")
    if passed := len(dataset.entries) - len(entries):
        note = f"Unlabelled, so not scored: {counted(passed, 'picture')}."
        return replace(dataset, entries=entries, notes=(*dataset.notes, note))
    return dataset


def _evaluate_job(
    out: Path,
    truth: AnyPath | None,
    min_score: float | None,
    include_training: bool,
    progress: Progress,
) -> Metrics:
    with Store(out) as store:
        job, examples, learned = store.job, 0, 0
        scorer = Scorer(job.classes, None if truth is None else read_truth(Path(truth)), min_score)
        for record in progress.track(store.records(), "Scoring", len(store)):
            examples += record.example
            learned += record.learned
            if not record.example and (include_training or not record.learned):
                scorer.add(_fair_answer(record, job), record.entry.given, path=record.entry.path)
    if learned and learned == len(store) and not include_training:
        raise WhatwhereError(_NONE_NEW)
    metrics = scorer.metrics()
    notes = _on_training(learned, include_training) + _unread(len(store.skipped))
    if not metrics.overall:
        remedy = "Give --truth." if job.classes else "Score its model on good and bad pictures."
        raise WhatwhereError(f"{out} has nothing to be scored against. {remedy}")
    if examples:
        notes.append(f"Given as examples, so not scored: {counted(examples, 'picture')}.")
    if job.kind == "label":
        notes.append(
            "Outlines were drawn knowing the labels. Label figures come from held-out folds."
        )
    if Decisions(out).verdicts():
        notes.append(
            "These are the model's own outlines, without the review's corrections. If the job was "
            "run again after the review, it has learned from those pictures."
        )
    return _noted(metrics, notes)


def _fair_answer(record: Record, job: Job) -> Result:
    """For a picture that was learned from, the labels of a model that never saw it, or none."""
    if job.kind != "label":
        return record.result
    # A negative picture's own `unusual` is held out, and without classes there is no other.
    result = replace(record.result, unusual=None) if job.classes else record.result
    if record.entry.labels is None:
        return result
    return replace(result, labels=record.held_out_labels or (), scores=record.held_out or {})


def _unread(count: int) -> list[str]:
    return [f"Could not be read, so not scored: {counted(count, 'picture')}."] if count else []


def _noted(metrics: Metrics, notes: list[str]) -> Metrics:
    return replace(metrics, notes=(*notes, *metrics.notes))
