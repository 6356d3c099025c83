"""A person's verdicts on whole pictures.

A verdict is keyed by its picture's content and carries its own masks, so it outlives renamed
files and new models.
"""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from whatwhere.outputs.class_names import ClassChange, Renaming, added_classes, name_after
from whatwhere.outputs.review_file import (
    LOGGED_AS,
    STANDS,
    ReviewFile,
    StaleDecisionError,
    as_text,
    logged_as,
    next_step,
)
from whatwhere.outputs.statements import Statement
from whatwhere.results import Box, Mask, Object, Result

# Beside max(), SQLite takes the other columns from the row that holds the maximum.
_LATEST = "SELECT content, max(revision), {} FROM log WHERE {} GROUP BY content"
_DECISION = "picture, verdict, labels, objects"
_NOW = "strftime('%Y-%m-%d %H:%M:%f')"


class Verdict(StrEnum):
    """What a person made of a picture's outlines."""

    ACCEPTED = "accepted"
    CORRECTED = "corrected"
    REJECTED = "rejected"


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

    def renamed(self, names: Renaming) -> "Decision":
        """The decision with other names for its classes."""
        return replace(self, labels=names.labels(self.labels), objects=names.objects(self.objects))

    def outlines(self) -> dict[str, Mask]:
        """Each class's objects as one mask."""
        return {
            label: Mask.union(found.mask for found in self.objects if found.label == label)
            for label in dict.fromkeys(found.label for found in self.objects)
        }


class Logged(NamedTuple):
    """The latest decision on a picture, whether or not it stands.

    Attributes:
        made: When, in seconds since 1970.
        statement: What the data said of the picture at the last job, if that is known.
        overruled: If a change to the data has set it aside, what the data said before.
    """

    decision: Decision
    made: float
    statement: Statement | None
    overruled: Statement | None


