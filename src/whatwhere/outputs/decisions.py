"""A person's verdicts, in a file of their own that no job overwrites.

The file is a log in SQLite: verdicts are appended in steps, undoing marks a step, and nothing is
ever deleted. A verdict is keyed by its picture's content and carries its own masks, so it
outlives renamed files and new models.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from whatwhere.errors import WhatwhereError
from whatwhere.results import Mask, Object, Result
from whatwhere.runtime.atomic import scratch_folder

FILE_NAME = "decisions.sqlite"
FORMAT_VERSION = 1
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
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# Beside max(), SQLite takes the other columns from the row that holds the maximum.
_STANDING = "SELECT content, max(revision), {} FROM log WHERE NOT undone {} GROUP BY content"
_DECISION = "picture, verdict, labels, objects"


class Verdict(StrEnum):
    """What a person made of a picture's outlines."""

    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    REJECTED = "rejected"


class StaleDecisionError(WhatwhereError):
    """The picture was decided elsewhere, as in a second tab, since it was shown."""


@dataclass(frozen=True)
class Decision:
    """One verdict on a whole picture.

    Attributes:
        picture: The picture's name at the time, for people who read the file.
        labels: The classes that it shows; empty for none of them.
        objects: What was accepted or corrected, at the picture's original size.
        revision: Its place in the log. A new decision holds that of the one it replaces, or 0.
    """

    picture: str
    verdict: Verdict
    labels: tuple[str, ...] = ()
    objects: tuple[Object, ...] = ()
    revision: int = 0

    @property
    def approved(self) -> bool:
        """Whether the person vouches for the labels and objects. A rejection says neither."""
        return self.verdict is not Verdict.REJECTED

    def apply(self, result: Result) -> Result:
        """The result as the person left it. A rejected picture keeps its labels and no objects."""
        if not self.approved:
            return replace(result, objects=())
        return replace(result, labels=self.labels, objects=self.objects)

    def outlines(self) -> dict[str, Mask]:
        """Each class's objects as one mask."""
        return {
            label: Mask.union(found.mask for found in self.objects if found.label == label)
            for label in dict.fromkeys(found.label for found in self.objects)
        }


class Decisions:
    """The decisions of one results folder. Any number of threads and processes may share them.

    Pictures are named by their content hash. Reading never creates the file.
    """

    def __init__(self, out: Path) -> None:
        self.path = out / FILE_NAME

    def get(self, content: str) -> Decision | None:
        """The decision that stands on one picture."""
        rows = self._read(_STANDING.format(_DECISION, "AND content = ?"), content)
        with self._sound():
            return _decode(*rows[0][1:]) if rows else None

    def all(self) -> dict[str, Decision]:
        """Every decision that stands."""
        rows = self._read(_STANDING.format(_DECISION, ""))
        with self._sound():
            return {row[0]: _decode(*row[1:]) for row in rows}

    def verdicts(self) -> dict[str, Verdict]:
        """Every verdict that stands, without reading any mask."""
        rows = self._read(_STANDING.format("verdict", ""))
        with self._sound():
            return {content: Verdict(verdict) for content, _, verdict in rows}

    def corrections(self, classes: Collection[str]) -> dict[str, Decision]:
        """What a job on ``classes`` can learn from: not rejections, nor classes since renamed."""
        return {
            content: decision
            for content, decision in self.all().items()
            if decision.approved and all(label in classes for label in decision.labels)
        }

    def record(self, decisions: Mapping[str, Decision]) -> None:
        """Append one step, whole or not at all. It is on the disk when this returns.

        Raises:
            StaleDecisionError: A decision's ``revision`` is not the one that stands.
        """
        with self._writing() as log:
            (step,) = log.execute("SELECT coalesce(max(revision), 0) + 1 FROM log").fetchone()
            for content, decision in decisions.items():
                (standing,) = log.execute(
                    "SELECT coalesce(max(revision), 0) FROM log WHERE content = ? AND NOT undone",
                    (content,),
                ).fetchone()
                if standing != decision.revision:
                    raise StaleDecisionError(
                        f"{decision.picture} was decided elsewhere in the meantime. "
                        "Look at it again."
                    )
                log.execute(
                    f"INSERT INTO log (step, content, {_DECISION}) VALUES (?, ?, ?, ?, ?, ?)",
                    (step, content, *_encode(decision)),
                )

    def undo(self) -> list[str]:
        """Take back the latest step that stands, and return its pictures."""
        with self._writing() as log:
            latest = "step = (SELECT max(step) FROM log WHERE NOT undone)"
            rows = log.execute(f"SELECT content FROM log WHERE {latest} ORDER BY revision")
            contents = [content for (content,) in rows]
            log.execute(f"UPDATE log SET undone = 1 WHERE {latest}")
        return contents

    def _read(self, query: str, *values: str) -> Sequence[sqlite3.Row]:
        if not self.path.exists():
            return []
        with self._connected() as log:
            self._check_format(log)
            return log.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            self._create()
        with self._connected() as log:
            # EXTRA also syncs the folder, so that a power cut cannot bring the journal back.
            log.execute("PRAGMA synchronous = EXTRA")
            log.execute("BEGIN IMMEDIATE")
            self._check_format(log)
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

    def _check_format(self, log: sqlite3.Connection) -> None:
        (version,) = log.execute("PRAGMA user_version").fetchone()
        if not version:
            raise WhatwhereError(
                f"{self.path} is empty, so any review that it held is lost. Restore it from a "
                "backup, or delete it to go on without."
            )
        if version > FORMAT_VERSION:
            raise WhatwhereError(
                f"{self.path} has format {version}, and this whatwhere reads up to "
                f"{FORMAT_VERSION}. Upgrade whatwhere."
            )


def _encode(decision: Decision) -> tuple[str, str, str, str]:
    objects = [{"label": found.label, "mask": found.mask.to_rle()} for found in decision.objects]
    # A file name need not be valid Unicode, and SQLite's text must be.
    picture = decision.picture.encode(errors="replace").decode()
    return picture, decision.verdict, json.dumps(decision.labels), json.dumps(objects)


def _decode(revision: int, picture: str, verdict: str, labels: str, objects: str) -> Decision:
    # A person has vouched for these outlines, so no score filter should drop them.
    found = (Object(o["label"], 1.0, Mask.from_rle(o["mask"])) for o in json.loads(objects))
    return Decision(picture, Verdict(verdict), tuple(json.loads(labels)), tuple(found), revision)
