"""A results folder: its files, and what Python callers get of it."""

import html
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from typing import Any, SupportsIndex, overload

from whatwhere.data.ignore import IgnoredArea
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.model.file import load_model, save_model
from whatwhere.model.predictor import UNUSUAL, Predictor
from whatwhere.outputs.assessment import Assessment
from whatwhere.outputs.bursts import Burst, bursts_of
from whatwhere.outputs.dataframes import dataframe
from whatwhere.outputs.decisions import Decisions, Verdict
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.outputs.lapses import LAPSED, Lapse, lapses
from whatwhere.outputs.other_model import EARLIER, LATER, keep_earlier
from whatwhere.outputs.other_model import MODEL as MODEL
from whatwhere.outputs.records import Skipped, Suspect
from whatwhere.outputs.report.page import PAGE, write_page
from whatwhere.outputs.reviewed import RenamedStore, Reviewed, reviewed_pictures
from whatwhere.outputs.season import EVENTS, SITES, Season, events_table, sites_table
from whatwhere.outputs.store import FILE_NAME, Store, StoreWriter
from whatwhere.outputs.survey import Survey
from whatwhere.outputs.tables import (
    bursts_table,
    counts_table,
    objects_table,
    pictures_table,
    write_sheet,
    write_skipped_csv,
    write_suspects_csv,
)
from whatwhere.outputs.verdict import JobVerdict, verdict_on
from whatwhere.results import Result
from whatwhere.runtime.arguments import checked
from whatwhere.runtime.atomic import AnyPath, unwritable
from whatwhere.runtime.in_step import in_step
from whatwhere.runtime.staging import Exceptions, check_replaceable, staged, written_into
from whatwhere.runtime.wording import counted, listed

_TABLES = ("pictures.csv", "objects.csv", "counts.csv", "skipped.csv", "suspects.csv")
_FILES = (FILE_NAME, "annotations.json", "bursts.csv", LAPSED, *_TABLES)
# A damaged store must not stand in the way of the job that mends it.
_EXCEPTIONS = Exceptions(
    kept=[MODEL], unguarded=[FILE_NAME, f"{EARLIER}/*.sqlite", f"{LATER}/*.sqlite"]
)


