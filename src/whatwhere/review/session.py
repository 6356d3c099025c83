"""One job under review: its queue, its pictures as the page shows them, and the verdicts."""

import io
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whatwhere.arrays import Pixels
from whatwhere.data.labels import check_classes, tidy
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.class_names import added_classes, lasting_order
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.origin import renaming_of
from whatwhere.outputs.records import Record
from whatwhere.outputs.review_file import StaleDecisionError
from whatwhere.outputs.same_pixels import remember_pixels
from whatwhere.outputs.stated import statements_in
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Object
from whatwhere.review import queue
from whatwhere.review.canvas import OVERVIEW_PIXELS, crop
from whatwhere.review.crops import Crops
from whatwhere.review.draft import Draft
from whatwhere.review.edits import Edit
from whatwhere.review.finder import latest_of_each_class
from whatwhere.review.object_grid import ObjectGrid
from whatwhere.review.queue import QueueItem
from whatwhere.review.view import View
from whatwhere.review.window import Window
from whatwhere.review.workbench import Context, Workbench, read_unchanged

IMAGE_PIXELS = {"small": 150_000, "large": OVERVIEW_PIXELS}
PART_PIXELS = 9_000_000
LONGEST_CLASS_NAME = 100
SIZED_PICTURES, SMALL = 200, 0.1
"""A class's small objects are this quantile of its areas, in so many pictures."""

PATIENCE = 0.3
"""Seconds that the page waits for decided pictures to be decoded. The rest is done behind it."""

_BEHIND, _DECODING = ThreadPoolExecutor(1), threading.Lock()


class UnknownPictureError(WhatwhereError):
    """The page asked for a picture that is not one of the job's."""


