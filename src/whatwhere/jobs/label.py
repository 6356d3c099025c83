"""The main job: learn from a data set, then outline each picture's own labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from whatwhere.data import DataOptions, Dataset, read_dataset
from whatwhere.data.labels import check_classes
from whatwhere.data.options import with_data_options
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.examples import read_examples
from whatwhere.jobs.following import follow_pictures
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.later_acts import noting_statements, weigh_against_data
from whatwhere.jobs.learning import Training, TrainingConfig, learn
from whatwhere.jobs.prediction import Task, predict_all
from whatwhere.jobs.renamed_classes import follow_renamed_classes
from whatwhere.jobs.run import Run, RunOptions
from whatwhere.methods.method import Parameters
from whatwhere.model.file import load_model
from whatwhere.model.predictor import Request
from whatwhere.outputs.bursts import Burst
from whatwhere.outputs.class_names import Renaming
from whatwhere.outputs.decisions import Decision, Decisions
from whatwhere.outputs.folder import MODEL, Results
from whatwhere.outputs.origin import Origin, read_origin, write_origin
from whatwhere.outputs.records import Record, count_strong
from whatwhere.outputs.store import StoreWriter
from whatwhere.outputs.suspects import Doubts
from whatwhere.results import Unreadable, check_min_score
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

# A results folder may come from anywhere, so it never says which cluster to send pictures to.
_NOT_KEPT = ("out", "jobs", "cluster", "progress", "data_options")


@with_data_options()
def label(
    data: AnyPath,
    out: AnyPath,
    *,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    examples: AnyPath | Sequence[AnyPath] | None = None,
    ignore: AnyPath | None = None,
    recall: float | None = None,
    keep_exemplars: bool = False,
    pixel_size: str | None = None,
    size: str | Sequence[str] = (),
    min_score: float | None = None,
    format: str | Iterable[str] = (),
    seed: int = 0,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
    **data_options: Any,
) -> Results:
    """Learn from ``data``, and write outlines, a model and a report to the folder ``out``.

    Labelled pictures get the outlines of their own labels, and unlabelled ones are predicted.
    Pictures among the ``examples`` keep the boxes and masks given there. Review decisions already
    in ``out`` are kept, and learned from. ``format`` names one or more exports, each written to a
    subfolder of its name. ``min_score`` replaces the model's decision in these results: all objects
    from that score are found. The other arguments are those of ``train``.
    """
    arguments = {name: value for name, value in locals().items() if name not in _NOT_KEPT}
    check_min_score(min_score)
    config = TrainingConfig.of(
        method, settings, seed, ignore, recall, keep_exemplars, pixel_size, size
    )
    destination = Destination.of(out, "label", format)
    earlier = read_origin(destination.out)
    reading = DataOptions(
        **data_options,
        needs_labels=not examples and not _review_gives_labels(destination.out, earlier),
    )
    arguments |= data_options | {"settings": dict(settings or {}), "format": destination.formats}
    dataset = read_dataset(Path(data), reading, out=destination.out)
    with RunOptions(strict, jobs, cluster, cache, progress).start() as run:
        dataset = gather(dataset, reading, run)
        with_examples, given = read_examples(examples, dataset)
        with noting_statements(destination.out):
            if contents := follow_pictures(with_examples.entries, destination.out, run):
                # Examples from a results folder come after the data's own pictures.
                own = contents[: len(dataset.entries)]
                follow_renamed_classes(dataset, own, _classes_of(given), destination.out, run)
        origin = Origin.of(destination.out, arguments, dataset.stated_classes)
        label_dataset(with_examples, given, config, origin, destination, run, Path(data), contents)
    return Results(out)


def label_dataset(
    dataset: Dataset,
    examples: Mapping[str, Decision],
    config: TrainingConfig,
    origin: Origin,
    destination: Destination,
    run: Run,
    data: Path | None = None,
    contents: Sequence[str] | None = None,
) -> None:
    """The work of ``label``, once the pictures and their labels are known.

    The classes come as they were named after ``origin.class_changes``, and go by the later ones.

    Args:
        data: The table or folder that the labels were read from, if they were.
        contents: The digest of each picture's file, if there is a review.
    """
    decisions = Decisions(destination.out)
    changes = decisions.class_changes()
    renaming = Renaming()
    # Each source is taken alone too, since one may have a class's new name and another its old.
    for own in (dataset.classes, _classes_of(examples), origin.data_classes or ()):
        renaming.update(Renaming.of(own, changes[origin.class_changes :]))
    if renaming:
        run.note(f"Renamed in the review: {listed([f'{a} to {b}' for a, b in renaming.items()])}.")
    dataset = replace(dataset, entries=tuple(map(renaming.entry, dataset.entries)))
    examples = {key: each.renamed(renaming) for key, each in examples.items()}
    config = replace(config, sizes=config.sizes.renamed(renaming.__getitem__))
    if data and contents:
        pictures = zip(contents, dataset.entries, strict=True)
        weigh_against_data(pictures, examples, data, destination.out, run)
    standing = decisions.all()
    examples = {key: each for key, each in examples.items() if key not in standing}
    corrections = examples | {key: each for key, each in standing.items() if each.approved}
    classes = dict.fromkeys(dataset.classes, "a label of the data")
    check_classes(destination.out, classes | dict.fromkeys(_classes_of(corrections), "the review"))

    training = learn(dataset, config, run, corrections, earlier=_learned_before(destination.out))
    data_classes = origin.data_classes and renaming.labels(origin.data_classes)
    origin = replace(origin, data_classes=data_classes, class_changes=len(changes))
    with destination.writing(training.predictor, dataset, run, training.checked) as store:
        _outline(training, examples, origin.arguments.get("min_score"), store, run)
        write_origin(store.path.parent, origin)


def _learned_before(out: Path) -> Parameters | None:
    with suppress(WhatwhereError):
        return load_model(out / MODEL).parameters
    return None


def _review_gives_labels(out: Path, earlier: Origin | None) -> bool:
    """Whether a review has named classes in data that had no labels of its own."""
    had_labels = earlier and earlier.data_classes is not None
    return not had_labels and bool(_classes_of(Decisions(out).corrections()))


def _classes_of(decisions: Mapping[str, Decision]) -> list[str]:
    return sorted({label for decision in decisions.values() for label in decision.labels})


def _outline(
    training: Training,
    examples: Mapping[str, Decision],
    min_score: float | None,
    store: StoreWriter,
    run: Run,
) -> None:
    predictor, pictures, held_out, _ = training
    classes, objects, empty = predictor.classes, 0, []
    bursts, doubts = defaultdict[str, Burst](Burst), Doubts(classes, predictor.rule.exclusive)
    given = {content: example.objects for content, example in examples.items()}
    tasks = [
        Task(
            e.path,
            Request(
                e.name,
                e.labels,
                held_out.anomaly_score(index),
                candidates=True,
                examples=given.get(file.content),
                min_score=min_score,
            ),
            e.burst,
        )
        for index, (e, file) in enumerate(pictures)
    ]
    for index, prediction in predict_all(predictor, tasks, run, "Outlining", notes=False):
        if isinstance(prediction, Unreadable):
            continue
        entry, scores = pictures[index].entry, None
        if held_out.targets.known[index]:
            scores = dict(zip(classes, held_out.probabilities[index].tolist(), strict=True))
            doubts.add(len(store), entry, held_out.probabilities[index])
        record = Record(
            entry, prediction.content, prediction.result, scores, prediction.content in given
        )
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
