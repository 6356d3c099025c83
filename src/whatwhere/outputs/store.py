"""The results store: one SQLite file, written once and then only read."""

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np

from whatwhere.data.dataset import Entry, file_of
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.records import Job, Record, Skipped, Suspect
from whatwhere.results import Candidate, Mask, Object, Result

FILE_NAME = "results.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"wtwr")

# Candidates are most of the bytes, and have their own table so that a scan never pages them in.
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE summary (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY, digest TEXT NOT NULL, json TEXT NOT NULL,
    scores BLOB NOT NULL, held_out BLOB
);
CREATE TABLE candidates (id INTEGER PRIMARY KEY, deflated_json BLOB NOT NULL);
"""
_PAGE = 256


class Store:
    """A finished job, read from its results folder. Threads may share it.

    Pictures are numbered from 0 in the user's order: ``store[i]`` is one with its candidates,
    and ``store.records()`` streams them all without.
    """

    def __init__(self, out: Path) -> None:
        self.out = out
        self._path = out / FILE_NAME
        if out.is_file() and out.with_name(FILE_NAME).is_file():
            raise WhatwhereError(f"{out} is a file. Give its results folder, {out.parent}.")
        if not self._path.is_file():
            raise WhatwhereError(
                f"{out} is not a results folder: it has no {FILE_NAME}. "
                "Make one with `whatwhere label DATA -o OUT`."
            )
        self._lock = threading.Lock()
        address = f"{self._path.absolute().as_uri()}?immutable=1"
        self._connection = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            self._check_format()
            summary = {name: json.loads(text) for name, text in self._rows("SELECT * FROM summary")}
            self._length: int = self._rows("SELECT coalesce(max(id) + 1, 0) FROM pictures")[0][0]
        except WhatwhereError:
            self.close()
            raise
        self.job = _job(summary["job"], out)
        self.skipped = tuple(Skipped(**fields) for fields in summary["skipped"])
        self.suspects = tuple(Suspect(**_with_tuples(fields)) for fields in summary["suspects"])

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Record:
        if not 0 <= index < self._length:
            raise IndexError(index)
        (row,) = self._rows("SELECT * FROM pictures JOIN candidates USING (id) WHERE id = ?", index)
        return self._record(*row[1:])

    def records(self) -> Iterator[Record]:
        """Every picture, in order, without its candidates."""
        query = "SELECT * FROM pictures WHERE id >= ? ORDER BY id LIMIT ?"
        for first in range(0, self._length, _PAGE):
            yield from (self._record(*row[1:]) for row in self._rows(query, first, _PAGE))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise WhatwhereError(f"{self._path} is damaged: {error}. Run the job again.") from error

    def _check_format(self) -> None:
        if self._rows("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise WhatwhereError(f"{self._path} was not written by whatwhere.")
        [(version,)] = self._rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise WhatwhereError(
                f"{self._path} has format {version}, and this whatwhere reads up to "
                f"{FORMAT_VERSION}. Upgrade whatwhere."
            )

    def _record(
        self, digest: str, text: str, scores: bytes, held_out: bytes | None, deflated: bytes = b""
    ) -> Record:
        row = json.loads(text)
        given = None if row["given"] is None else frozenset(row["given"])
        entry = Entry(row["name"], self.job.root / row["path"], given, row["group"], row["columns"])
        candidates = json.loads(zlib.decompress(deflated)) if deflated else []
        result = Result(
            picture=row["name"],
            width=row["width"],
            height=row["height"],
            labels=tuple(row["labels"]),
            scores=self._by_class(scores),
            objects=tuple(map(_object, row["objects"])),
            unusual=_object(row["unusual"]) if row["unusual"] else None,
            candidates=tuple(Candidate(Mask(**c["mask"]), c["scores"]) for c in candidates),
        )
        return Record(entry, digest, result, self._by_class(held_out) if held_out else None)

    def _by_class(self, blob: bytes) -> dict[str, float]:
        return dict(zip(self.job.classes, np.frombuffer(blob, "<f8").tolist(), strict=True))


class StoreWriter:
    """Streams records into a new store. ``suspects`` are stored with them at the end."""

    def __init__(self, path: Path, classes: Sequence[str], root: Path) -> None:
        self.path = path
        self.suspects: list[Suspect] = []
        self._classes = classes
        self._root = root.absolute()
        self._count = 0
        self._connection = sqlite3.connect(path)
        self._connection.executescript(_SCHEMA)

    def __len__(self) -> int:
        return self._count

    def add(self, record: Record, candidates: bytes) -> None:
        """Append a picture, with its candidates from ``deflate``."""
        entry, result = record.entry, record.result
        path = file_of(entry.path).absolute()
        path = path.relative_to(self._root) if path.is_relative_to(self._root) else path
        row = {
            "name": entry.name,
            "path": path.as_posix(),
            "given": None if entry.labels is None else sorted(entry.labels),
            "group": entry.group,
            "columns": dict(entry.columns),
            "width": result.width,
            "height": result.height,
            "labels": result.labels,
            "objects": [asdict(found) for found in result.objects],
            "unusual": asdict(result.unusual) if result.unusual else None,
        }
        scores = self._blob(result.scores)
        held_out = None if record.held_out is None else self._blob(record.held_out)
        self._connection.execute(
            "INSERT INTO pictures VALUES (?, ?, ?, ?, ?)",
            (self._count, record.digest, json.dumps(row), scores, held_out),
        )
        self._connection.execute("INSERT INTO candidates VALUES (?, ?)", (self._count, candidates))
        self._count += 1

    def finish(self, job: Job, out: Path, skipped: Iterable[Skipped]) -> None:
        """Add what is known only at the end, and close. The store will lie in ``out``."""
        suspects = sorted(self.suspects, key=lambda suspect: -suspect.score)
        root = job.root.absolute()
        same_drive = root.drive == out.absolute().drive
        roots = {
            "root": root.as_posix(),
            "root_from_out": Path(os.path.relpath(root, out) if same_drive else root).as_posix(),
        }
        summary = {
            "job": vars(job) | roots,
            "skipped": [vars(picture) for picture in skipped],
            "suspects": [vars(picture) for picture in suspects],
        }
        self._connection.executemany(
            "INSERT INTO summary VALUES (?, ?)",
            [(name, json.dumps(value, default=dict)) for name, value in summary.items()],
        )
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


def _job(fields: dict[str, Any], out: Path) -> Job:
    # Pictures and results that were moved together still find each other.
    root, moved = Path(fields.pop("root")), (out / fields.pop("root_from_out")).resolve()
    return Job(root=moved if moved.exists() and not root.exists() else root, **_with_tuples(fields))


def _object(fields: Mapping[str, Any]) -> Object:
    return Object(fields["label"], fields["score"], Mask(**fields["mask"]))


def _with_tuples(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
