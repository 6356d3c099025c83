"""What the server keeps at hand while pictures are edited. It outlasts a job's new results."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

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
from whatwhere.review.features import Describer
from whatwhere.review.finder import Accepted, Finder
from whatwhere.review.recent import Recent
from whatwhere.review.view import View
from whatwhere.runtime.tensors import digest
from whatwhere.segmenters.loading import DEFAULT, NONE, load_segmenter
from whatwhere.segmenters.segmenter import Segmenter

KEPT_CANVASES = 4
KEPT_DRAFTS = 1000


class Context(NamedTuple):
    """What edits need to know of the rest of the job. ``Editor`` and ``Finder`` say what for."""

    classes: Sequence[str]
    small_shares: Mapping[str, float]
    accepted: Accepted


class Workbench:
    """The networks, the last few pictures, and the drafts that edits have led to.

    Attributes:
        note: Why the segmenter is not the one that the job names, if it is not.
        edited: By token, the views that edits began from. A new job may have replaced them.
    """

    def __init__(self, job: Job, decisions: Decisions) -> None:
        self.note: str | None = None
        self.edited = Recent[View](KEPT_DRAFTS)
        self._name = str(job.settings.get("segmenter") or DEFAULT)
        self._loading = threading.Lock()
        self.describer = Describer(job)
        self.finder = Finder(self.describer, self.reader)
        self._canvases, self._drafts = Recent[Canvas](KEPT_CANVASES), Recent[Draft](KEPT_DRAFTS)
        # One picture at its full size may take most of a gigabyte.
        self._full, self._shrunk = (
            _one_at_a_time(kept, decisions, job.scale) for kept in (1, KEPT_CANVASES)
        )

    def reader(self, record: Record) -> Reader:
        def read(most_pixels: int | None) -> Picture:
            cached = self._shrunk if most_pixels else self._full
            return cached(record.entry.path, record.digest, most_pixels)

        return read

    def editor(self, record: Record, context: Context) -> Editor:
        size = record.result.width, record.result.height
        canvas = self._canvases.fetch(
            record.digest, lambda: Canvas(size, self.reader(record), self._segmenter)
        )
        find = partial(self.finder.find, record, canvas, context.accepted)
        return Editor(canvas, context.classes, context.small_shares, find)

    def replay(self, view: View, edits: Sequence[Edit], context: Context) -> Draft:
        """The draft after some edits. Only those that are new are worked out."""
        draft, key = view.draft(), view.token
        if edits:
            self.edited.keep(view.token, view)
        for edit in edits:
            key = digest(key, edit)
            draft = self._drafts.get(key) or self._drafts.keep(
                key, self.editor(view.record, context).apply(draft, edit)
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
