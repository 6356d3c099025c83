"""What a person has said in a review, in a file of its own that no job overwrites.

The file is a log in SQLite: acts are appended in steps, undoing marks a step, and nothing is ever
deleted. Its tables are:

- ``log``: verdicts on whole pictures.
- ``checks``: verdicts on single objects. They are numbered in the same steps.
- ``audit``: the answers of an audit, which measure the objects and change none.
- ``classes``: those added or renamed. Verdicts are read under the names that they have now.
- ``pixels``: the digest of each reviewed picture's pixels.
- ``twins``: later files with those same pixels, for which its verdicts hold too.
- ``statements``: what the data last said of each decided picture.
- ``overruled``: verdicts that a later change to the data has set aside, with what it said before.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from whatwhere.errors import WhatwhereError
from whatwhere.model.migrations import DECISIONS_FORMAT, migrate_decisions
from whatwhere.outputs.class_names import ClassChange
from whatwhere.runtime.atomic import scratch_folder

FILE_NAME = "decisions.sqlite"
LOCK_WAIT_SECONDS = 30

_SCHEMA = (
    """CREATE TABLE log (
        revision INTEGER PRIMARY KEY,
        step INTEGER NOT NULL,
        content TEXT NOT NULL,
        picture TEXT NOT NULL,
        verdict TEXT NOT NULL,
        labels TEXT NOT NULL,
        objects TEXT NOT NULL,
        made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        undone INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX standing ON log (content, revision, verdict) WHERE NOT undone",
    "CREATE TABLE classes (old TEXT, new TEXT NOT NULL, revision INTEGER)",
    "CREATE TABLE pixels (content TEXT PRIMARY KEY, digest TEXT NOT NULL)",
    "CREATE TABLE twins (content TEXT PRIMARY KEY, logged_as TEXT NOT NULL)",
    "CREATE TABLE statements (content TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE overruled (revision INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    """CREATE TABLE checks (
        id INTEGER PRIMARY KEY,
        step INTEGER NOT NULL,
        content TEXT NOT NULL,
        picture TEXT NOT NULL,
        json TEXT NOT NULL,
        undone INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX checked ON checks (content) WHERE NOT undone",
    """CREATE TABLE audit (
        id INTEGER PRIMARY KEY,
        content TEXT NOT NULL,
        json TEXT NOT NULL,
        undone INTEGER NOT NULL DEFAULT 0
    )""",
    f"PRAGMA user_version = {DECISIONS_FORMAT}",
)
STANDS = "NOT undone AND revision NOT IN (SELECT revision FROM overruled)"
LOGGED_AS = "coalesce((SELECT logged_as FROM twins WHERE content = ?1), ?1)"

T = TypeVar("T")


class StaleDecisionError(WhatwhereError):
    """The picture was decided elsewhere, as in a second tab, since it was shown."""


class ReviewFile:
    """Any number of threads and processes may share it. Reading never creates it."""

    def __init__(self, out: Path) -> None:
        self.path = out / FILE_NAME

    def class_changes(self) -> list[ClassChange]:
        """The classes that were added or renamed, in order."""
        return [ClassChange(*row) for row in self._read("SELECT * FROM classes ORDER BY rowid")]

    def _with_twins(self, found: dict[str, T]) -> dict[str, T]:
        twins = self._read("SELECT * FROM twins") if found else []
        return found | {twin: found[first] for twin, first in twins if first in found}

    def _read(self, query: str, *values: str) -> Sequence[sqlite3.Row]:
        if not self.path.exists():
            return []
        with self._connected() as log:
            # A writer must not raise the format between the two.
            log.execute("BEGIN")
            migrate_decisions(log, self._format(log), for_good=False)
            return log.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            self._create()
        with self._connected() as log:
            # EXTRA also syncs the folder, so that a power cut cannot bring the journal back.
            log.execute("PRAGMA synchronous = EXTRA")
            log.execute("BEGIN IMMEDIATE")
            migrate_decisions(log, self._format(log), for_good=True)
            yield log
            log.execute("COMMIT")

    def _create(self) -> None:
        """The file appears with its tables in it, so an empty one is always a damaged one."""
        with self._sound(), scratch_folder(self.path.parent) as scratch:
            with closing(sqlite3.connect(scratch / FILE_NAME)) as log:
                log.executescript(";".join(_SCHEMA))
            try:
                self.path.hardlink_to(scratch / FILE_NAME)
            except OSError:
                # Another writer was first, or the disk has no links.
                if not self.path.exists():
                    (scratch / FILE_NAME).rename(self.path)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        connect = partial(sqlite3.connect, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
        with self._sound(), closing(connect(self.path)) as log:
            yield log

    @contextmanager
    def _sound(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, LookupError, TypeError) as error:
            raise WhatwhereError(
                f"{self.path}: {error}. Check that the disk has room and that the file is "
                "writable; if it is damaged, restore it from a backup or move it away."
            ) from error

    def _format(self, log: sqlite3.Connection) -> int:
        """The file's format, which must be one that can be read."""
        (version,) = log.execute("PRAGMA user_version").fetchone()
        if not version:
            raise WhatwhereError(
                f"{self.path} is empty, so any review that it held is lost. Restore it from a "
                "backup, or delete it to go on without."
            )
        if version > DECISIONS_FORMAT:
            raise WhatwhereError(
                f"{self.path} has format {version}, and this whatwhere reads up to "
                f"{DECISIONS_FORMAT}. Upgrade whatwhere."
            )
        return int(version)


def next_step(log: sqlite3.Connection) -> int:
    """A number above that of every step so far."""
    steps = "SELECT max(step) AS step FROM log UNION ALL SELECT max(step) FROM checks"
    return int(log.execute(f"SELECT coalesce(max(step), 0) + 1 FROM ({steps})").fetchone()[0])


def logged_as(log: sqlite3.Connection, content: str) -> str:
    """The digest under which a file's acts are kept: its own, or that of its first twin."""
    return str(log.execute(f"SELECT {LOGGED_AS}", (content,)).fetchone()[0])


def as_text(name: str) -> str:
    """A file name need not be valid Unicode, and SQLite's text must be."""
    return name.encode(errors="replace").decode()
