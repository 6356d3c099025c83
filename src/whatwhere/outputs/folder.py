"""A results folder: its files, and what Python callers get of it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from whatwhere.errors import WhatwhereError
from whatwhere.model.file import save_model
from whatwhere.model.predictor import Predictor
from whatwhere.outputs.bursts import bursts_of
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.outputs.records import Record, Skipped, Suspect
from whatwhere.outputs.report.page import PAGE, write_report
from whatwhere.outputs.store import FILE_NAME, Store, StoreWriter
from whatwhere.outputs.tables import (
    write_bursts_csv,
    write_counts_csv,
    write_objects_csv,
    write_pictures_csv,
    write_skipped_csv,
    write_suspects_csv,
)
from whatwhere.results import Result
from whatwhere.runtime.atomic import AnyPath, unwritable
from whatwhere.runtime.staging import Exceptions, check_replaceable, staged

MODEL = "model.whatwhere"
_TABLES = ("pictures.csv", "objects.csv", "counts.csv", "skipped.csv", "suspects.csv")
_FILES = (FILE_NAME, "annotations.json", "bursts.csv", *_TABLES)
# A damaged store must not stand in the way of the job that mends it.
_EXCEPTIONS = Exceptions(kept=[MODEL], unguarded=[FILE_NAME])


class Results:
    """A results folder. It stands for its path, and iterates over each picture's ``Result``.

    Attributes:
        out: The folder.
        report: The page to open in a browser.
        skipped: The files that could not be read, each with ``picture`` and ``reason``.
        suspects: Doubtful labels, worst first: ``picture``, ``labels``, ``suggested``, ``score``.
    """

    out: Path
    report: Path
    classes: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    suspects: tuple[Suspect, ...]

    def __init__(self, out: AnyPath) -> None:
        self.out = Path(out)
        self.report = self.out / PAGE
        with Store(self.out) as store:
            self.classes = store.job.classes
            self.skipped = store.skipped
            self.suspects = store.suspects
            self._length = len(store)

    def __fspath__(self) -> str:
        return str(self.out)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Result]:
        return (result for _, result in _reviewed(self.out, self.out))

    def __repr__(self) -> str:
        return f"Results({str(self.out)!r})"


def check_folder(out: Path, kind: str) -> None:
    """Fail before the work, if the files of that kind of job could not be put into ``out``."""
    model = [MODEL] if kind == "label" else []
    check_replaceable(out, "results", [*_FILES, PAGE.as_posix(), *model], _EXCEPTIONS)
    if Decisions(out).verdicts() and kind != "label" and _holds_label_job(out):
        raise WhatwhereError(
            f"{out} holds a `label` job that you have reviewed, and {kind} would replace its "
            "results. Give -o another folder."
        )


def _holds_label_job(out: Path) -> bool:
    try:
        with Store(out) as store:
            return store.job.kind == "label"
    except WhatwhereError:
        return (out / MODEL).exists()


@contextmanager
def new_store(out: Path, classes: Sequence[str], root: Path) -> Iterator[StoreWriter]:
    """Yield an empty store. It and all beside it move into ``out`` if the block ends well."""
    try:
        with (
            staged(out, "results", _EXCEPTIONS, durable=True) as stage,
            closing(StoreWriter(stage / FILE_NAME, classes, root)) as store,
        ):
            yield store
    except sqlite3.OperationalError as error:
        raise unwritable(out / FILE_NAME, error) from error


def complete_folder(stage: Path, out: Path, predictor: Predictor) -> None:
    """Derive the other files from the finished store in ``stage``, which is bound for ``out``."""
    with Store(stage) as store:
        job, skipped, suspects = store.job, store.skipped, store.suspects
    if job.kind == "label":
        save_model(predictor, stage / MODEL)
    write_coco(stage / "annotations.json", job.classes, (r for _, r in _reviewed(stage, out)))
    pictures = ((record.entry, result) for record, result in _reviewed(stage, out))
    write_pictures_csv(stage / "pictures.csv", pictures)
    write_objects_csv(stage / "objects.csv", (r for _, r in _reviewed(stage, out)))
    write_counts_csv(stage / "counts.csv", (r for _, r in _reviewed(stage, out)))
    if bursts := bursts_of(_reviewed(stage, out)):
        write_bursts_csv(stage / "bursts.csv", bursts)
    write_skipped_csv(stage / "skipped.csv", [(s.picture, s.reason) for s in skipped])
    write_suspects_csv(
        stage / "suspects.csv",
        [(s.picture, ";".join(s.labels), ";".join(s.suggested), s.score) for s in suspects],
    )
    write_report(stage, shown_as=out, ignored=predictor.extractor.ignored)


def _reviewed(folder: Path, out: Path) -> Iterator[tuple[Record, Result]]:
    """The records in ``folder``, each with the objects that a review in ``out`` left it.

    The store itself keeps the model's objects, so that a decision can still be undone.
    """
    decisions = Decisions(out).all()
    with Store(folder) as store:
        for record in store.records():
            result = record.result
            if decision := decisions.get(record.digest):
                objects = decision.apply(result).objects
                if all(found.label in result.scores for found in objects):
                    result = replace(result, objects=objects)
            yield record, result
