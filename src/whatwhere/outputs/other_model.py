"""The model that a results folder had before the last Learn, kept whole beside the one it has."""

import filecmp
import shutil
from collections.abc import Iterable
from pathlib import Path

from whatwhere.outputs import origin, store

MODEL = "model.whatwhere"

EARLIER, LATER = "earlier-model", "later-model"
"""The subfolder. It has the second name after going back, when it holds the newer model."""

FILES = (store.FILE_NAME, MODEL, origin.FILE_NAME)
"""All other files of a results folder follow from these, and from the review."""


def other_model(out: Path) -> Path | None:
    """Its subfolder, if there is one."""
    return next((out / name for name in (EARLIER, LATER) if _is_whole(out / name)), None)


def keep_earlier(out: Path, stage: Path) -> None:
    """Carry the model of ``out`` into the ``stage`` of a new one. If they are equal, the other."""
    if not _is_whole(out):
        return
    if not filecmp.cmp(out / MODEL, stage / MODEL, shallow=False):
        copy_model(out, stage / EARLIER)
    elif other := other_model(out):
        copy_model(other, stage / other.name)


def copy_model(source: Path, target: Path, names: Iterable[str] = FILES) -> None:
    """With its results."""
    target.mkdir(exist_ok=True)
    for name in names:
        if (source / name).is_file():
            shutil.copy2(source / name, target / name)


def _is_whole(folder: Path) -> bool:
    return (folder / MODEL).is_file() and (folder / store.FILE_NAME).is_file()