class Results:
    """A results folder. It stands for its path, and holds a ``Result`` for each picture.

    Iterate over it, or index it by position or by a picture's name. Objects are as the review
    has left them.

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

    @checked
    def __init__(self, out: AnyPath) -> None:
        self.out = Path(out)
        self.report = self.out / PAGE
        with self._store() as store:
            self.classes = store.job.classes
            self.skipped = store.skipped
            self.suspects = store.suspects
            self._length, self._unread = len(store), store.unread

    @property
    def verdict(self) -> str:
        """How far the outlines can be trusted, and what to do next, with the review so far."""
        with self._store() as store:
            return str(verdict_on(Assessment.of(store, Decisions(self.out).all()), self.out))

    @checked
    def to_dataframe(self, rows: str = "objects") -> Any:
        """A ``pandas.DataFrame`` of "objects", "pictures" or "counts", as in those files."""
        return dataframe(self._pictures(), rows, self._unread)

    def refresh(self) -> None:
        """Write the report, the tables and annotations.json again, with the review so far."""
        ignored = _ignored(self.out, self.out)
        the_rest = Exceptions(kept=written_into(self.out).get("results", {}).keys() - {LAPSED})
        with staged(self.out, "results", the_rest) as stage:
            _derive(self.out, stage, self.out, ignored)

    def __fspath__(self) -> str:
        return str(self.out)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Result]:
        return (picture.result for picture in self._pictures())

    @overload
    def __getitem__(self, key: SupportsIndex | AnyPath) -> Result: ...
    @overload
    def __getitem__(self, key: slice) -> list[Result]: ...
    def __getitem__(self, key: SupportsIndex | AnyPath | slice) -> Result | list[Result]:
        if isinstance(key, slice):
            return self._at(range(self._length)[key])
        if isinstance(key, str | os.PathLike):
            return self._at([self._place_of(key)])[0]
        if not isinstance(key, SupportsIndex):
            raise UsageError(f"Results are indexed by a position or a name, not by {key!r}.")
        if not -self._length <= key.__index__() < self._length:
            raise IndexError(f"{self!r} has {counted(self._length, 'picture')}, so none at {key}.")
        return self._at([key.__index__() % self._length])[0]

    def __contains__(self, item: object) -> bool:
        if isinstance(item, str | os.PathLike):
            return bool(self._named(item))
        return any(result == item for result in self)

    def __repr__(self) -> str:
        return f"Results({str(self.out)!r})"

    def _repr_html_(self) -> str:
        lines = [f"{self!r}: {counted(len(self), 'picture')}.", *self.verdict.splitlines()]
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines)

    def _store(self) -> Store:
        return RenamedStore(self.out, as_given=True)

    def _pictures(self) -> Iterator[Reviewed]:
        with self._store() as store:
            yield from reviewed_pictures(store, Decisions(self.out).all())

    def _at(self, places: Sequence[int]) -> list[Result]:
        decisions = Decisions(self.out)
        with self._store() as store:
            records = [store.record(place) for place in places]
        return [Reviewed.of(record, decisions.get(record.digest)).result for record in records]

    def _place_of(self, name: AnyPath) -> int:
        if not (places := self._named(name)):
            raise KeyError(f"{self!r} has no picture {name}.")
        if len(places) > 1:
            rivals = listed([result.picture for result in self._at(places[:3])])
            raise KeyError(f"{name} could be {len(places):,} pictures, such as {rivals}.")
        return places[0]

    def _named(self, name: AnyPath) -> list[int]:
        """The picture of that name or absolute path, or else all whose names end so."""
        wanted = os.fspath(name).replace("\\", "/")
        namesakes = self._by_file_name.get(wanted.rpartition("/")[2], [])
        exact = [place for place, *names in namesakes if wanted in names]
        return exact[:1] or [place for place, own, _ in namesakes if own.endswith(f"/{wanted}")]

    @cached_property
    def _by_file_name(self) -> dict[str, list[tuple[int, str, str]]]:
        """Each picture's place, name and path."""
        index: dict[str, list[tuple[int, str, str]]] = {}
        with self._store() as store:
            for place, record in enumerate(store.records()):
                name, path = record.entry.name, PurePath(str(record.entry.path)).as_posix()
                index.setdefault(name.rpartition("/")[2], []).append((place, name, path))
        return index


def check_folder(out: Path, kind: str) -> None:
    """Fail before the work, if the files of that kind of job could not be put into ``out``."""
    model = [MODEL] if kind == "label" else []
    check_replaceable(out, "results", [*_FILES, PAGE.as_posix(), *model], _EXCEPTIONS)
    if kind != "label" and _holds_label_job(out):
        raise WhatwhereError(
            f"{out} holds a `label` job, and {kind} would replace its results. "
            "Give -o another folder."
        )


def check_season(out: Path) -> None:
    """The same for the tables of a season, once it is known that the pictures have sites."""
    check_replaceable(out, "results", [EVENTS, SITES])


def _holds_label_job(out: Path) -> bool:
    try:
        with Store(out) as store:
            return store.job.kind == "label"
    except WhatwhereError:
        return MODEL in written_into(out).get("results", {})


@contextmanager
def new_store(out: Path, classes: Sequence[str]) -> Iterator[StoreWriter]:
    """Yield an empty store. It and all beside it move into ``out`` if the block ends well."""
    try:
        with (
            staged(out, "results", _EXCEPTIONS, durable=True) as stage,
            closing(StoreWriter(stage / FILE_NAME, classes, out)) as store,
        ):
            verdicts = Decisions(out).verdicts()
            store.corrections = [one for one in verdicts if verdicts[one] is not Verdict.REJECTED]
            yield store
    except sqlite3.OperationalError as error:
        raise unwritable(out / FILE_NAME, error) from error


