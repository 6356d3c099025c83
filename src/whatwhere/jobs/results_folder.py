"""Writes a job's results folder, and hands it to Python callers."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from whatwhere.datasets import Dataset
from whatwhere.formats.coco import write_coco
from whatwhere.formats.sheets import write_pictures_csv, write_skipped_csv, write_suspects_csv
from whatwhere.formats.writers import format_named
from whatwhere.jobs.answers import answer_entries
from whatwhere.jobs.export import export
from whatwhere.jobs.run import Place, Run
from whatwhere.methods.model_file import Trained, save_model
from whatwhere.methods.registry import settings_of
from whatwhere.report.page import PAGE, write_report
from whatwhere.results import Result
from whatwhere.runtime.atomic import unwritable
from whatwhere.runtime.staging import check_replaceable, staged
from whatwhere.store.database import FILE_NAME, Store, StoreWriter
from whatwhere.store.decisions import Decisions
from whatwhere.store.records import Job, Record, Skipped, Suspect

MODEL = "model.whatwhere"
_FILES = (FILE_NAME, "annotations.json", "pictures.csv", "skipped.csv", "suspects.csv")


class Results:
    """A results folder. It stands for its path, and iterates over each picture's ``Result``.

    Attributes:
        out: The folder.
        report: The page to open in a browser.
        skipped: The pictures that could not be read, each with ``picture`` and ``reason``.
        suspects: Doubtful labels, worst first: ``picture``, ``labels``, ``suggested``, ``score``.
    """

    out: Path
    report: Path
    classes: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    suspects: tuple[Suspect, ...]

    def __init__(self, out: Place) -> None:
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


@dataclass(frozen=True)
class Destination:
    """Where a job will put its results, checked before the work starts.

    Attributes:
        kind: ``label``, ``predict`` or ``evaluate``.
        formats: Each is exported to a subfolder of its name.
    """

    out: Path
    kind: str
    formats: Sequence[str]

    @classmethod
    def of(cls, out: Place, kind: str, formats: str | Iterable[str]) -> "Destination":
        formats = list(map(format_named, [formats] if isinstance(formats, str) else formats))
        model = [MODEL] if kind == "label" else []
        check_replaceable(Path(out), "results", [*_FILES, PAGE.as_posix(), *model])
        return cls(Path(out), kind, formats)

    @contextmanager
    def writing(self, classes: Sequence[str], root: Path, run: Run) -> Iterator["FolderWriter"]:
        """Yield a writer to add records to and finish. Only then do earlier results give way."""
        try:
            with (
                staged(self.out, "results", prune=False, durable=True) as stage,
                closing(StoreWriter(stage / FILE_NAME, classes, root)) as store,
            ):
                yield FolderWriter(self, stage, store, root, run)
        except sqlite3.OperationalError as error:
            raise unwritable(self.out / FILE_NAME, error) from error
        for name in self.formats:
            export(self.out, self.out / name, format=name, progress=run.progress)

    def answering(self, trained: Trained, dataset: Dataset, run: Run) -> Iterator[Record]:
        """A model's answers, as they are stored. The folder is written once the last is taken."""
        with self.writing(trained.classes, dataset.root, run) as writer:
            yield from answer_entries(trained, dataset.entries, run, writer.store)
            writer.finish(trained)


@dataclass(frozen=True)
class FolderWriter:
    """Streams records into the store, and then derives the other files from it."""

    destination: Destination
    stage: Path
    store: StoreWriter
    root: Path
    run: Run

    def finish(self, trained: Trained, suspects: Sequence[Suspect] = ()) -> None:
        stage, out, run = self.stage, self.destination.out, self.run
        job = Job(
            kind=self.destination.kind,
            method=trained.method.name,
            classes=trained.classes,
            root=self.root,
            thresholds=dict(zip(trained.classes, trained.rule.thresholds.tolist(), strict=True)),
            exclusive=trained.rule.exclusive,
            settings=settings_of(trained.method),
            seed=trained.seed,
            notes=tuple(run.notes),
            seconds=time.monotonic() - run.started,
        )
        self.store.finish(job, out, run.skipped, suspects)
        self.store.close()
        if job.kind == "label":
            save_model(trained, stage / MODEL)
        write_coco(stage / "annotations.json", job.classes, (r for _, r in _reviewed(stage, out)))
        pictures = ((record.entry, result) for record, result in _reviewed(stage, out))
        write_pictures_csv(stage / "pictures.csv", pictures)
        write_skipped_csv(stage / "skipped.csv", [(s.picture, s.reason) for s in run.skipped])
        write_suspects_csv(
            stage / "suspects.csv",
            [(s.picture, ";".join(s.labels), ";".join(s.suggested), s.score) for s in suspects],
        )
        write_report(stage, shown_as=out, ignored=trained.ignored)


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
