"""A model's answers in a results folder: kept as they come, and never worked out twice.

First the pictures that have no answer yet are predicted, into a journal. Then the folder is
written anew from that journal and from its last store, so that it is the same as after one run.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from whatwhere.arrays import Bools, Ints
from whatwhere.data import Dataset, Entry
from whatwhere.data.dataset import Frame, Location, file_of
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.extraction import source_digest
from whatwhere.jobs.following import follow_pictures
from whatwhere.jobs.prediction import Prediction, Task, predict_all, record_of
from whatwhere.jobs.run import Run
from whatwhere.methods.registry import settings_of
from whatwhere.model.file import model_bytes
from whatwhere.model.migrations import is_as_written
from whatwhere.model.predictor import Predictor, Request
from whatwhere.outputs.earlier import set_aside
from whatwhere.outputs.folder import check_season
from whatwhere.outputs.kept import KeptAnswers
from whatwhere.outputs.label_record import LabelRecord
from whatwhere.outputs.records import ModelUsed, Record, Tally, Unread
from whatwhere.outputs.rows import answer_of, entry_of, frame_of, from_blob, placed, result_of
from whatwhere.outputs.store import FILE_NAME, Store
from whatwhere.outputs.whereabouts import digest_of
from whatwhere.results import Unreadable
from whatwhere.runtime.in_step import PAGE
from whatwhere.runtime.paths import PathsFrom, joined, plain
from whatwhere.runtime.tensors import digest
from whatwhere.runtime.wording import counted

NO_SIZE = -1
"""That of a file which is missing, or changed while it was read. It is never recognised."""


class Ledger:
    """The answers of one model, with one set of options, in one results folder. Close it.

    ``files`` is (pictures, 2): each entry's stamp and size, from ``stamp``.

    Args:
        file: Where the model was loaded from.
        event_gap: For the tables of a season, if the pictures have sites.
        checked: Gives each class's ``Tally`` against the true boxes, once all are answered.
    """

    def __init__(
        self,
        destination: Destination,
        predictor: Predictor,
        file: Path | None,
        min_score: float | None,
        event_gap: float | None = None,
        checked: Callable[[], Mapping[str, tuple[int, int, int]]] = dict,
    ) -> None:
        self._destination, self._predictor, self._event_gap = destination, predictor, event_gap
        name = "/".join(file.parts[-2:]) if file else ""
        self._model = ModelUsed(name, predictor.has_negatives, LabelRecord.of_model(predictor))
        self._checked = checked
        self._request = Request("", candidates=True, min_score=min_score)
        self._paths = PathsFrom(destination.out)
        model = hashlib.sha256(model_bytes(predictor)).hexdigest()
        self._key = digest(model, settings_of(predictor.method), min_score, source_digest())
        self._reused = False
        self.out, self.kept = destination.out, KeptAnswers(destination.out, self._key)

    def close(self) -> None:
        self.kept.close()

    def complete(self, dataset: Dataset, run: Run) -> Iterator[Record | Unread]:
        """An answer for each entry, in order. The folder is written once the last is taken."""
        if self._event_gap and any(entry.group for entry in dataset.entries):
            check_season(self.out)
        files = self.stamp(dataset.entries, run)
        if (has := self.answered(dataset.entries, files, run)).any():
            run.progress.say(
                f"{self.out} has the answers for {counted(int(has.sum()), 'picture')} already. "
                f"Left to do: {int((~has).sum()):,}."
            )
        read = False
        for answer in self.answer(dataset, files, has, run):
            read |= isinstance(answer, Record)
            yield answer
        if run.skipped and not read:
            raise run.nothing_read()
        self.set_aside(files, run)
        self.write(dataset, files, run)

    def stamp(self, entries: Sequence[Entry], run: Run) -> Ints:
        """``files``. A stamp changes with a file's place, its size and its times."""

        def stamped(some: Sequence[Entry]) -> list[tuple[int, int]]:
            return [self._stamp(entry.path) for entry in some]

        stamps = run.map(stamped, entries, "Checking pictures", PAGE, light=True)
        return np.fromiter(stamps, np.dtype((np.int64, 2)))

    def has(self, files: Ints) -> Bools:
        """Which have an answer, by their stamps."""
        has = np.zeros(len(files), bool)
        for page in _pages(files):
            stamps = files[page, 0].tolist()
            has[page] = list(map(self.kept.digests(stamps).__contains__, stamps))
        return has

    def answered(self, entries: Sequence[Entry], files: Ints, run: Run) -> Bools:
        """Which have an answer, by their stamps or else by their bytes."""
        has = self.has(files)
        rest = np.flatnonzero(~has & (files[:, 1] != NO_SIZE)).tolist()
        alike = [at for at in rest if self.kept.has_size(int(files[at, 1]))]
        paths = [entries[at].path for at in alike]
        digests = run.map(_digests, paths, "Recognising pictures", light=True)
        for at, content in zip(alike, digests, strict=True):
            has[at] = self.kept.recognise(int(files[at, 0]), int(files[at, 1]), content)
        return has

    def answer(
        self, dataset: Dataset, files: Ints, has: Bools, run: Run
    ) -> Iterator[Record | Unread]:
        """An answer for each entry, in order. Those that it ``has`` are only looked up."""
        entries, errors, predictor = dataset.entries, dict(dataset.skipped), self._predictor
        tasks = [
            Task(e.path, replace(self._request, name=e.name), e.burst, errors.get(e.name))
            for e in map(entries.__getitem__, np.flatnonzero(~has).tolist())
        ]
        replies = predict_all(predictor, tasks, run, "Predicting", in_part=True)
        self._reused |= bool(has.any())
        noted, read = defaultdict(list), 0
        for page in _pages(files):
            kept = self.kept.answers(files[page, 0][has[page]].tolist())
            for at, (entry, stamp) in enumerate(
                zip(entries[page], files[page, 0].tolist(), strict=True), page.start
            ):
                if has[at]:
                    content, row, scores, _ = kept[stamp]
                    by_class = from_blob(scores, predictor.classes)
                    result = result_of(row, entry, by_class, predictor.extractor.scale)
                    record = Record(entry, content, result, learned=row.get("learned", False))
                    note = row.get("note")
                elif isinstance(reply := next(replies)[1], Unreadable):
                    yield Unread(entry, reply.error, read)
                    continue
                else:
                    record, note = record_of(predictor, entry, reply), reply.note
                    self._keep(record, reply, files[at])
                if note:
                    noted[note].append(entry.name)
                read += 1
                if (audited := self.kept.min_score) is not None:
                    record = replace(record, result=record.result.with_min_score(audited))
                yield record
        # Run to its end, the map lets its workers go in peace.
        next(replies, None)
        self.kept.save()
        run.note_pictures(noted)

    def entries(self) -> Iterator[tuple[Entry, int, int]]:
        """Each picture that has an answer, oldest first, with the stamp and size of its file."""
        home = plain(self.out)
        for stamp, size, row in self.kept.rows():
            file, frame = Path(joined(home, row["path"])), frame_of(row)
            yield entry_of(row, replace(frame, clip=file) if frame else file), stamp, size

    def unread(self) -> list[tuple[Entry, str]]:
        """Each picture that the folder lists as unreadable, with the reason."""
        if not self.kept.has_store:
            return []
        with Store(self.out, as_given=True) as store:
            return [(each.entry, each.reason) for each in store.unread]

    def set_aside(self, files: Ints, run: Run) -> None:
        """Keep those answers of the last ``predict`` that the results for ``files`` will lack."""
        try:
            store = Store(self.out, as_given=True)
        except WhatwhereError:
            return
        with store:
            places: Sequence[int] = range(len(store))
            why = "of another model, other options or another release"
            if self.kept.has_store:
                places = self.kept.left_behind(files[:, 0].tolist())
                why = "of files that have changed, or are not among these"
            if places and store.job.kind == "predict" and is_as_written(self.out / FILE_NAME):
                run.progress.warn(
                    f"The earlier results for {counted(len(places), 'picture')} are {why}. They "
                    f"are kept in {set_aside(store, places)}, which you may delete."
                )

    def write(self, dataset: Dataset, files: Ints, run: Run) -> None:
        """Replace the folder's files. Each entry must have been answered, or skipped by ``run``."""
        self.kept.save()
        failed = {each.picture for each in run.skipped}
        is_read = np.array([entry.name not in failed for entry in dataset.entries], bool)
        entries, files = [e for e in dataset.entries if e.name not in failed], files[is_read]
        follow_pictures(entries, self.out, run, lambda: self._contents(files))
        checked = {label: Tally(*counts) for label, counts in self._checked().items()}
        writing = self._destination.writing(
            self._predictor, dataset, run, checked, timed=not self._reused
        )
        with writing as store:
            store.model, store.key, store.min_score = self._model, self._key, self.kept.min_score
            store.event_gap = self._event_gap if any(entry.group for entry in entries) else None
            for page in _pages(files):
                kept = self.kept.answers(files[page, 0].tolist())
                for entry, (stamp, size) in zip(entries[page], files[page].tolist(), strict=True):
                    store.add_answer(entry, kept[stamp], file=(stamp, size))
            self.kept.close()
        self.kept.settle(files[:, 0].tolist())

    def _stamp(self, location: Location) -> tuple[int, int]:
        try:
            status = (file := file_of(location)).stat()
        except (OSError, ValueError):
            return _unique_stamp(), NO_SIZE
        frame = location.pts if isinstance(location, Frame) else None
        marks = self._paths.to(file), frame, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        hashed = hashlib.blake2b(ascii(marks).encode(), digest_size=8).digest()
        return int.from_bytes(hashed, signed=True), status.st_size

    def _keep(self, record: Record, prediction: Prediction, file: Ints) -> None:
        entry = record.entry
        if self._stamp(entry.path)[0] != file[0]:
            # Its pixels and its digest may be of two different files.
            file[:] = _unique_stamp(), NO_SIZE
        answer = answer_of(record, prediction.candidates, self._predictor.classes)
        if prediction.note:
            answer.row["note"] = prediction.note
        if prediction.taken:
            answer.row["shot"] = prediction.taken.isoformat()
        row = placed(answer, entry, self._paths.to(file_of(entry.path)))
        self.kept.add(int(file[0]), int(file[1]), row, answer)

    def _contents(self, files: Ints) -> list[str]:
        pages = (files[page, 0].tolist() for page in _pages(files))
        return [c for stamps in pages for c in map(self.kept.digests(stamps).__getitem__, stamps)]


def _pages(files: Ints) -> Iterator[slice]:
    return (slice(first, first + PAGE) for first in range(0, len(files), PAGE))


def _unique_stamp() -> int:
    return secrets.randbits(63)


def _digests(paths: Sequence[Location]) -> list[str]:
    return list(map(digest_of, paths))
