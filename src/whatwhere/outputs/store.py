"""The results store: one SQLite file, written once and then only read."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from whatwhere.data.dataset import Entry, Location, file_of
from whatwhere.errors import WhatwhereError
from whatwhere.model.decision import EVEN, DecisionRule
from whatwhere.model.migrations import (
    STORE_FORMAT,
    is_as_written,
    migrate_store,
    store_has_checksums,
)
from whatwhere.outputs.moved import Moved
from whatwhere.outputs.privacy import Discretion
from whatwhere.outputs.records import Job, ModelUsed, Record, Skipped, Suspect, Tally, Unread
from whatwhere.outputs.rows import (
    Answer,
    Row,
    answer_of,
    described,
    entry_of,
    frame_of,
    from_blob,
    placed,
    result_of,
    to_blob,
)
from whatwhere.outputs.whereabouts import WITNESSES, Whereabouts
from whatwhere.runtime.paths import PathsFrom, joined, naming_folders, plain, relative

FILE_NAME = "results.sqlite"
APPLICATION_ID = int.from_bytes(b"wtwr")

FILES = """
CREATE TABLE IF NOT EXISTS files (stamp INTEGER PRIMARY KEY, size INTEGER, digest TEXT, id INTEGER);
CREATE INDEX IF NOT EXISTS by_bytes ON files (size, digest);
"""
"""The table by which a later job with the same ``key`` finds a file's answer."""

