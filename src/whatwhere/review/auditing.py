"""One job under audit: the questions as the page shows them, and what the answers say so far."""

import math
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.outputs.assessment import Assessment
from whatwhere.outputs.audit.audit import MARGIN, ROUND, Audit, Sampler
from whatwhere.outputs.audit.comparison import Comparison
from whatwhere.outputs.audit.log import AuditLog
from whatwhere.outputs.audit.measurement import Interval, Scores
from whatwhere.outputs.audit.questions import Answer, Miss, Question
from whatwhere.outputs.audit.stored import inventory_of
from whatwhere.outputs.audit.threshold import propose, threshold_questions
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.findings import with_limits
from whatwhere.outputs.other_model import other_model
from whatwhere.outputs.review_file import StaleDecisionError
from whatwhere.outputs.reviewed import RenamedStore
from whatwhere.outputs.verdict import verdict_on
from whatwhere.runtime.tensors import digest

MEASURE, NARROW, THRESHOLD = "measure", "narrow", "threshold"
"""What the person is after: the figures, those to half the margin, or a better threshold."""

MOST_HALVINGS = 10
CHANGES_SHOWN = 6


class Auditing:
    """The objects of a results folder as they were when it was opened, and the latest answers."""

    def __init__(self, out: Path) -> None:
        self._out, self._log = out, AuditLog(out)
        self._asked: dict[str, Question] = {}
        with RenamedStore(out) as store:
            self._job, self._min_score = store.job, store.min_score
            self._sampler = Sampler(inventory_of(store, Decisions(out).all()))
        contents = self._sampler.inventory.contents
        self._pictures = {content: place for place, content in enumerate(contents)}

    def questions(self, goal: str) -> dict[str, Any]:
        """The next few, and how far the audit has come."""
        audit = self._audit()
        questions, topic = self._next(audit, goal)
        figures = [Interval.of(each) for each in (audit.draws.precision(), audit.draws.recall())]
        return {
            "questions": [self._shown(question) for question in questions[:ROUND]],
            "topic": topic,
            "left": len(questions),
            "objects": audit.tallied.asked,
            "places": audit.searched.asked,
            "margins": [round(100 * each.margin) for each in figures],
            "wanted": round(100 * _margin(goal)),
        }

    def answer(self, request: Mapping[str, Any]) -> None:
        """Record ``{"question", "yes", "missed", "halvings"}``."""
        if (question := self._asked.get(str(request.get("question")))) is None:
            raise StaleDecisionError("Not saved: the objects have changed. Here is what is next.")
        self._log.record(question, _answer(question, request, self._job.classes))

    def undo(self) -> bool:
        return self._log.undo()

    def overview(self) -> dict[str, Any]:
        """The verdict, the figures by class, and what can be done next."""
        audit = self._audit()
        with RenamedStore(self._out) as store:
            assessment = Assessment.of(store, Decisions(self._out).all())
        verdict, measured = verdict_on(assessment, self._out), assessment.measured
        by_class = measured.classes if measured else {}
        return {
            "verdict": {
                "tone": verdict.tone,
                "headline": verdict.headline,
                "findings": [each._asdict() for each in verdict.findings],
                "evidence": verdict.evidence,
            },
            "classes": [[label, *_worded(own)] for label, own in by_class.items()],
            "weakest": measured and measured.weakest,
            "answers": len(audit.book),
            "measured": audit.measurement is not None,
            "open": {
                goal: bool(self._next(audit, goal)[0]) for goal in (MEASURE, NARROW, THRESHOLD)
            },
            "proposal": self._proposal(audit),
            "minScore": self._min_score,
            "hasModel": self._job.kind == "label",
            "changes": self._changes(audit),
        }

    def _audit(self) -> Audit:
        return Audit(self._sampler, self._log.book())

    @cached_property
    def _comparison(self) -> Comparison | None:
        """A damaged earlier model must not stand in the way of this one's audit."""
        if other := other_model(self._out):
            with suppress(WhatwhereError), RenamedStore(other, bound_for=self._out) as store:
                earlier = inventory_of(store, Decisions(self._out).all())
                return Comparison(self._sampler.inventory, earlier)
        return None

    def _next(self, audit: Audit, goal: str) -> tuple[list[Question], str]:
        if not self._job.classes:
            return [], ""
        if questions := audit.next_round(_margin(goal)):
            return questions, "places" if questions[0].place else "objects"
        if goal == THRESHOLD:
            return threshold_questions(audit), "doubtful"
        if goal == MEASURE and self._comparison:
            return self._comparison.questions(audit.book), "changes"
        return [], ""

    def _shown(self, question: Question) -> dict[str, Any]:
        inventory, picture = self._sampler.inventory, self._pictures[question.content]
        self._asked[key := digest(question.content, question.boxes, question.place)] = question
        shown = {
            "id": key,
            "content": question.content,
            "size": inventory.sizes[picture],
            "boxes": question.boxes,
        }
        if not question.place:
            return shown
        found = inventory.objects["label"][inventory.found_in(picture)]
        presence = inventory.presence[picture]
        likelihood = presence * (2 - np.isin(np.arange(len(presence)), found))
        return shown | {
            "parts": [question.part(halvings) for halvings in range(_most_halvings(question) + 1)],
            "likeliest": [inventory.classes[at] for at in np.argsort(-likelihood, kind="stable")],
        }

    def _proposal(self, audit: Audit) -> dict[str, Any] | None:
        if not (audit.measurement and (proposal := propose(audit))):
            return None
        return proposal._asdict() | {"gain": _points(proposal.gain)}

    def _changes(self, audit: Audit) -> dict[str, Any] | None:
        if not ((comparison := self._comparison) and (other := other_model(self._out))):
            return None
        now, earlier, gains = comparison.now, comparison.earlier, comparison.gains(audit)
        return {
            "folder": other.name,
            "came": len(comparison.came),
            "went": len(comparison.went),
            "stayed": comparison.stayed,
            "pictures": len(comparison.changed),
            "examples": [
                {
                    "content": now.contents[own],
                    "size": now.sizes[own],
                    "now": now.named(now.found_in(own)),
                    "other": earlier.named(earlier.found_in(then)),
                }
                for own, then in comparison.changed[:CHANGES_SHOWN]
            ],
            "gains": gains and [_points(each) for each in gains],
            "better": gains and (gains.f1.low > 0) - (gains.f1.high < 0),
        }


