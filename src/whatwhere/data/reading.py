"""From what the user names on the command line to a data set."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from whatwhere.data.annotated import as_dataset, find_reader
from whatwhere.data.dataset import Dataset, Entry, file_of
from whatwhere.data.folders import find_pictures, read_folder, share_labels_of_copies
from whatwhere.data.labels import check_classes, tidy
from whatwhere.data.suffixes import PICTURES as SUFFIXES
from whatwhere.data.tables import read_table
from whatwhere.errors import UsageError, WhatwhereError

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}


def read_dataset(
    path: Path | str,
    *,
    background: str | None = None,
    unlabelled: str | None = None,
    layout: str | None = None,
    exclude: Path | None = None,
) -> Dataset:
    """Read a folder of class folders, a table, a COCO file or a VOC folder. No picture is decoded.

    Args:
        background: The class whose pictures are negative.
        unlabelled: The class whose pictures are unlabelled.
        layout: What a folder's levels mean: "class", "group/class" or "class/group".
        exclude: A folder that is not part of the data, such as the job's output.
    """
    path = Path(path).absolute()
    if not path.exists():
        raise WhatwhereError(f"{path}: not found. Give a folder of class folders, or a table.")
    reader = find_reader(path)
    if path.is_dir() and not reader:
        dataset = read_folder(path, layout or "class", exclude)
        dataset = share_labels_of_copies(_restate(dataset, background, unlabelled))
    elif layout not in (None, "class"):
        raise UsageError("--layout is for class folders. In a table, add a column named group.")
    elif reader:
        dataset = _restate(as_dataset(reader(path)), background, unlabelled)
        check_classes(path, {label: e.name for e in dataset.entries for label in e.labels or ()})
    elif path.suffix.lower() in SUFFIXES:
        raise WhatwhereError(f"{path} is one picture. Give a folder of class folders, or a table.")
    else:
        dataset = _restate(read_table(path), background, unlabelled)
    _check_found(path, dataset)
    return dataset


def holds_pictures(path: Path) -> bool:
    """Whether a path names a folder or a table, and not one picture."""
    return path.is_dir() or path.suffix.lower() in _TABLE_SUFFIXES


def list_pictures(paths: Iterable[Path | str], *, exclude: Path | None = None) -> Dataset:
    """The pictures in files, folders and tables, in the order given and all unlabelled.

    A file keeps the name it was given by. So do the pictures of one folder or one table, relative
    to it; among several arguments their names start with that folder, so that none collide.
    """
    given = [Path(path) for path in paths]
    entries: list[Entry] = []
    for path in given:
        if path.is_dir():
            root, names = path.absolute(), find_pictures(path, exclude)
            part = Dataset(root, tuple(Entry(name, root / name, None) for name in names))
        elif holds_pictures(path):
            part = read_table(path.absolute(), labelled=False)
        else:
            entries.append(Entry(path.as_posix(), path.absolute(), None))
            continue
        _check_found(path, part)
        if len(given) == 1:
            return part
        folder = path if path.is_dir() else path.parent
        entries += [replace(entry, name=(folder / entry.name).as_posix()) for entry in part.entries]
    return Dataset(Path.cwd(), tuple(entries))


def _restate(dataset: Dataset, background: str | None, unlabelled: str | None) -> Dataset:
    """Make one class's pictures negative, and another's unlabelled."""
    if background is None and unlabelled is None:
        return dataset
    negative = _class_named(dataset, background, "--background")
    unknown = _class_named(dataset, unlabelled, "--unlabelled")
    if negative == unknown:
        raise UsageError("--background and --unlabelled name the same class. Keep one.")
    entries = tuple(
        replace(
            e, labels=None if e.labels is None or unknown in e.labels else e.labels - {negative}
        )
        for e in dataset.entries
    )
    return replace(dataset, entries=entries)


def _class_named(dataset: Dataset, name: str | None, option: str) -> str | None:
    if name is None:
        return None
    for label in dataset.classes:
        if label.casefold() == tidy(name).rstrip("/").casefold():
            return label
    raise UsageError(f"{option} {name}: no such class among {', '.join(dataset.classes)}.")


def _check_found(path: Path, dataset: Dataset) -> None:
    if not dataset.entries:
        raise WhatwhereError(
            f"{path}: no pictures. whatwhere reads JPEG, PNG, TIFF, WebP, BMP, GIF, AVIF and HEIC "
            "files, in one subfolder for each class or listed in a table."
        )
    if not any(os.path.exists(file_of(entry.path)) for entry in dataset.entries):  # noqa: PTH110
        raise WhatwhereError(
            f"{path}: none of its pictures exists; the first would be {dataset.entries[0].path}. "
            f"Paths are absolute, or relative to {dataset.root}."
        )
