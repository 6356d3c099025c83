"""What the server keeps at hand while pictures are edited. It outlasts a job's new results."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Generic, TypeVar

from whatwhere.data.dataset import Location
from whatwhere.data.pictures import Picture, read_picture
from whatwhere.data.scale import Scale
from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.records import Job, Record
from whatwhere.outputs.same_pixels import is_unchanged
from whatwhere.review.canvas import Canvas, Reader
from whatwhere.review.draft import Draft
from whatwhere.review.edits import Edit, Editor
from whatwhere.review.view import View
from whatwhere.runtime.tensors import digest
from whatwhere.segmenters.loading import DEFAULT, NONE, load_segmenter
from whatwhere.segmenters.segmenter import Segmenter

T = TypeVar("T")

KEPT_CANVASES = 4
KEPT_DRAFTS = 1000


class _Recent(Generic[T]):
    """The values that were last used, by key. Threads may share it."""

    def __init__(self, most: int) -> None:
        self._most, self._lock, self._values = most, threading.Lock(), OrderedDict[str, T]()

    def get(self, key: str) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def keep(self, key: str, value: T) -> T:
        """The value that the key has by now, which is this one unless a thread was quicker."""
        with self._lock:
            kept = self._values.setdefault(key, value)
            if len(self._values) > self._most:
                self._values.popitem(last=False)
            return kept


class Workbench:
    """The segmenter, the last few pictures, and the drafts that edits have led to.

    Attributes:
        note: Why the segmenter is not the one that the job names, if it is not.
        edited: By token, the views that edits began from. A new job may have replaced them.
    """

    def __init__(self, job: Job, decisions: Decisions) -> None:
        self.note: str | None = None
        self.edited = _Recent[View](KEPT_DRAFTS)
        self._name = str(job.settings.get("segmenter") or DEFAULT)
        self._loading = threading.Lock()
        self._canvases, self._drafts = _Recent[Canvas](KEPT_CANVASES), _Recent[Draft](KEPT_DRAFTS)
        # One picture at its full size may take most of a gigabyte.
        self._full, self._shrunk = (
            _one_at_a_time(kept, decisions, job.scale) for kept in (1, KEPT_CANVASES)
        )

    def reader(self, record: Record) -> Reader:
        def read(most_pixels: int | None) -> Picture:
            cached = self._shrunk if most_pixels else self._full
            return cached(record.entry.path, record.digest, most_pixels)

        return read

    def editor(self, record: Record, classes: Sequence[str]) -> Editor:
        size = record.result.width, record.result.height
        canvas = self._canvases.get(record.digest) or self._canvases.keep(
            record.digest, Canvas(size, self.reader(record), self._segmenter)
        )
        return Editor(canvas, classes)

    def replay(self, view: View, edits: Sequence[Edit], classes: Sequence[str]) -> Draft:
        """The draft after some edits. Only those that are new are worked out."""
        draft, key = view.draft(), view.token
        if edits:
            self.edited.keep(view.token, view)
        for edit in edits:
            key = digest(key, edit)
            draft = self._drafts.get(key) or self._drafts.keep(
                key, self.editor(view.record, classes).apply(draft, edit)
            )
        return draft

    def _segmenter(self) -> Segmenter:
        with self._loading:
            try:
                return load_segmenter(self._name)
            except WhatwhereError as error:
                self._name = NONE
                self.note = f"Clicks follow colour edges only, which is less exact. {error}"
                return load_segmenter(NONE)


def read_unchanged(
    decisions: Decisions, scale: Scale, path: Location, content: str, most_pixels: int | None
) -> Picture:
    """The job's picture, and never another that has since taken its name."""
    picture = read_picture(path, most_pixels, scale)
    if not is_unchanged(path, content, decisions):
        raise PictureError(f"{path} has changed since the job read it. Run the job again.")
    return picture


def _one_at_a_time(
    kept: int, decisions: Decisions, scale: Scale
) -> Callable[[Location, str, int | None], Picture]:
    """``read_unchanged`` with a cache, so that two requests for a picture decode it once."""
    lock, cached = threading.Lock(), lru_cache(kept)(partial(read_unchanged, decisions, scale))

    def read(path: Location, content: str, most_pixels: int | None) -> Picture:
        with lock:
            return cached(path, content, most_pixels)

    return read
