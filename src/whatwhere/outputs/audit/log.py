"""The audit's answers, as the review's file keeps them. No job learns from them."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from whatwhere.outputs.audit.questions import Answer, AnswerBook, Miss, NamedBox, Question
from whatwhere.outputs.class_names import ClassChange, name_after
from whatwhere.outputs.review_file import ReviewFile
from whatwhere.results import Box


class AuditLog(ReviewFile):
    """Each answer with its whole question. Classes are read under the names that they have now."""

    def book(self) -> AnswerBook:
        """Every answer that has not been undone."""
        rows = self._read("SELECT content, json FROM audit WHERE NOT undone ORDER BY id")
        changes = self.class_changes() if rows else []
        with self._sound():
            return AnswerBook(_decode(content, json.loads(text), changes) for content, text in rows)

    def record(self, question: Question, answer: Answer) -> None:
        """It is on the disk when this returns."""
        with self._writing() as log:
            (changes,) = log.execute("SELECT count(*) FROM classes").fetchone()
            fields = {"boxes": question.boxes, "place": question.place, "after": changes}
            text = json.dumps(fields | asdict(answer))
            log.execute("INSERT INTO audit (content, json) VALUES (?, ?)", (question.content, text))

    def undo(self) -> bool:
        """Take back the latest answer, if there is one."""
        latest = "SELECT max(id) FROM audit WHERE NOT undone"
        if not any(row[0] for row in self._read(latest)):
            return False
        with self._writing() as log:
            log.execute(f"UPDATE audit SET undone = 1 WHERE id = ({latest})")
        return True


def _decode(
    content: str, fields: dict[str, Any], changes: Sequence[ClassChange]
) -> tuple[Question, Answer]:
    later, place = changes[fields["after"] :], fields["place"]
    boxes = tuple(NamedBox(name_after(label, later), Box(*box)) for label, box in fields["boxes"])
    missed = tuple(Miss(name_after(label, later), x, y) for label, x, y in fields["missed"])
    answer = Answer(fields["yes"], missed, fields["halvings"])
    return Question(content, boxes, place and Box(*place)), answer