def complete_folder(
    stage: Path, out: Path, predictor: Predictor
) -> tuple[JobVerdict, Season | None]:
    """Derive the other files from the finished store in ``stage``, which is bound for ``out``."""
    with Store(stage, bound_for=out) as store:
        is_label_job = store.job.kind == "label"
    if is_label_job:
        save_model(predictor, stage / MODEL)
        if Decisions(out).path.exists():
            keep_earlier(out, stage)
    return _derive(stage, stage, out, predictor.extractor.ignored)


@contextmanager
def restaged(out: Path) -> Iterator[Path]:
    """Yield an empty folder for a finished store and its models, which then replace ``out``'s."""
    with staged(out, "results", _EXCEPTIONS, durable=True) as stage:
        yield stage
        _derive(stage, stage, out, _ignored(stage, out))


def _ignored(home: Path, out: Path) -> IgnoredArea | None:
    with Store(home, bound_for=out) as store:
        has_model = store.job.kind == "label" and (home / MODEL).is_file()
    return load_model(home / MODEL).extractor.ignored if has_model else None


def _for_trainers(picture: Reviewed, bursts: Callable[[], Mapping[str, Burst]]) -> Result | None:
    """With the best known labels, or None if it would wrongly pass for empty."""
    result, decision, entry = picture.result, picture.decision, picture.record.entry
    labels = result.labels if entry.labels is None else entry.labels - {*result.dismissed}
    if decision:
        labels = decision.labels
    elif entry.burst and entry.burst_labels:
        labels = bursts()[entry.burst].not_found
    if picture.rejected or (labels and not result.objects):
        return None
    labels = tuple(label for label in labels if decision or label in result.scores)
    return result if labels == result.labels else replace(result, labels=labels)


def _bursts(pictures: Iterable[Reviewed]) -> dict[str, Burst]:
    return bursts_of((record, result) for record, result, _ in pictures)


def _write_annotations(
    path: Path, store: Store, again: Callable[[], Iterable[Reviewed]], pictures: Iterable[Reviewed]
) -> None:
    """Only a review, and labels of bursts, make it go through the pictures ``again`` first."""
    is_reviewed = Decisions(store.out).path.exists()
    decided = {label for each in again() for label in each.named} if is_reviewed else set()
    classes = dict.fromkeys([*(store.job.classes or [UNUSUAL]), *sorted(decided)])
    bursts = cache(lambda: _bursts(again()))
    write_coco(path, list(classes), (_for_trainers(picture, bursts) for picture in pictures))


def _derive(
    home: Path, stage: Path, out: Path, ignored: IgnoredArea | None
) -> tuple[JobVerdict, Season | None]:
    """Write into ``stage`` what follows from the store in ``home`` and the review in ``out``."""
    with RenamedStore(home, bound_for=out) as store:
        decisions = Decisions(out).all()
        pictures = partial(reviewed_pictures, store, decisions)
        gap, own = store.event_gap, store.job.classes
        survey, season, bursts, *_ = in_step(
            pictures(),
            [
                partial(Survey, store, decisions),
                lambda each: Season.of(own, gap, each) if gap else None,
                _bursts,
                partial(_write_annotations, stage / "annotations.json", store, pictures),
                lambda each: write_sheet(
                    stage / "pictures.csv", *pictures_table(each, store.unread)
                ),
                lambda each: write_sheet(stage / "objects.csv", *objects_table(each)),
                lambda each: write_sheet(stage / "counts.csv", *counts_table(each)),
            ],
        )
        if season:
            write_sheet(stage / EVENTS, *events_table(season))
            write_sheet(stage / SITES, *sites_table(season))
        if bursts:
            write_sheet(stage / "bursts.csv", *bursts_table(bursts))
        if lapsed := lapses(store, Decisions(out)):
            write_sheet(stage / LAPSED, Lapse._fields, lapsed)
        write_skipped_csv(stage / "skipped.csv", [(s.picture, s.reason) for s in store.skipped])
        write_suspects_csv(
            stage / "suspects.csv",
            [
                (s.picture, ";".join(s.labels), ";".join(s.suggested), s.score)
                for s in store.suspects
            ],
        )
        return write_page(stage / PAGE, store, decisions, out, ignored, survey, season), season