# Candidates are most of the bytes, and have their own table so that a scan never pages them in.
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {STORE_FORMAT};
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE summary (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY, digest TEXT NOT NULL, json TEXT NOT NULL,
    scores BLOB NOT NULL, held_out BLOB, checksum INTEGER NOT NULL
);
CREATE TABLE candidates (id INTEGER PRIMARY KEY, deflated_json BLOB NOT NULL);
{FILES}
"""
_PAGE = 256
_CHECKSUM, _MIN_SCORE = "checksum", "min_score"


class Store:
    """A finished job, read from its results folder. Threads may share it.

    Pictures are numbered from 0 in the user's order: ``store[i]`` is one with its candidates,
    and ``store.records()`` streams them all without. Paths are where the files are now. Names and
    notes come without the user's own folders, so that what is made of them can be passed on.

    Args:
        hold: Keep the file open. On Windows no job can replace it then, so a server does not.
        bound_for: The results folder, if ``out`` is only where its files are being made.
        as_given: Leave the pictures' names as they were given, even if they are absolute paths.

    Attributes:
        min_score: Set after an audit. Objects are then found from this score.
    """

    def __init__(
        self, out: Path, *, hold: bool = True, bound_for: Path | None = None, as_given: bool = False
    ) -> None:
        self.out, self._as_given = bound_for or out, as_given
        self._path = out / FILE_NAME
        if out.is_file() and out.with_name(FILE_NAME).is_file():
            raise WhatwhereError(f"{out} is a file. Give its results folder, {out.parent}.")
        if not self._path.is_file():
            raise WhatwhereError(
                f"{out} is not a results folder: it has no {FILE_NAME}. "
                "Make one with `whatwhere label DATA -o OUT`."
            )
        self._lock, self._stamp = threading.Lock(), self._read_stamp()
        self._held: sqlite3.Connection | None = None
        self._length = 0
        try:
            with self._sound():
                self._held = self._connect() if hold else None
                self._read_summary(self._format())
        except WhatwhereError:
            self.close()
            raise

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Record:
        if not 0 <= index < self._length:
            raise IndexError(index)
        with self._sound():
            [(deflated,)] = self._rows("SELECT deflated_json FROM candidates WHERE id = ?", index)
            [row] = self._pictures(index, 1)
            return self._record(*row, deflated)

    def record(self, index: int) -> Record:
        """One picture, without its candidates."""
        with self._sound():
            return self._record(*self._pictures(index, 1)[0])

    def records(self) -> Iterator[Record]:
        """Every picture, in order, without its candidates."""
        for first in range(0, self._length, _PAGE):
            with self._sound():
                rows = self._pictures(first, min(_PAGE, self._length - first))
                records = [self._record(*row) for row in rows]
            yield from records

    def has_learned_from(self, digest: str) -> bool:
        """Whether the job knew a reviewer's outlines for a picture."""
        return self.job.kind == "label" and digest in self._corrections

    def close(self) -> None:
        if self._held:
            self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _sound(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, ValueError, LookupError, TypeError) as error:
            raise WhatwhereError(
                f"{self._path} is damaged: {error}. Delete it and run the job again. Your review "
                "decisions are in a file of their own, and stay."
            ) from error

    def _connect(self) -> sqlite3.Connection:
        # By its path, since SQLite refuses the address of a file on \\server\share.
        connection = sqlite3.connect(self._path, check_same_thread=False)
        connection.execute("PRAGMA query_only = ON")
        return connection

    def _read_stamp(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            status = self._path.stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def is_replaced(self) -> bool:
        """Whether a job has put another store in its place."""
        return self._read_stamp() not in (None, self._stamp)

    def _rows(self, query: str, *values: object) -> list[Any]:
        if self._held:
            with self._lock:
                return self._held.execute(query, values).fetchall()
        if self._read_stamp() == self._stamp:
            with closing(self._connect()) as connection:
                rows = connection.execute(query, values).fetchall()
            if not self.is_replaced():
                return rows
        raise WhatwhereError(f"{self._path} was replaced or removed meanwhile. Open it again.")

    def _format(self) -> int:
        if self._rows("PRAGMA page_count") == [(0,)]:
            raise ValueError("it is empty")
        if self._rows("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise WhatwhereError(f"{self._path} was not written by whatwhere.")
        [(version,)] = self._rows("PRAGMA user_version")
        if version > STORE_FORMAT:
            raise WhatwhereError(
                f"{self._path} has format {version}, and this whatwhere reads up to "
                f"{STORE_FORMAT}. Upgrade whatwhere."
            )
        return int(version)

    def _read_summary(self, version: int) -> None:
        texts = dict(self._rows("SELECT name, json FROM summary"))
        [(self._length,)] = self._rows("SELECT coalesce(max(id) + 1, 0) FROM pictures")
        self._has_checksums = store_has_checksums(version)
        if self._has_checksums:
            is_whole = int(texts.pop(_CHECKSUM)) == _checksum(
                self._length, *(texts[name] for name in sorted(texts))
            )
        else:
            is_whole = is_as_written(self._path)
        if not is_whole:
            raise ValueError("it is not as it was written")
        summary = {name: json.loads(text) for name, text in texts.items()}
        self._migrated = migrate_store(version, summary, self._rows)
        job, home = _with_tuples(summary["job"]), summary["home"]
        self.whereabouts, self.moved = Whereabouts(self.out, home), Moved(self.out, home)
        self.discretion = Discretion(
            [] if self._as_given else summary["name_starts"], [home, joined(home, job["root"])]
        )
        name, text = self.discretion.name, self.discretion.text
        job["root"], job["notes"] = self._root(job["root"]), tuple(map(text, job["notes"]))
        job["checked"] = {label: Tally(*counts) for label, counts in job["checked"].items()}
        self.job = Job(**job)
        self.unread = tuple(
            Unread(self._entry(row, Path()), text(row["reason"]), row["place"])
            for row in summary["skipped"]
        )
        self.skipped = tuple(Skipped(each.entry.name, each.reason) for each in self.unread)
        self.suspects = tuple(
            replace(Suspect(**_with_tuples(fields)), picture=name(fields["picture"]))
            for fields in summary["suspects"]
        )
        self.model = ModelUsed.from_json(summary["model"]) if summary["model"] else None
        self.min_score: float | None = summary.get(_MIN_SCORE)
        self.key: str | None = summary.get("key")
        self.event_gap: float | None = summary.get("event_gap")
        self._corrections = set(summary["corrections"])
        thresholds = [self.job.thresholds.get(label, EVEN) for label in self.job.classes]
        self._stored_classes = self.job.classes
        self.rule = DecisionRule(self.job.exclusive, np.array(thresholds))

    def _root(self, stored: str) -> Path:
        """If the folder has moved, its first pictures tell whether their root came along."""
        if len({joined(base, stored) for base in self.whereabouts.bases}) > 1:
            for digest, text, *_ in self._pictures(0, min(WITNESSES, self._length)):
                self._location(self._migrated(json.loads(text)), digest)
        return self.whereabouts.beside_pictures(stored)

    def _location(self, row: Row, digest: str) -> Location:
        frame = frame_of(row)
        file = self.moved.file(self.whereabouts.picture(row["path"], digest, frame), digest, frame)
        return replace(frame, clip=file) if frame else file

    def _pictures(self, first: int, count: int) -> list[tuple[str, str, bytes, bytes | None]]:
        rows = self._rows("SELECT * FROM pictures WHERE id >= ? ORDER BY id LIMIT ?", first, count)
        if [row[0] for row in rows] != list(range(first, first + count)):
            raise ValueError("pictures are missing")
        if self._has_checksums and any(row[5] != _checksum(*row[:5]) for row in rows):
            raise ValueError("a picture's record is not as it was written")
        return [row[1:5] for row in rows]

    def _record(
        self,
        digest: str,
        text: str,
        scores: bytes,
        held_out: bytes | None,
        candidates: bytes | None = None,
    ) -> Record:
        row, classes = self._migrated(json.loads(text)), self._stored_classes
        entry = self._entry(row, self._location(row, digest))
        result = result_of(row, entry, from_blob(scores, classes), self.job.scale, candidates)
        out_of_fold, labels = None, None
        if held_out:
            out_of_fold, probabilities = (
                from_blob(held_out, classes),
                np.frombuffer(held_out, "<f8"),
            )
            given_at = np.flatnonzero(self.rule.decide(probabilities))
            labels = tuple(self._stored_classes[at] for at in given_at)
        return Record(
            entry,
            digest,
            result.with_min_score(self.min_score),
            out_of_fold,
            row.get("example", False),
            labels,
            row.get("learned", False),
        )

    def _entry(self, row: Row, location: Location) -> Entry:
        for key in ("name", "group", "burst"):
            if name := row.get(key):
                row[key] = self.discretion.name(name)
        return entry_of(row, location)


class StoreWriter:
    """Streams records into a new store. Its attributes are stored with them at the end.

    Paths are kept relative to the results folder ``out``, in which the store will lie.

    Attributes:
        corrections: The digests of the pictures that a reviewer had approved before the job.
        key: The digest of the model and the options, if a later job may use its answers.
        event_gap: The minutes between independent events, if the job has a season's tables.
        min_score: That of the store whose answers it carries on.
    """

    def __init__(self, path: Path, classes: Sequence[str], out: Path) -> None:
        self.path = path
        self.suspects: list[Suspect] = []
        self.model: ModelUsed | None = None
        self.corrections: list[str] = []
        self.key: str | None = None
        self.event_gap: float | None = None
        self.min_score: float | None = None
        self._classes = classes
        self._home, self._paths = plain(out), PathsFrom(out)
        self._names: list[str] = []
        self._connection = sqlite3.connect(path)
        self._connection.executescript(_SCHEMA)

    def __len__(self) -> int:
        return len(self._names)

    def add(self, record: Record, candidates: bytes) -> None:
        """Append a picture, with its candidates from ``deflate``."""
        held_out = None if record.held_out is None else to_blob(record.held_out, self._classes)
        self.add_answer(record.entry, answer_of(record, candidates, self._classes), held_out)

    def add_answer(
        self,
        entry: Entry,
        answer: Answer,
        held_out: bytes | None = None,
        file: tuple[int, int] | None = None,
    ) -> None:
        """The same, for an answer that was kept. ``file`` is the stamp and size of its file."""
        at, execute = len(self._names), self._connection.execute
        row = placed(answer, entry, self._paths.to(file_of(entry.path)))
        values = at, answer.digest, row, answer.scores, held_out
        execute("INSERT INTO pictures VALUES (?, ?, ?, ?, ?, ?)", (*values, _checksum(*values)))
        execute("INSERT INTO candidates VALUES (?, ?)", (at, answer.candidates))
        if file:
            execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", (*file, answer.digest, at))
        self._names.append(entry.name)

    def finish(self, job: Job, skipped: Sequence[Skipped], entries: Sequence[Entry] = ()) -> None:
        """Add what is known only at the end, and close. ``entries`` are all, read or not."""
        suspects = sorted(self.suspects, key=lambda suspect: -suspect.score)
        starts, root = naming_folders(self._names + [s.picture for s in skipped], plain(job.root))
        summary = {
            "job": vars(job) | {"root": relative(self._home, root)},
            "home": self._home,
            "name_starts": starts,
            "skipped": list(_unread(skipped, entries, len(self))),
            "suspects": [vars(picture) for picture in suspects],
            "model": self.model and asdict(self.model),
            "corrections": self.corrections,
            "key": self.key,
            "event_gap": self.event_gap,
            _MIN_SCORE: self.min_score,
        }
        texts = sorted((name, json.dumps(value, default=dict)) for name, value in summary.items())
        texts.append((_CHECKSUM, str(_checksum(len(self), *(text for _, text in texts)))))
        self._connection.executemany("INSERT INTO summary VALUES (?, ?)", texts)
        self._connection.commit()
        self.close()

    def close(self) -> None:
        self._connection.close()


def set_min_score(path: Path, min_score: float | None) -> None:
    """Let a copy of a sound store be read with another threshold. Its pictures' rows stay."""
    with closing(sqlite3.connect(path)) as store, store:
        store.execute("REPLACE INTO summary VALUES (?, ?)", (_MIN_SCORE, json.dumps(min_score)))
        [(length,)] = store.execute("SELECT coalesce(max(id) + 1, 0) FROM pictures")
        texts = store.execute("SELECT json FROM summary WHERE name != ? ORDER BY name", [_CHECKSUM])
        checksum = str(_checksum(length, *(text for (text,) in texts)))
        store.execute("UPDATE summary SET json = ? WHERE name = ?", (checksum, _CHECKSUM))


def _unread(
    skipped: Sequence[Skipped], entries: Sequence[Entry], read: int
) -> Iterator[dict[str, Any]]:
    """Each in its place among the entries, or else after all that were ``read``."""
    reasons, count = {each.picture: each.reason for each in skipped}, 0
    rest = dict(reasons)
    for at, entry in enumerate(entries):
        if entry.name in reasons:
            yield described(entry) | {"reason": reasons[entry.name], "place": at - count}
            rest.pop(entry.name, None)
            count += 1
    for name, reason in rest.items():
        yield described(Entry(name, Path(), None)) | {"reason": reason, "place": read}


def _checksum(*values: object) -> int:
    """SQLite does not notice damage within a value. Deflated candidates have a checksum anyway."""
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), checksum)
    return checksum


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
