"""A trained model, and its answers for new pictures."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from whatwhere.data import DataOptions, Dataset, list_pictures
from whatwhere.data.dataset import Location
from whatwhere.data.ignore import ignored_area
from whatwhere.data.options import with_data_options
from whatwhere.data.reading import holds_pictures
from whatwhere.errors import UsageError
from whatwhere.jobs.lining_up import gather_in_place, one_for_each
from whatwhere.jobs.prediction import Task, predict_all
from whatwhere.jobs.run import Run, RunOptions
from whatwhere.methods.registry import settings_of
from whatwhere.model.file import check_model_place, load_model, save_model
from whatwhere.model.held_out import STRANGERS
from whatwhere.model.predictor import Predictor, Request
from whatwhere.outputs.records import Record, Unread
from whatwhere.outputs.season import EVENT_GAP, check_event_gap
from whatwhere.results import Given, Result, Unreadable, check_min_score
from whatwhere.runtime.arguments import checked
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Writes
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted

_NEEDS_FILES = "A results folder refers to files. Save the pictures, or leave out `out`."

_Located: TypeAlias = tuple[Location | None, Result | Unreadable]
"""An answer with the place of its picture, unless that is in memory."""


def load(path: AnyPath, settings: Mapping[str, object] | None = None) -> "Model":
    """Read a model file, which runs no code. ``settings`` may change its inference settings."""
    return Model(load_model(Path(path), settings), Path(path))


class Model:
    """What ``train`` and ``load`` return: a predictor, with the ways to feed it."""

    def __init__(self, predictor: Predictor, file: Path | None = None) -> None:
        # Not public: the jobs read them.
        self.predictor, self.file = predictor, file and file.absolute()
        self._source = file and file.resolve()

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that it knows, sorted."""
        return self.predictor.classes

    @property
    def method(self) -> str:
        """The name of its method."""
        return self.predictor.method.name

    @property
    def settings(self) -> dict[str, object]:
        """Every setting of the method."""
        return settings_of(self.predictor.method)

    def __repr__(self) -> str:
        return f"<whatwhere.Model: {self.method}, {counted(len(self.classes), 'class', 'classes')}>"

    @checked
    def save(self, path: AnyPath, *, keep_exemplars: bool | None = None) -> None:
        """Write the model file. Only an earlier model is ever replaced.

        Args:
            keep_exemplars: Whether any crops of training pictures that it has are written. By
                default they are if somebody asked for them, or if this is the file they came from.
        """
        check_model_place(Path(path))
        predictor = self.predictor
        if keep_exemplars is False or not predictor.exemplars:
            predictor = replace(predictor, exemplars=(), exemplars_asked=False)
        elif keep_exemplars:
            predictor = replace(predictor, exemplars_asked=True)
        elif not predictor.exemplars_asked and Path(path).resolve() != self._source:
            predictor = replace(predictor, exemplars=())
            Progress().warn(
                f"{path} is saved without the model's crops of training pictures, which only "
                "`explain` shows. To keep them, give save keep_exemplars=True."
            )
        save_model(predictor, Path(path))
        self.file = Path(path).absolute()

    def predict(
        self, pictures: Given | Iterable[Given], **options: Any
    ) -> list[Result | Unreadable]:
        """All the answers of ``stream``, which takes the same arguments, as a list."""
        if options.get("watch"):
            raise UsageError("A watch has no end, so it makes no list. Use `stream`.")
        return list(self.stream(list(_several(pictures)), **options))

    @checked
    @with_data_options("layout", "picture_column", "group_column", "bursts", "frame_rate")
    def stream(
        self,
        pictures: Given | Iterable[Given],
        *,
        out: AnyPath | None = None,
        format: str | Iterable[str] = (),
        watch: bool = False,
        event_gap: float | None = None,
        ignore: AnyPath | None = None,
        min_score: float | None = None,
        pixel_size: str | None = None,
        size: str | Sequence[str] = (),
        seed: int | None = None,
        strict: bool = False,
        jobs: int | None = None,
        cluster: str | None = None,
        cache: AnyPath | None = None,
        progress: Progress | None = None,
        **data_options: Any,
    ) -> Generator[Result | Unreadable, None, None]:
        """A ``Result`` for each picture, in order, as they are ready.

        One that cannot be read gets an ``Unreadable``, unless ``strict`` stops there.
        A clip gets one: that of its best frame, with its ``time``. ``out`` holds every frame's.

        Args:
            pictures: One or many: files, folders, tables, PIL images and RGB arrays. A picture
                in memory is named by its place, from "0". An iterator may be endless: each
                picture is answered before the next is taken, unless ``jobs`` or ``cluster`` is
                given.
            out: A results folder, written once the last answer is taken. It needs files. It
                keeps answers as they come, and a later call answers only the pictures that it
                lacks.
            format: Exports to write into subfolders of ``out``.
            watch: Go on without end, and answer each file that comes into the folders once it is
                whole. ``out`` is written from time to time, and when the iterator is closed.
            event_gap: The minutes without a species after which its next picture is a new event
                in ``events.csv``; 30 by default. Sites come from ``layout="group"``, which takes
                each subfolder for one, or from a table's group column.
            ignore: Replaces the area that was ignored in training.
            min_score: Replaces the model's decision: all objects from this score are found.
            pixel_size, size: Replace those of training; ``size`` does so class by class.
            seed: Replaces that of training, for methods that sample a picture at random.
            cache: Files' features are kept only if this names a folder.

        The other arguments are those of ``train``.
        """
        check_min_score(min_score)
        sizes = self.predictor.sizes.changed(pixel_size, size).of_classes(self.classes)
        extractor = self.predictor.extractor
        extractor = replace(
            extractor,
            ignored=ignored_area(ignore) or extractor.ignored,
            seed=extractor.seed if seed is None else int(seed),
        )
        given = _several(pictures)
        if out is None and format:
            raise UsageError("--format needs a results folder. Add -o OUT.")
        if event_gap is not None:
            check_event_gap(event_gap)
            if out is None:
                raise UsageError("--event-gap is for the tables of a results folder. Add -o OUT.")
        if out is None and not isinstance(given, Sized) and jobs is None:
            jobs = 1
        reading = DataOptions(**data_options)
        # What writes a results folder is slow to import, and a first answer need not wait for it.
        if watch:
            from whatwhere.jobs.watch import check_watchable, watch_folders

            given = _files(list(given), "--watch takes folders.")
            check_watchable(_paths(given), reading)
        destination = None
        if out is not None:
            from whatwhere.jobs.destination import Destination
            from whatwhere.jobs.ledger import Ledger

            destination = Destination.of(out, "predict", format)
        writes = Writes.NEVER if cache is None else Writes.IF_POSSIBLE
        located: Iterable[_Located]
        with (
            RunOptions(strict, jobs, cluster, cache, progress).start(writes) as run,
            ExitStack() as stack,
        ):
            predictor = replace(self.predictor, extractor=extractor, sizes=sizes)
            if sizes.measure:
                run.note(str(sizes))
            predictor.check_ready()
            ledger = None
            if destination:
                ledger = Ledger(
                    destination, predictor, self.file, min_score, event_gap or EVENT_GAP
                )
                stack.callback(ledger.close)
            elif not predictor.has_negatives:
                run.progress.say(STRANGERS)
            if watch:
                answers = watch_folders(_paths(given), reading, predictor, min_score, ledger, run)
                located = (_located(a, predictor) for a in stack.enter_context(closing(answers)))
            elif ledger:
                dataset = _listed(_files(list(given), _NEEDS_FILES), reading, run, ledger.out)
                if event_gap and not any(entry.group for entry in dataset.entries):
                    raise UsageError(
                        "--event-gap needs sites. Add --layout group or --group-column."
                    )
                located = (_located(answer, predictor) for answer in ledger.complete(dataset, run))
            else:
                tasks = (
                    task._replace(request=replace(task.request, min_score=min_score))
                    for task in _tasks(given, reading, run)
                )
                located = _answers(
                    predictor, list(tasks) if isinstance(given, Sized) else tasks, run
                )
            yield from one_for_each(located)