class Decisions(ReviewFile):
    """The decisions of one results folder. Pictures are named by their content hash."""

    def get(self, content: str) -> Decision | None:
        """The decision that stands on one picture."""
        return next(iter(self._standing(f"AND content = {LOGGED_AS}", content).values()), None)

    def all(self) -> dict[str, Decision]:
        """Every decision that stands."""
        return self._with_twins(self._standing(""))

    def verdicts(self) -> dict[str, Verdict]:
        """Every verdict that stands, without reading any mask."""
        rows = self._read(_LATEST.format("verdict", STANDS))
        with self._sound():
            return self._with_twins({content: Verdict(verdict) for content, _, verdict in rows})

    def corrections(self) -> dict[str, Decision]:
        """What a job can learn from: all but the rejections."""
        return {content: decision for content, decision in self.all().items() if decision.approved}

    def record(self, decisions: Mapping[str, Decision]) -> int:
        """Append one step, whole or not at all, and return its number once it is on the disk.

        Raises:
            StaleDecisionError: A decision's ``revision`` is not the one that stands.
        """
        with self._writing() as log:
            step = next_step(log)
            for content, decision in decisions.items():
                content = logged_as(log, content)
                if _standing_revision(log, content) != decision.revision:
                    raise _decided_elsewhere(decision.picture)
                log.execute(
                    f"INSERT INTO log (step, content, {_DECISION}, made) "
                    f"VALUES (?, ?, ?, ?, ?, ?, {_NOW})",
                    (step, content, *_encode(decision)),
                )
        return step

    def last_step(self) -> int:
        """The number of the latest step that stands, or 0."""
        rows = self._read(f"SELECT coalesce(max(step), 0) FROM log WHERE {STANDS}")
        return int(rows[0][0]) if rows else 0

    def undo(self, step: int | None = None) -> list[str]:
        """Take back a step, by default the latest that stands, and return its pictures.

        Raises:
            StaleDecisionError: One of its pictures has been decided again since.
        """
        return self._mark(self.last_step() if step is None else step, undone=True)

    def redo(self, step: int) -> list[str]:
        """The inverse of ``undo``."""
        return self._mark(step, undone=False)

    def name_class(self, new: str, old: str | None = None) -> None:
        """Add a class, or rename one in every decision so far."""
        with self._writing() as log:
            insert = "INSERT INTO classes SELECT ?, ?, coalesce(max(revision), 0) FROM log"
            log.execute(insert, (old, new))

    def drop_class(self, name: str) -> None:
        """Take back the addition of a class."""
        place = added_classes(self.class_changes())[name]
        with self._writing() as log:
            log.execute("UPDATE classes SET new = '' WHERE rowid = ?", (place + 1,))

    def latest(self) -> dict[str, Logged]:
        """On each picture, the last decision that was not undone."""
        rows = self._read(
            "SELECT latest.*, statements.json, overruled.json "
            f"FROM ({_LATEST.format(f'{_DECISION}, made, revision', 'NOT undone')}) AS latest "
            "LEFT JOIN statements USING (content) LEFT JOIN overruled USING (revision)"
        )
        changes, latest = self.class_changes(), {}
        with self._sound():
            for content, *decision, made, _, statement, overruled in rows:
                latest[content] = Logged(
                    _up_to_date(_decode(*decision), changes),
                    datetime.fromisoformat(f"{made}Z").timestamp(),
                    statement and Statement.from_json(statement, changes),
                    overruled and Statement.from_json(overruled, changes),
                )
        return self._with_twins(latest)

    def pixels(self) -> dict[str, str]:
        """The digests of the decided pictures' pixels, where they are known."""
        return self._with_twins({row[0]: row[1] for row in self._read("SELECT * FROM pixels")})

    def pixels_of(self, content: str) -> str | None:
        """One of ``pixels``."""
        rows = self._read(f"SELECT digest FROM pixels WHERE content = {LOGGED_AS}", content)
        return str(rows[0][0]) if rows else None

    def keep_pixels(self, content: str, pixels: str) -> None:
        """Add to ``pixels``."""
        self._put("pixels", [(content, pixels)])

    def share(self, content: str, twin: str) -> None:
        """Let a picture's decisions, past and future, hold for another file with its pixels."""
        with self._writing() as log:
            log.execute(f"INSERT OR IGNORE INTO twins VALUES (?2, {LOGGED_AS})", (content, twin))

    def note_statements(
        self, statements: Mapping[str, Statement], changes: Sequence[ClassChange]
    ) -> None:
        """Keep what the data says of some pictures, with classes as named after ``changes``."""
        self._put("statements", [(key, each.to_json(changes)) for key, each in statements.items()])

    def noted(self) -> set[str]:
        """The pictures that have a statement."""
        rows = self._read("SELECT content FROM statements")
        return set(self._with_twins(dict.fromkeys(content for (content,) in rows)))

    def drop_idle_statements(self) -> None:
        """No job keeps them true where all of a picture's decisions are undone."""
        idle = "FROM statements WHERE content NOT IN (SELECT content FROM log WHERE NOT undone)"
        if self._read(f"SELECT content {idle}"):
            with self._writing() as log:
                log.execute(f"DELETE {idle}")

    def overrule(self, pictures: Mapping[str, tuple[int, Statement | None]]) -> None:
        """Set aside each picture's decisions up to a revision, with what the data said then.

        With None in the place of that, the decision of that revision stands again.
        """
        changes = self.class_changes()
        with self._writing() as log:
            for content, (revision, statement) in pictures.items():
                if statement is None:
                    log.execute("DELETE FROM overruled WHERE revision = ?", (revision,))
                    continue
                log.execute(
                    "INSERT OR IGNORE INTO overruled SELECT revision, ?2 FROM log "
                    f"WHERE content = {LOGGED_AS} AND revision <= ?3 AND NOT undone",
                    (content, statement.to_json(changes), revision),
                )

    def _put(self, table: str, rows: Sequence[tuple[str, str]]) -> None:
        if rows:
            with self._writing() as log:
                log.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({LOGGED_AS}, ?2)", rows)

    def _standing(self, condition: str, *values: str) -> dict[str, Decision]:
        rows = self._read(_LATEST.format(_DECISION, f"{STANDS} {condition}"), *values)
        changes = self.class_changes() if rows else []
        with self._sound():
            return {row[0]: _up_to_date(_decode(*row[1:]), changes) for row in rows}

    def _mark(self, step: int, *, undone: bool) -> list[str]:
        with self._writing() as log:
            query = "SELECT content, revision, picture FROM log WHERE step = ? AND undone != ?"
            rows = log.execute(f"{query} ORDER BY revision", (step, undone)).fetchall()
            for content, revision, picture in rows:
                if _standing_revision(log, content) > revision:
                    raise _decided_elsewhere(picture)
            log.execute("UPDATE log SET undone = ? WHERE step = ?", (undone, step))
        return list(self._with_twins(dict.fromkeys(content for content, *_ in rows)))


def _standing_revision(log: sqlite3.Connection, content: str) -> int:
    query = f"SELECT coalesce(max(revision), 0) FROM log WHERE content = ? AND {STANDS}"
    return int(log.execute(query, (content,)).fetchone()[0])


def _decided_elsewhere(picture: str) -> StaleDecisionError:
    return StaleDecisionError(f"{picture} was decided elsewhere in the meantime. Look at it again.")


def _up_to_date(decision: Decision, changes: Sequence[ClassChange]) -> Decision:
    if not (later := [change for change in changes if change.revision >= decision.revision]):
        return decision
    return decision.renamed(Renaming({name: name_after(name, later) for name in decision.labels}))


def _encode(decision: Decision) -> tuple[str, str, str, str]:
    objects = [
        {"label": found.label, "mask": found.mask.to_rle(), "drawn_box": found.drawn_box}
        for found in decision.objects
    ]
    picture = as_text(decision.picture)
    return picture, decision.verdict, json.dumps(decision.labels), json.dumps(objects)


def _decode(revision: int, picture: str, verdict: str, labels: str, objects: str) -> Decision:
    found = tuple(map(_object, json.loads(objects)))
    return Decision(picture, Verdict(verdict), tuple(json.loads(labels)), found, revision)


def _object(fields: Mapping[str, Any]) -> Object:
    # A person has vouched for this outline, so no score filter should drop it.
    box = fields.get("drawn_box")
    return Object(fields["label"], 1.0, Mask.from_rle(fields["mask"]), box and Box(*box))
