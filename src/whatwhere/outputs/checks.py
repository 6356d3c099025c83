"""A person's verdicts on single objects, as the review's file keeps them.

Each carries its own mask, so it outlives the model that found the object.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from whatwhere.outputs.class_names import ClassChange, name_after
from whatwhere.outputs.records import Check
from whatwhere.outputs.review_file import LOGGED_AS, ReviewFile, as_text, next_step
from whatwhere.results import Box, Mask, Object


class Checks(ReviewFile):
    """The checks of one results folder. Pictures are named by their content hash."""

    def get(self, content: str) -> tuple[Check, ...]:
        """Those that stand on one picture: the latest on each object, oldest first."""
        return next(iter(self._standing(f"AND content = {LOGGED_AS}", content).values()), ())

    def all(self) -> dict[str, tuple[Check, ...]]:
        """``get`` for every picture that has any."""
        return self._with_twins(self._standing(""))

    def pictures(self) -> dict[str, str]:
        """The names that the pictures with checks had at the time."""
        return self._by_picture("min(picture)")

    def stamps(self) -> dict[str, str]:
        """For each picture with checks, a text that changes when they do. No mask is read."""
        return self._by_picture("group_concat(id)")

    def classes(self) -> set[str]:
        """Those that objects have been accepted as."""
        return {check.label for own in self.all().values() for check in own if check.label}

    def record(self, checks: Iterable[tuple[str, str, Check]]) -> int:
        """Append one step, and return its number. Each comes after its picture's hash and name."""
        with self._writing() as log:
            step = next_step(log)
            (changes,) = log.execute("SELECT count(*) FROM classes").fetchone()
            log.executemany(
                f"INSERT INTO checks (content, step, picture, json) VALUES ({LOGGED_AS}, ?, ?, ?)",
                (
                    (content, step, as_text(name), json.dumps(asdict(check) | {"after": changes}))
                    for content, name, check in checks
                ),
            )
        return step

    def last_step(self) -> int:
        """The number of the latest step that stands, or 0."""
        rows = self._read("SELECT coalesce(max(step), 0) FROM checks WHERE NOT undone")
        return int(rows[0][0]) if rows else 0

    def of_step(self, step: int) -> list[tuple[str, Check]]:
        """Each with its picture. There are none if the step is one of whole pictures."""
        rows = self._read("SELECT content, json FROM checks WHERE step = ? ORDER BY id", str(step))
        changes = self.class_changes()
        with self._sound():
            return [(content, _decode(text, changes)) for content, text in rows]

    def mark(self, step: int, *, undone: bool) -> None:
        """Take back a step, or let it stand again."""
        with self._writing() as log:
            log.execute("UPDATE checks SET undone = ? WHERE step = ?", (undone, step))

    def _by_picture(self, column: str) -> dict[str, str]:
        query = f"SELECT content, {column} FROM checks WHERE NOT undone GROUP BY content"
        return self._with_twins({row[0]: row[1] for row in self._read(query)})

    def _standing(self, condition: str, *values: str) -> dict[str, tuple[Check, ...]]:
        query = f"SELECT content, json FROM checks WHERE NOT undone {condition} ORDER BY id"
        rows = self._read(query, *values)
        changes = self.class_changes() if rows else []
        latest = defaultdict[str, dict[tuple[str, Mask], Check]](dict)
        with self._sound():
            for content, text in rows:
                check = _decode(text, changes)
                latest[content].pop(key := (check.found.label, check.found.mask), None)
                latest[content][key] = check
        return {content: tuple(own.values()) for content, own in latest.items()}


def _decode(text: str, changes: Sequence[ClassChange]) -> Check:
    """With its classes under the names that they have now."""
    fields = json.loads(text)
    found, later = fields["found"], changes[fields["after"] :]
    mask, box = Mask(**found["mask"]), found["drawn_box"]
    return Check(
        Object(name_after(found["label"], later), found["score"], mask, box and Box(*box)),
        fields["label"] and name_after(fields["label"], later),
        fields["was_double"],
    )