def _answers(predictor: Predictor, tasks: Iterable[Task], run: Run) -> Iterator[_Located]:
    files: dict[int, Location] = {}

    def noted(place: int, task: Task) -> Task:
        if isinstance(task.source, Location):
            files[place] = task.source
        return task

    sent = starmap(noted, enumerate(tasks))
    for place, answer in predict_all(
        predictor, list(sent) if isinstance(tasks, Sized) else sent, run, "Predicting"
    ):
        yield files.pop(place, None), answer if isinstance(answer, Unreadable) else answer.result


def _located(answer: Record | Unread, predictor: Predictor) -> _Located:
    if isinstance(answer, Unread):
        return answer.entry.path, predictor.unreadable(answer.entry.name, answer.reason)
    return answer.entry.path, answer.result


def _several(pictures: Given | Iterable[Given]) -> Iterable[Given]:
    """A list, unless the pictures come one by one."""
    one_array = isinstance(pictures, np.ndarray) and pictures.ndim != 4
    if one_array or isinstance(pictures, str | os.PathLike) or not isinstance(pictures, Iterable):
        return [pictures]  # type: ignore[list-item]
    rest: Iterator[Given] = iter(pictures)
    first = list(islice(rest, 1))
    # The names of a folder's pictures depend on whether another folder follows.
    if isinstance(pictures, Sized) or any(map(holds_pictures, _paths(first))):
        return [*first, *rest]
    return chain(first, rest)


def _paths(given: Iterable[Given]) -> list[Path]:
    return [Path(picture) for picture in given if isinstance(picture, str | os.PathLike)]


def _listed(paths: list[Path], reading: DataOptions, run: Run, out: Path | None = None) -> Dataset:
    dataset = gather_in_place(list_pictures(paths, reading, out=out), reading, run)
    for note in dataset.notes:
        run.note(note)
    return dataset


def _tasks(given: Iterable[Given], reading: DataOptions, run: Run) -> Iterator[Task]:
    if isinstance(given, list) and len(paths := _paths(given)) == len(given):
        dataset = _listed(paths, reading, run)
        errors = dict(dataset.skipped)
        yield from (
            Task(e.path, Request(e.name), e.burst, errors.get(e.name)) for e in dataset.entries
        )
        return
    for place, picture in enumerate(given):
        if isinstance(picture, Image.Image | np.ndarray):
            yield Task(picture, Request(str(place)))
        elif isinstance(picture, str | os.PathLike):
            yield from _tasks([picture], reading, run)
        else:
            raise UsageError(
                f"A {type(picture).__name__} is not a picture. Give paths, PIL images or arrays."
            )


def _files(given: list[Given], refusal: str) -> list[Path]:
    if not given or len(paths := _paths(given)) != len(given):
        raise UsageError(refusal)
    return paths
