"""The main job: learn from a data set, then outline each picture's own labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from whatwhere.data import DataOptions, read_dataset
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.learning import Training, TrainingConfig, learn
from whatwhere.jobs.prediction import Task, predict_all
from whatwhere.jobs.run import Run, RunOptions
from whatwhere.model.predictor import Request
from whatwhere.outputs.bursts import Burst
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.folder import Results
from whatwhere.outputs.records import Record, count_strong
from whatwhere.outputs.store import StoreWriter
from whatwhere.outputs.suspects import Doubts
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed


def label(
    data: AnyPath,
    out: AnyPath,
    *,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    background: str | None = None,
    unlabelled: str | None = None,
    layout: str | None = None,
    picture_column: str | None = None,
    label_column: str | Sequence[str] = (),
    class_column: str | Sequence[str] = (),
    group_column: str | None = None,
    label_separator: str | None = None,
    bursts: float | str | None = None,
    frame_rate: float | None = None,
    ignore: AnyPath | None = None,
    recall: float | None = None,
    format: str | Iterable[str] = (),
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
) -> Results:
    """Learn from ``data``, and write outlines, a model and a report to the folder ``out``.

    Labelled pictures get the outlines of their own labels, and unlabelled ones are predicted.
    Review decisions already in ``out`` are kept, and learned from. ``format`` names one or more
    exports, each written to a subfolder of its name. The other arguments are those of ``train``.
    """
    config = TrainingConfig.of(method, settings, seed, ignore, recall)
    destination = Destination.of(out, "label", format)
    reading = DataOptions(
        background=background,
        unlabelled=unlabelled,
        layout=layout,
        picture_column=picture_column,
        label_column=label_column,
        class_column=class_column,
        group_column=group_column,
        label_separator=label_separator,
        bursts=bursts,
        frame_rate=frame_rate,
    )
    dataset = read_dataset(Path(data), reading, out=destination.out)
    corrections = Decisions(destination.out).corrections(dataset.classes)
    with RunOptions(strict, jobs, cluster, cache, progress).start() as run:
        training = learn(gather(dataset, reading, run), config, run, corrections)
        with destination.writing(training.predictor, dataset.root, run, training.checked) as store:
            _outline(training, store, run)
    return Results(out)


def _outline(training: Training, store: StoreWriter, run: Run) -> None:
    predictor, pictures, held_out, _ = training
    classes, objects, empty = predictor.classes, 0, []
    bursts, doubts = defaultdict[str, Burst](Burst), Doubts(classes, predictor.rule.exclusive)
    tasks = [
        Task(e.path, Request(e.name, e.labels, held_out.anomaly_score(index), True), e.burst)
        for index, (e, _) in enumerate(pictures)
    ]
    for index, prediction in predict_all(predictor, tasks, run, "Outlining", notes=False):
        entry, scores = pictures[index].entry, None
        if held_out.targets.known[index]:
            scores = dict(zip(classes, held_out.probabilities[index].tolist(), strict=True))
            doubts.add(len(store), entry, held_out.probabilities[index])
        record = Record(entry, prediction.content, prediction.result, scores)
        store.add(record, prediction.candidates)
        objects += len(record.result.objects)
        if entry.burst:
            bursts[entry.burst].add(entry.given, record.result)
        elif record.not_found:
            empty.append(entry.name)
    empty += [name for name, burst in bursts.items() if burst.not_found]
    store.suspects += doubts.suspects()
    say = run.progress.say
    say(f"Outlined {counted(objects, 'object')} in {counted(len(store), 'picture')}.")
    if empty:
        say(f"Nothing was found for a label of {listed(empty, 3)}.")
    if store.suspects:
        say(
            f"Labels are in doubt on {counted(len(store.suspects), 'picture')}, "
            f"strongly on {count_strong(store.suspects):,}: see suspects.csv."
        )
