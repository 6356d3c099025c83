"""One job under review: its queue, its pictures as the page shows them, and the verdicts."""

import io
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from PIL import Image

from whatwhere.data.pictures import Picture, content_digest, read_picture
from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.outputs.decisions import Decision, Decisions, StaleDecisionError, Verdict
from whatwhere.outputs.records import Record
from whatwhere.outputs.report.overlay import colour, outline_path
from whatwhere.outputs.store import Store
from whatwhere.results import Result
from whatwhere.review import queue
from whatwhere.review.edits import Draft
from whatwhere.review.segments import Segments
from whatwhere.runtime.tensors import digest

IMAGE_PIXELS = {"small": 150_000, "large": 3_000_000}
CANVAS_PIXELS = 1_000_000
DIGIT_KEYS = 9


class UnknownPictureError(WhatwhereError):
    """The page asked for a picture that is not one of the job's."""


@dataclass(frozen=True)
class View:
    """A picture with the decision that stands on it, if any, laid over the model's answer."""

    record: Record
    decision: Decision | None

    @property
    def result(self) -> Result:
        """A rejected picture still shows what was rejected, to be corrected after all."""
        if self.decision and self.decision.approved:
            return self.decision.apply(self.record.result)
        return replace(self.record.result, labels=queue.proposed_labels(self.record))

    @property
    def revision(self) -> int:
        return self.decision.revision if self.decision else 0

    @property
    def token(self) -> str:
        """Changes with anything that the person saw, or that their edits refer to."""
        result = self.result
        masks = [o.mask.counts for o in result.objects], [c.mask.counts for c in result.candidates]
        return digest(self.revision, result.labels, [o.label for o in result.objects], masks)


class ReviewSession:
    """A results folder as it was when opened. Pictures are named by their content hash."""

    def __init__(self, out: Path) -> None:
        self._store = Store(out, hold=False)
        self._decisions = Decisions(out)
        self._queue = queue.least_sure_first(self._store.records())
        self._segments = lru_cache(maxsize=4)(self._segments_of)
        self.classes = self._store.job.classes

    def is_outdated(self) -> bool:
        """Whether a job has replaced the results since they were opened."""
        return self._store.is_replaced()

    def queue(self, label: str = "", state: str = queue.UNDECIDED) -> list[str]:
        """The pictures of one class, or of all, in one of ``STATES``, least sure first."""
        verdicts = self._decisions.verdicts()
        corrections = self._decisions.corrections(self.classes) if label else {}
        return [
            content
            for content, item in self._queue.items()
            if state in (queue.ANY_STATE, verdicts.get(content, queue.UNDECIDED))
            and (not label or label in corrections.get(content, item).labels)
        ]

    def tally(self) -> dict[str, int]:
        """How many pictures are in each state."""
        return queue.tally(self._queue, self._decisions.verdicts())

    def view(
        self, content: str, seen: str | None = None, edits: Sequence[Mapping[str, Any]] = ()
    ) -> dict[str, Any]:
        """What the page needs to draw a picture, after ``edits`` to it as it was ``seen``."""
        view = self._view(content, seen)
        draft = self._draft(view, edits)
        result, given = view.result, view.record.entry.labels
        scale = min(1, (CANVAS_PIXELS / (result.width * result.height)) ** 0.5)
        canvas = max(1, round(scale * result.width)), max(1, round(scale * result.height))
        probabilities = view.record.held_out or result.scores
        likeliest = sorted(self.classes, key=lambda label: -probabilities[label])
        colours = {label: colour(index) for index, label in enumerate(self.classes)}
        return {
            "content": content,
            "seen": view.token,
            "name": result.picture,
            "state": view.decision.verdict if view.decision else queue.UNDECIDED,
            "given": None if given is None else sorted(given),
            "labels": draft.labels,
            "canvas": canvas,
            "objects": [
                {
                    "label": found.label,
                    "score": found.score,
                    "colour": colours.get(found.label, colour(-1)),
                    "path": outline_path(found.mask, *canvas),
                }
                for found in draft.objects
            ],
            "sizes": draft.sizes,
            "likeliest": likeliest[0],
            # With few classes each keeps its key from picture to picture.
            "choices": self.classes if len(likeliest) <= DIGIT_KEYS else likeliest[:DIGIT_KEYS],
        }

    def image(self, content: str, size: str) -> bytes:
        """The upright picture as a JPEG, whatever its own format, at one of ``IMAGE_PIXELS``."""
        jpeg = io.BytesIO()
        pixels = _read(self._record(content), IMAGE_PIXELS[size]).pixels
        Image.fromarray(pixels).save(jpeg, "JPEG", quality=92, subsampling=0)
        return jpeg.getvalue()

    def decide(self, requests: Sequence[Mapping[str, Any]]) -> None:
        """Record one step of verdicts: ``{"content", "seen", "verdict", "edits"}`` for each."""
        decisions = {}
        for request in requests:
            match request:
                case {"content": str(content), "seen": str(seen), "verdict": "rejected"}:
                    view = self._view(content, seen)
                    name, revision = view.record.entry.name, view.revision
                    decisions[content] = Decision(name, Verdict.REJECTED, revision=revision)
                case {
                    "content": str(content),
                    "seen": str(seen),
                    "verdict": "accepted",
                    "edits": list(edits),
                }:
                    decisions[content] = self._approval(self._view(content, seen), edits)
                case _:
                    raise UsageError(f"{request!r} is not a decision.")
        self._decisions.record(decisions)

    def undo(self) -> list[str]:
        """Take back the latest step, and return those of its pictures that the job has."""
        return [content for content in self._decisions.undo() if content in self._queue]

    def _approval(self, view: View, edits: Sequence[Mapping[str, Any]]) -> Decision:
        result = self._draft(view, edits).result
        was_corrected = view.decision and view.decision.verdict is Verdict.CORRECTED
        verdict = Verdict.CORRECTED if edits or was_corrected else Verdict.ACCEPTED
        return Decision(result.picture, verdict, result.labels, result.objects, view.revision)

    def _record(self, content: str) -> Record:
        if content not in self._queue:
            raise UnknownPictureError("This job has no such picture. Reload the page.")
        return self._store[self._queue[content].number]

    def _view(self, content: str, seen: str | None) -> View:
        view = View(self._record(content), self._decisions.get(content))
        if seen not in (None, view.token):
            raise StaleDecisionError(
                f"Not saved: {view.record.entry.name} was changed by another tab or a new job. "
                "Here it is as it stands now."
            )
        return view

    def _draft(self, view: View, edits: Sequence[Mapping[str, Any]]) -> Draft:
        draft = Draft(view.result, self._segments(view.record.digest), self.classes)
        for edit in edits:
            draft.apply(edit)
        return draft

    def _segments_of(self, content: str) -> Segments:
        record = self._record(content)
        return Segments(record.result, partial(_read, record))


class CurrentSession:
    """Opens the results folder afresh whenever a job has replaced its store."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._lock = threading.Lock()
        self._session = ReviewSession(out)

    def __call__(self) -> ReviewSession:
        with self._lock:
            if self._session.is_outdated():
                self._session = ReviewSession(self._out)
            return self._session


def _read(record: Record, max_pixels: int) -> Picture:
    """The job's picture, and never another that has since taken its name."""
    path = record.entry.path
    picture = read_picture(path, max_pixels)
    if content_digest(path) != record.digest:
        raise PictureError(f"{path} has changed since the job read it. Run the job again.")
    return picture
