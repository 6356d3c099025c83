"""``predict --watch``: one process, with its networks loaded, answers files as they arrive."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whatwhere.data import DataOptions, Dataset, Entry
from whatwhere.data.bursts import clip_name
from whatwhere.data.dataset import Frame, file_of
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs.arrivals import Arrivals, try_files
from whatwhere.jobs.ledger import NO_SIZE, Ledger
from whatwhere.jobs.lining_up import gather_in_place
from whatwhere.jobs.prediction import predict_dataset
from whatwhere.jobs.run import Run
from whatwhere.model.predictor import Predictor, Request
from whatwhere.outputs.records import Record, Skipped, Unread
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

PAUSE = 0.25
"""The least seconds between two listings. Large folders rest for as long as a listing takes."""

BATCH = 2000
"""Of a backlog, so many files are checked and answered between two listings."""

LEAST_REST, REST = 2.0, 10
"""The folder is written again after so many seconds, and so many times as long as it last took."""


def check_watchable(paths: Sequence[Path], options: DataOptions) -> None:
    """Refuse what cannot be done file by file."""
    for path in paths:
        if not path.is_dir():
            raise UsageError(f"--watch takes folders, and {path} is none.")
    if options.bursts is not None:
        raise UsageError(
            "--bursts needs all the pictures at once. Watch without it, and afterwards run the "
            "command with --bursts in place of --watch: no picture is answered twice."
        )


def watch_folders(
    folders: Sequence[Path],
    options: DataOptions,
    predictor: Predictor,
    min_score: float | None,
    ledger: Ledger | None,
    run: Run,
) -> Generator[Record | Unread, None, None]:
    """The answers for the files that are there, and then for each new one, without end."""
    arrivals = Arrivals(folders, options, ledger.out if ledger else None)
    log = _Log(ledger, arrivals.settled().root, run) if ledger else None
    _warm_up(predictor)
    run.progress.say(f"Watching {listed(list(map(str, folders)))}. Stop with Ctrl-C.")
    trouble = _Trouble(run.progress)
    try:
        while True:
            started = time.monotonic()
            try:
                settled = arrivals.settled()
            except (WhatwhereError, OSError) as error:
                trouble.tell(f"{error} Still watching.")
                time.sleep(PAUSE)
                continue
            listing, turn = time.monotonic() - started, replace(run, notes=[], skipped=[])
            trouble.tell(None)
            batch = _whole(settled, arrivals, options, ledger, turn)
            if log:
                yield from log.answer(batch, turn)
                log.write_if_due()
            elif batch.entries:
                yield from predict_dataset(predictor, batch, turn, min_score, in_part=True)
            if not batch.entries:
                time.sleep(max(PAUSE, listing))
    except (KeyboardInterrupt, GeneratorExit):
        if waiting := arrivals.waiting:
            run.progress.warn(
                f"Not answered yet, or still being written: {counted(len(waiting), 'file')} "
                f"({listed(waiting)})."
            )
        if log:
            log.write(run.progress)
        raise


def _whole(
    settled: Dataset, arrivals: Arrivals, options: DataOptions, ledger: Ledger | None, run: Run
) -> Dataset:
    """Those that can be read, with clips as their frames, and then those that are given up on."""
    entries, reasons = settled.entries, dict(settled.skipped)
    if ledger:
        known = ledger.has(ledger.stamp(entries, run))
        new = [entry for entry, is_known in zip(entries, known, strict=True) if not is_known]
        entries = entries[: entries.index(new[BATCH])] if len(new) > BATCH else entries
    else:
        new = list(entries := entries[:BATCH])
    tried = [entry for entry in new[:BATCH] if entry.name not in reasons]
    found = run.map(try_files, tried, "Checking pictures", light=True)
    trials = {entry.name: trial for entry, trial in zip(tried, found, strict=True)}
    reasons |= {name: trial.fault for name, trial in trials.items() if trial.fault}
    unfinished = {*reasons, *(name for name, trial in trials.items() if not trial.is_whole)}
    ready = [e for e in entries if e.name not in unfinished or arrivals.is_overdue(e)]
    ready = list(filter(arrivals.is_unchanged, ready))
    good = [entry for entry in ready if entry.name not in reasons]
    bad = [entry for entry in ready if entry.name in reasons]
    for entry in ready:
        arrivals.done(entry)
    batch = gather_in_place(Dataset(settled.root, tuple(good)), options, run)
    failed = [(entry.name, reasons[entry.name]) for entry in bad]
    for name, reason in failed:
        run.skip(name, reason)
    return replace(batch, entries=(*batch.entries, *bad), skipped=(*batch.skipped, *failed))


def _warm_up(predictor: Predictor) -> None:
    """Load the networks and the kernels now, and not when the first picture is waiting."""
    noise = np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8)
    with one_thread():
        request = Request("", frozenset(predictor.classes[:1]))
        predictor.predict(predictor.extractor.read(noise), request)


class _Line(NamedTuple):
    """A picture of the log, with the stamp and size of its file, or why it could not be read."""

    entry: Entry
    stamp: int = 0
    size: int = NO_SIZE
    error: str | None = None


class _Log:
    """What the results folder is to hold: the latest answer under each name.

    A line moves its pictures on once they are checked, so a file that has gone stays in the log.
    """

    def __init__(self, ledger: Ledger, root: Path, run: Run) -> None:
        self._ledger, self._root, self._run = ledger, root, run
        self._files: dict[str, list[_Line]] = {}
        self._is_written, self._has_written, self._due = True, False, 0.0
        self._trouble = _Trouble(run.progress)
        self._coming: dict[str, list[_Line]] = defaultdict(list)
        for entry, reason in ledger.unread():
            self._enter(_Line(entry, error=reason))
        for entry, stamp, size in ledger.entries():
            if root / _file_name(entry) == file_of(entry.path):
                self._enter(_Line(entry, stamp, size))

    def answer(self, batch: Dataset, run: Run) -> Iterator[Record | Unread]:
        """The ledger's answers, each of which is entered as it is taken."""
        files = self._ledger.stamp(batch.entries, run)
        has = self._ledger.answered(batch.entries, files, run)
        for at, answer in enumerate(self._ledger.answer(batch, files, has, run)):
            error = answer.reason if isinstance(answer, Unread) else None
            self._enter(_Line(answer.entry, int(files[at, 0]), int(files[at, 1]), error))
            yield answer

    def write_if_due(self) -> None:
        """A spreadsheet may hold a table open, and that must not stop the line."""
        if self._is_written or (started := time.monotonic()) < self._due:
            return
        try:
            self.write(_Silence())
            self._trouble.tell(None)
        except WhatwhereError as error:
            self._trouble.tell(f"{error} Still watching: the answers are kept, and written later.")
        self._due = (now := time.monotonic()) + max(LEAST_REST, REST * (now - started))

    def write(self, progress: Progress) -> None:
        """Bring the folder up to date."""
        lines = [line for own in self._files.values() for line in own]
        if self._is_written or all(line.error for line in lines):
            return
        dataset = Dataset(self._root, tuple(line.entry for line in lines))
        files = np.array([(line.stamp, line.size) for line in lines], np.int64)
        skipped = [Skipped(line.entry.name, line.error) for line in lines if line.error]
        if not self._has_written:
            self._ledger.set_aside(files, self._run)
        self._ledger.write(dataset, files, replace(self._run, skipped=skipped, progress=progress))
        self._is_written = self._has_written = True

    def _enter(self, line: _Line) -> None:
        """A clip takes its place once its last frame has come."""
        name, path = _file_name(line.entry), line.entry.path
        if isinstance(path, Frame) and not path.time:
            self._coming.pop(name, None)
        self._coming[name].append(line)
        if not isinstance(path, Frame) or path.last:
            self._files[name], self._is_written = self._coming.pop(name), False


def _file_name(entry: Entry) -> str:
    return clip_name(entry.name) if isinstance(entry.path, Frame) else entry.name


class _Trouble:
    """Warns of something that lasts only once."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._last: str | None = None

    def tell(self, message: str | None) -> None:
        if message and not self._last:
            self._progress.warn(message)
        self._last = message


class _Silence(Progress):
    """The verdict is not said again at every writing."""

    def warn(self, message: str) -> None:
        pass
