"""Answers that a new job would replace, set aside as a results folder of their own."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.folder import Results, new_store
from whatwhere.outputs.rows import deflate
from whatwhere.outputs.store import FILE_NAME, Store

EARLIER = "earlier"


def set_aside(store: Store, places: Sequence[int]) -> Path:
    """Write some pictures of a store, with the review so far, into a folder within its own.

    The folder is named by when the store was written, so a job that fails and is run again does
    not make a second.
    """
    written = datetime.fromtimestamp((store.out / FILE_NAME).stat().st_mtime)
    folder = store.out / EARLIER / f"{written:%Y-%m-%d-%H%M%S-%f}"
    with new_store(folder, store.job.classes) as writer:
        for record in map(store.__getitem__, places):
            writer.add(record, deflate(record.result.candidates))
        writer.model, writer.event_gap = store.model, store.event_gap
        writer.finish(replace(store.job, seconds=0.0), ())
    if (review := Decisions(store.out).path).exists() and not Decisions(folder).path.exists():
        shutil.copyfile(review, Decisions(folder).path)
    Results(folder).refresh()
    return folder
