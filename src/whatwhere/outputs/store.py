"""The results store: one SQLite file, written once and then only read."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from whatwhere.data.dataset import Entry, Frame, Location, file_of
from whatwhere.data.sizes import Length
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
from whatwhere.outputs.whereabouts import WITNESSES, Whereabouts
from whatwhere.results import Box, Candidate, Mask, Object, Result
from whatwhere.runtime.paths import joined, naming_folders, plain, relative

FILE_NAME = "results.sqlite"
APPLICATION_ID = int.from_bytes(b"wtwr")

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
"""
_PAGE = 256
_CHECKSUM = "checksum"


class Store:
    """A finished job, read from its results folder. Threads may share it.

    Pictures are numbered from 0 in the user's order: ``store[i]`` is one with its candidates,
    and ``store.records()`` streams them all without. Paths are where the files are now. Names and
    notes come without the user's own folders, so that what is made of them can be passed on.

    Args:
        hold: Keep the file open. On Windows no job can replace it then, so a server does not.
        bound_for: The results folder, if ``out`` is only where its files are being made.
        as_given: Leave the pictures' names as they were given, even if they are absolute paths.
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
            return self._record(*row, json.loads(zlib.decompress(deflated)))

    def record(self, index: int) -> Record:
        """One picture, without its candidates."""
        with self._sound():
            return self._record(*self._pictures(index, 1)[0], [])

    def records(self) -> Iterator[Record]:
        """Every picture, in order, without its candidates."""
        for first in range(0, self._length, _PAGE):
            with self._sound():
                rows = self._pictures(first, min(_PAGE, self._length - first))
                records = [self._record(*row, []) for row in rows]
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
        self.model = ModelUsed(**summary["model"]) if summary["model"] else None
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

    def _location(self, row: Mapping[str, Any], digest: str) -> Location:
        frame = Frame(Path(), **row["frame"]) if "frame" in row else None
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
        self, digest: str, text: str, scores: bytes, held_out: bytes | None, candidates: list[Any]
    ) -> Record:
        row = self._migrated(json.loads(text))
        location = self._location(row, digest)
        entry = self._entry(row, location)
        result = Result(
            picture=entry.name,
            width=row["width"],
            height=row["height"],
            labels=tuple(row["labels"]),
            scores=self._by_class(scores),
            objects=tuple(map(_object, row["objects"])),
            doubtful=tuple(map(_object, row.get("doubtful", ()))),
            unusual=_object(row["unusual"]) if row["unusual"] else None,
            candidates=tuple(Candidate(Mask(**c["mask"]), c["scores"]) for c in candidates),
            time=location.time if isinstance(location, Frame) else None,
            burst=entry.burst,
            path=str(file_of(location)),
            scale=self.job.scale,
            decision=row.get("decision"),
            pixel_size=Length(*row["pixel_size"]) if "pixel_size" in row else None,
            dismissed=tuple(row.get("dismissed", ())),
        )
        out_of_fold, labels = None, None
        if held_out:
            out_of_fold, probabilities = self._by_class(held_out), np.frombuffer(held_out, "<f8")
            given_at = np.flatnonzero(self.rule.decide(probabilities))
            labels = tuple(self._stored_classes[at] for at in given_at)
        return Record(
            entry,
            digest,
            result,
            out_of_fold,
            row.get("example", False),
            labels,
            row.get("learned", False),
        )

    def _entry(self, row: Mapping[str, Any], location: Location) -> Entry:
        name, group, burst = (
            row.get(key) and self.discretion.name(row[key]) for key in ("name", "group", "burst")
        )
        given, of_burst = (
            None if row.get(key) is None else frozenset(row[key])
            for key in ("given", "burst_labels")
        )
        return Entry(name or "", location, given, group, row["columns"], burst, of_burst)

    def _by_class(self, blob: bytes) -> dict[str, float]:
        return dict(zip(self._stored_classes, np.frombuffer(blob, "<f8").tolist(), strict=True))


class StoreWriter:
    """Streams records into a new store. Its attributes are stored with them at the end.

    Paths are kept relative to the results folder ``out``, in which the store will lie.

    Attributes:
        corrections: The digests of the pictures that a reviewer had approved before the job.
    """

    def __init__(self, path: Path, classes: Sequence[str], out: Path) -> None:
        self.path = path
        self.suspects: list[Suspect] = []
        self.model: ModelUsed | None = None
        self.corrections: list[str] = []
        self._classes = classes
        self._home = plain(out)
        self._names: list[str] = []
        self._connection = sqlite3.connect(path)
        self._connection.executescript(_SCHEMA)

    def __len__(self) -> int:
        return len(self._names)

    def add(self, record: Record, candidates: bytes) -> None:
        """Append a picture, with its candidates from ``deflate``."""
        entry, result = record.entry, record.result
        row = {
            **_described(entry),
            "path": relative(self._home, plain(file_of(entry.path))),
            "width": result.width,
            "height": result.height,
            "labels": result.labels,
            "objects": [asdict(found) for found in result.objects],
            "unusual": asdict(result.unusual) if result.unusual else None,
        }
        if result.doubtful:
            row["doubtful"] = [asdict(each) for each in result.doubtful]
        for name in ("decision", "pixel_size", "dismissed"):
            if value := getattr(result, name):
                row[name] = value
        if record.learned:
            row["learned"] = True
        if record.example:
            row["example"] = True
        if isinstance(entry.path, Frame):
            row["frame"] = {
                name: value for name, value in asdict(entry.path).items() if name != "clip"
            }
        scores = self._blob(result.scores)
        held_out = None if record.held_out is None else self._blob(record.held_out)
        values = len(self), record.digest, json.dumps(row), scores, held_out
        insert = "INSERT INTO pictures VALUES (?, ?, ?, ?, ?, ?)"
        self._connection.execute(insert, (*values, _checksum(*values)))
        self._connection.execute("INSERT INTO candidates VALUES (?, ?)", (len(self), candidates))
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
            "model": self.model and vars(self.model),
            "corrections": self.corrections,
        }
        texts = sorted((name, json.dumps(value, default=dict)) for name, value in summary.items())
        texts.append((_CHECKSUM, str(_checksum(len(self), *(text for _, text in texts)))))
        self._connection.executemany("INSERT INTO summary VALUES (?, ?)", texts)
        self._connection.commit()
        self.close()

    def close(self) -> None:
        self._connection.close()

    def _blob(self, scores: Mapping[str, float]) -> bytes:
        return np.array([scores[name] for name in self._classes], "<f8").tobytes()


def deflate(candidates: Iterable[Candidate]) -> bytes:
    """As the store keeps them. It is most of the cost of storing, so workers do it."""
    plain = [{"mask": vars(c.mask), "scores": dict(c.scores)} for c in candidates]
    return zlib.compress(json.dumps(plain).encode(), level=1)


def _described(entry: Entry) -> dict[str, Any]:
    row: dict[str, Any] = {
        "name": entry.name,
        "given": None if entry.labels is None else sorted(entry.labels),
        "group": entry.group,
        "columns": dict(entry.columns),
    }
    if entry.burst:
        of_burst = None if entry.burst_labels is None else sorted(entry.burst_labels)
        row |= {"burst": entry.burst, "burst_labels": of_burst}
    return row


def _unread(
    skipped: Sequence[Skipped], entries: Sequence[Entry], read: int
) -> Iterator[dict[str, Any]]:
    """Each in its place among the entries, or else after all that were ``read``."""
    reasons, count = {each.picture: each.reason for each in skipped}, 0
    rest = dict(reasons)
    for at, entry in enumerate(entries):
        if entry.name in reasons:
            yield _described(entry) | {"reason": reasons[entry.name], "place": at - count}
            rest.pop(entry.name, None)
            count += 1
    for name, reason in rest.items():
        yield _described(Entry(name, Path(), None)) | {"reason": reason, "place": read}


def _checksum(*values: object) -> int:
    """SQLite does not notice damage within a value. Deflated candidates have a checksum anyway."""
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), checksum)
    return checksum


def _object(fields: Mapping[str, Any]) -> Object:
    box = fields.get("drawn_box")
    return Object(fields["label"], fields["score"], Mask(**fields["mask"]), box and Box(*box))


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
