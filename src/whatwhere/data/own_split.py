"""The split into training, validation and test pictures that the user has made already."""

import re
from collections.abc import Sequence

from whatwhere.data.dataset import Entry
from whatwhere.data.sheet import column_key

TRAIN, VAL, TEST = "train", "val", "test"

_PARTS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validate", "validation", "eval"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}
_COLUMNS = ("split", "subset", "set", "partition", "datasplit", "dataset", "phase")
# Columns of yes and no, as fastai has them, with the part of a yes and that of a no.
_FLAGS = {
    **dict.fromkeys(("isvalid", "isval", "isvalidation"), (VAL, TRAIN)),
    **dict.fromkeys(("istrain", "istraining", "istrainingimage"), (TRAIN, VAL)),
    "istest": (TEST, TRAIN),
}
_YES, _NO = ("1", "true", "yes"), ("0", "false", "no")


def own_split(entries: Sequence[Entry]) -> list[str] | None:
    """Each picture's part, by a column or else by its folders. One that has none is for training.

    None unless some are named for training and some for another part. Folders count only if
    training has every class, which an anomaly set such as MVTec's has not.
    """
    stated = [_stated(entry) for entry in entries]
    named = stated if any(stated) else [_of_folders(entry) for entry in entries]
    parts = [part or TRAIN for part in named]
    if TRAIN not in (parts if any(stated) else named) or set(parts) == {TRAIN}:
        return None
    taught = {c for e, p in zip(entries, parts, strict=True) if p == TRAIN for c in e.labels or ()}
    return parts if any(stated) or all(taught >= (e.labels or set()) for e in entries) else None


def _stated(entry: Entry) -> str | None:
    for name, cell in entry.columns.items():
        key, value = column_key(name), cell.strip().casefold()
        if key in _COLUMNS and (part := _part_named(value)):
            return part
        if key in _FLAGS and value in _YES + _NO:
            return _FLAGS[key][value in _NO]
    return None


def _of_folders(entry: Entry) -> str | None:
    """The innermost folder that is named for a part, and not for a class such as "train"."""
    folders = entry.name.split("/")[-2::-1]
    for label in set(folders).intersection(entry.given or ()):
        folders.remove(label)
    return next(filter(None, map(_part_named, folders)), None)


def _part_named(name: str) -> str | None:
    return _PARTS.get(re.sub(r"20\d\d$", "", name.casefold()))