class ReviewSession:
    """A results folder as it was when opened. Pictures are named by their content hash.

    Attributes:
        classes: In an order that learning never changes, so each keeps its key and its colour.
        unlearned: The classes that were added here, and that the job does not know.
    """

    def __init__(self, out: Path, workbench: Workbench | None = None) -> None:
        self._store = Store(out, hold=False)
        self._decisions = Decisions(out)
        self._checks = Checks(out)
        self._changes = self._decisions.class_changes()
        self.job = self._store.job
        self.workbench = workbench or Workbench(self.job, self._decisions)
        self._names = renaming_of(out, self.job.classes, self._changes)
        self._queue = queue.least_sure_first(self._records())
        learned, added = self._names.labels(self.job.classes), added_classes(self._changes)
        known = lasting_order(learned, self._changes)
        self.classes = tuple(dict.fromkeys([*known, *sorted(self._decided_classes())]))
        self.unlearned = added.keys() - set(learned)
        crops, describer = Crops(self._decisions, self.job.scale), self.workbench.describer
        self.objects = ObjectGrid(
            self._queue, self._plain_record, self._records, self._decisions, crops, describer
        )
        self._remember(self._decisions.verdicts().keys() - self._decisions.pixels().keys())

    def is_outdated(self) -> bool:
        """Whether a job has replaced the results, or the classes have changed."""
        return self._store.is_replaced() or self._decisions.class_changes() != self._changes

    def queue(
        self, label: str = "", state: str = queue.UNDECIDED, search: str = "", order: str = ""
    ) -> list[str]:
        """The pictures of a class, in one of ``STATES`` and with some words in their names."""
        states = queue.states(self._queue, self._decisions.verdicts())
        corrections = self._decisions.corrections() if label else {}
        return [
            content
            for content, item in queue.ordered(self._queue, order)
            if state in (queue.ANY_STATE, states[content])
            and (not label or label in corrections.get(content, item).labels)
            and item.matches(search)
        ]

    def tally(self) -> dict[str, int]:
        """How many pictures are in each state."""
        return queue.tally(queue.states(self._queue, self._decisions.verdicts()))

    def view(
        self, content: str, seen: str | None = None, edits: Sequence[Edit] = ()
    ) -> dict[str, Any]:
        """What the page needs to draw a picture, after ``edits`` to it as it was ``seen``."""
        view = self._edited(content, seen) or self._view(content, seen)
        return view.to_json(self._replay(view, edits), self.classes)

    def prepare(self, content: str, request: Edit) -> None:
        """Do the slow part of the first click on a picture, and with ``alike`` of a search."""
        record = self._record(content)
        editor = self.workbench.editor(record, self.context(content))
        editor.prepare(request)
        if request.get("alike"):
            self.workbench.finder.appearance(record, editor.canvas.whole)

    def image(self, content: str, size: str) -> bytes:
        """The upright picture as a JPEG, whatever its own format, at one of ``IMAGE_PIXELS``."""
        path = self._record(content).entry.path
        picture = read_unchanged(self._decisions, self.job.scale, path, content, IMAGE_PIXELS[size])
        return _jpeg(picture.pixels)

    def part(self, content: str, box: Box) -> bytes:
        """A box of the picture as a JPEG, in its own pixels if they are not too many."""
        record = self._record(content)
        width, height = record.result.width, record.result.height
        if not (0 <= box.x0 < box.x1 <= width and 0 <= box.y0 < box.y1 <= height):
            raise UsageError(f"{list(box)} is no box in the picture.")
        return _jpeg(crop(self.workbench.reader(record), Window(box, width, height), PART_PIXELS))

    def decide(self, requests: Sequence[Mapping[str, Any]]) -> int:
        """Record one step of verdicts: ``{"content", "seen", "verdict", "edits"}`` for each.

        ``"over"`` is the ``seen`` of a later decision that the person has chosen to replace.
        """
        decisions = {}
        for request in requests:
            match request:
                case {"content": str(content), "seen": str(seen), "verdict": "rejected"}:
                    view = self._view(content, request.get("over") or seen)
                    name, revision = view.record.entry.name, view.revision
                    decisions[content] = Decision(name, Verdict.REJECTED, revision=revision)
                case {
                    "content": str(content),
                    "seen": str(seen),
                    "verdict": "accepted",
                    "edits": list(edits),
                }:
                    decisions[content] = self._approval(content, seen, edits, request.get("over"))
                case _:
                    raise UsageError(f"{request!r} is not a decision.")
        step = self._decisions.record(decisions)
        self._remember(decisions)
        return step

    def check(self, seen: Mapping[str, str], *, keep: bool, label: object = None) -> int:
        """``ObjectGrid.check``, for a ``label`` as the page sent it."""
        if not (label is None or (isinstance(label, str) and label in self.classes)):
            raise UsageError(f"This job has no class {label!r}.")
        step = self.objects.check(seen, keep=keep, label=label)
        # This may take minutes, so Ctrl-C does not wait. The next job takes any that are left.
        contents = {name.partition(".")[0] for name in seen}
        threading.Thread(target=self._keep_pixels, args=(contents,), daemon=True).start()
        return step

    def undo(self, step: int | None = None) -> dict[str, Any]:
        """Take back a step, or the latest. Returns it, with its pictures or its objects."""
        if step is None:
            step = max(self._decisions.last_step(), self._checks.last_step())
        return self._mark(step, undone=True)

    def redo(self, step: int) -> dict[str, Any]:
        """The inverse of ``undo``."""
        return self._mark(step, undone=False)

    def name_class(self, name: str, old: str | None = None) -> str:
        """Add a class, or rename one. Returns the name as it is kept."""
        name = tidy(name)
        if old is not None and old not in self.classes:
            raise UsageError(f"This job has no class {old!r}.")
        if not 0 < len(name) <= LONGEST_CLASS_NAME or name == "?" or ";" in name:
            raise UsageError(
                f"A class's name has 1 to {LONGEST_CLASS_NAME} characters. Tables keep ; for "
                "several labels, and ? for none."
            )
        if name in self.classes:
            raise UsageError(f"There is a class {name} already.")
        others = {label: "a class of this job" for label in self.classes if label != old}
        try:
            check_classes("Not saved", others | {name: "the new name"})
        except WhatwhereError as error:
            raise UsageError(str(error)) from error
        self._decisions.name_class(name, old)
        return name

    def drop_class(self, name: str) -> None:
        """Remove a class that was added here, and that nothing has yet."""
        if name not in self.unlearned or name in self._decided_classes():
            raise UsageError(f"The class {name} is in use, so it stays.")
        self._decisions.drop_class(name)

    def _mark(self, step: int, *, undone: bool) -> dict[str, Any]:
        if objects := self.objects.of_step(step):
            self._checks.mark(step, undone=undone)
            return {"step": step, "pictures": [], "objects": objects}
        pictures = (self._decisions.undo if undone else self._decisions.redo)(step)
        return {"step": step, "pictures": [c for c in pictures if c in self._queue], "objects": []}

    def _keep_pixels(self, contents: Iterable[str]) -> None:
        files = ((content, self._plain_record(content).entry.path) for content in contents)
        with _DECODING, suppress(WhatwhereError):
            remember_pixels(self._decisions, files)

    def _remember(self, contents: Iterable[str]) -> None:
        """Keep what a later job needs to know of decided pictures. It takes any that are missed."""
        if items := [self._queue[content] for content in contents if content in self._queue]:
            wait([_BEHIND.submit(self._note, items)], PATIENCE)

    def _note(self, items: Sequence[QueueItem]) -> None:
        records = [self._names.record(self._store.record(item.number)) for item in items]
        noted, pairs = self._decisions.noted(), zip(items, records, strict=True)
        new = [
            record for item, record in pairs if not item.has_copies and record.digest not in noted
        ]
        stated = statements_in(self._store, new, self._decisions.verdicts())
        self._decisions.note_statements(stated, self._changes)
        remember_pixels(self._decisions, ((each.digest, each.entry.path) for each in records))

    def _decided_classes(self) -> set[str]:
        decided = (label for each in self._decisions.all().values() for label in each.labels)
        return {*decided, *self._checks.classes()}

    def _replay(self, view: View, edits: Sequence[Edit]) -> Draft:
        return self.workbench.replay(view, edits, self.context(view.record.digest))

    def context(self, content: str) -> Context:
        """For the edits of a picture."""
        return Context(self.classes, self._small_shares, partial(self._accepted, content))

    @cached_property
    def _small_shares(self) -> dict[str, float]:
        shares = defaultdict(list)
        for record in islice(self._records(), SIZED_PICTURES):
            for found in record.result.objects:
                shares[found.label].append(found.mask.area / found.mask.width / found.mask.height)
        return {label: float(np.quantile(own, SMALL)) for label, own in shares.items()}

    def _accepted(self, but: str) -> list[tuple[Record, Sequence[Object]]]:
        corrections = self._decisions.corrections()
        others = {key: corrections[key] for key in corrections.keys() & self._queue.keys() - {but}}
        return [
            (self._plain_record(key), others[key].objects) for key in latest_of_each_class(others)
        ]

    def _approval(self, content: str, seen: str, edits: Sequence[Edit], over: Any) -> Decision:
        """Edits hold what the person saw, so a job that ends meanwhile does not make them stale."""
        edited = self._edited(content, seen) if edits else None
        now = self._view(content, None if edited else seen)
        if edited and edited.revision != now.revision and over != now.token:
            raise StaleDecisionError(
                f"Not saved: {now.record.entry.name} was {now.state} in another tab. Your edits "
                "are still here. Save again to replace that decision."
            )
        result = self._replay(edited or now, edits).result
        for label in set(result.labels) - set(self.classes):
            raise UsageError(f"Not saved: the class {label} is gone. Relabel its objects.")
        verdict = Verdict.CORRECTED if edits or now.is_corrected else Verdict.ACCEPTED
        return Decision(result.picture, verdict, result.labels, result.objects, now.revision)

    def _record(self, content: str) -> Record:
        if content not in self._queue:
            raise UnknownPictureError("This job has no such picture. Reload the page.")
        return self._names.record(self._store[self._queue[content].number])

    def _plain_record(self, content: str) -> Record:
        """Without its candidates."""
        return self._names.record(self._store.record(self._queue[content].number))

    def _records(self) -> Iterator[Record]:
        return map(self._names.record, self._store.records())

    def _edited(self, content: str, seen: str | None) -> View | None:
        view = self.workbench.edited.get(seen) if seen else None
        return view if view and view.record.digest == content else None

    def _view(self, content: str, seen: str | None) -> View:
        view = View(
            replace(self._record(content), checks=self._checks.get(content)),
            self._decisions.get(content),
        )
        if seen not in (None, view.token):
            raise StaleDecisionError(
                f"Not saved: {view.record.entry.name} was changed by another tab or a new job. "
                "Here it is as it stands now."
            )
        return view


class CurrentSession:
    """Opens the results folder afresh whenever it is outdated.

    Attributes:
        edition: Changes whenever that happens, and when the server starts.
    """

    def __init__(self, out: Path) -> None:
        self.edition = secrets.token_hex(8)
        self._out = out
        self._lock = threading.Lock()
        self._session = ReviewSession(out)

    def __call__(self) -> ReviewSession:
        with self._lock:
            if self._session.is_outdated():
                self._session = ReviewSession(self._out, self._session.workbench)
                self.edition = secrets.token_hex(8)
            return self._session


def _jpeg(pixels: Pixels) -> bytes:
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=92, subsampling=0)
    return jpeg.getvalue()