class CurrentAuditing:
    """Opens the results folder afresh whenever a job or the review has changed its objects."""

    def __init__(self, out: Path) -> None:
        self._out, self._lock = out, threading.Lock()
        self._opened: tuple[object, Auditing] | None = None

    def __call__(self, edition: str) -> Auditing:
        """``edition`` is that of the review's session."""
        with self._lock:
            stamp = edition, Decisions(self._out).verdicts(), Checks(self._out).stamps()
            if not self._opened or self._opened[0] != stamp:
                self._opened = stamp, Auditing(self._out)
            return self._opened[1]


def _margin(goal: str) -> float:
    return MARGIN / 2 if goal == NARROW else MARGIN


def _most_halvings(question: Question) -> int:
    """A part keeps at least 16 pixels on its longer side."""
    parts = map(question.part, range(1, MOST_HALVINGS + 1))
    return sum(max(x1 - x0, y1 - y0) >= 16 for x0, y0, x1, y1 in parts)


def _answer(question: Question, request: Mapping[str, Any], classes: tuple[str, ...]) -> Answer:
    match request:
        case {"yes": None}:
            return Answer(None)
        case {"yes": bool(yes)} if not question.place:
            return Answer(yes)
        case {"yes": bool(yes), "missed": list(marks), "halvings": int(halvings)} if yes != bool(
            marks
        ) and 0 <= halvings <= _most_halvings(question):
            missed = (_miss(mark, question, halvings, classes) for mark in marks)
            return Answer(yes, tuple(missed), halvings)
    raise UsageError("That is no answer to this question.")


def _miss(mark: object, question: Question, halvings: int, classes: tuple[str, ...]) -> Miss:
    x0, y0, x1, y1 = question.part(halvings)
    match mark:
        case [str(label), int(x) | float(x), int(y) | float(y)] if (
            label in classes and x0 <= x <= x1 and y0 <= y <= y1
        ):
            return Miss(label, x, y)
    raise UsageError(f"{mark!r} is not a class and a point in the place.")


def _worded(scores: Scores) -> list[str]:
    return [with_limits(scores.precision), with_limits(scores.recall), with_limits(scores.f1, "")]


def _points(change: Interval) -> str:
    """As in "+4 (−1 to +9)"."""
    if math.isnan(change.value):
        return "–"
    value, low, high = (f"{round(100 * each):+}".replace("-", "−") for each in change)
    return (value if low == high else f"{value} ({low} to {high})").replace("+0", "0")
