"""From what the user names on the command line to a data set."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from whatwhere.data.annotated import as_dataset, find_reader
from whatwhere.data.bursts import clip_of, named_apart
from whatwhere.data.camtrap_dp import find_package, read_package
from whatwhere.data.columns import is_tick
from whatwhere.data.dataset import Dataset, Entry, file_of
from whatwhere.data.folders import read_folder, share_labels_of_copies
from whatwhere.data.labels import SIGNS, check_classes, split_labels, tidy
from whatwhere.data.listing import list_folder, subfolders
from whatwhere.data.options import AS_IT_IS, DataOptions
from whatwhere.data.sheet import Sheet, read_sheet
from whatwhere.data.sites import Sites
from whatwhere.data.suffixes import MEDIA, TABLES, suffix_of
from whatwhere.data.tables import read_table
from whatwhere.data.taken import with_times
from whatwhere.data.timelapse import UNTAGGED
from whatwhere.errors import UsageError, WhatwhereError

_ROBOFLOW_TABLES = ("_classes.csv", "_annotations.csv")
NOTHING = {"empty", "blank", "none", "nothing", "background", "negative", "good", "ok", "normal"}
"""Classes of these names often mean that there is no object."""


def read_dataset(
    path: Path | str, options: DataOptions = AS_IT_IS, *, out: Path | None = None
) -> Dataset:
    """Read class folders, a table or another tool's data set. A clip is still one entry.

    Args:
        out: The job's results folder, which is no part of the data.
    """
    path = Path(path).absolute()
    if not path.exists():
        raise WhatwhereError(f"{path}: not found. Give a folder of class folders, or a table.")
    if suffix_of(path) in MEDIA and not path.is_dir():
        raise WhatwhereError(f"{path} is one picture. Give a folder of class folders, or a table.")
    dataset = _read_other_tools(path, options)
    if dataset is None and path.is_dir():
        options.refuse_columns(path)
        dataset = share_labels_of_copies(_restate(read_folder(path, options, out), options))
    elif options.layout not in (None, "class"):
        raise UsageError("--layout is for class folders. In a table, add a column named group.")
    else:
        dataset = _restate(dataset or read_table(path, options), options)
    _check_found(path, dataset)
    return replace(dataset, entries=named_apart(dataset.entries))


def _read_other_tools(path: Path, options: DataOptions) -> Dataset | None:
    """None for a table and for class folders."""
    if package := find_package(path):
        dataset = read_package(package)
    elif reader := find_reader(path):
        dataset = as_dataset(reader(path))
    else:
        return _read_roboflow_tables(path, options) if path.is_dir() else None
    options.refuse_columns(path)
    separator = options.label_separator
    entries = tuple(
        replace(e, labels=frozenset().union(*(split_labels(n, separator) for n in e.labels)))
        if e.labels and separator
        else e
        for e in dataset.entries
    )
    first_seen = {label: entry.name for entry in entries for label in entry.labels or ()}
    check_classes(path, first_seen, () if separator else SIGNS)
    return replace(dataset, entries=entries)


def _read_roboflow_tables(folder: Path, options: DataOptions) -> Dataset | None:
    """Roboflow writes a table into the folder of each split."""
    places = (place / name for place in (folder, *subfolders(folder)) for name in _ROBOFLOW_TABLES)
    entries, notes = list[Entry](), list[str]()
    for table in filter(os.path.isfile, places):
        own = options
        if table.name == _ROBOFLOW_TABLES[0] and not (options.label_column or options.class_column):
            own = replace(options, class_column=_columns_of_ticks(table))
        part, prefix = read_table(table, own), table.parent.relative_to(folder)
        split = {"split": table.parent.name}
        entries += [
            replace(e, name=(prefix / e.name).as_posix(), columns={**e.columns, **split})
            for e in part.entries
        ]
        notes += [f"{(prefix / table.name).as_posix()}: {note}" for note in part.notes]
    if not notes:
        return None
    check_classes(folder, {label: entry.name for entry in entries for label in entry.labels or ()})
    listing, named = list_folder(folder), {entry.name for entry in entries}
    if others := [Entry(n, folder / n, None) for n in listing.pictures if n not in named]:
        notes.append(f"In no table, so unlabelled: {others[0].name} ({len(others)} in all).")
    return Dataset(folder, (*entries, *others), tuple(notes), tuple(listing.skipped))


def _columns_of_ticks(table: Path) -> list[str]:
    """Each is a class here, whatever its name."""
    sheet = read_sheet(table, ["filename"]) or Sheet([], [])
    ticked = (all(is_tick(cells[at]) for _, cells in sheet.rows) for at in range(len(sheet.header)))
    return list(compress(sheet.header, ticked))


def holds_pictures(path: Path) -> bool:
    """Whether a path names a folder or a table, and not one picture."""
    return path.is_dir() or suffix_of(path) in TABLES


def list_pictures(
    paths: Iterable[Path | str],
    options: DataOptions = AS_IT_IS,
    *,
    out: Path | None = None,
    may_be_empty: bool = False,
) -> Dataset:
    """The pictures in files, folders and tables, in the order given and all unlabelled.

    A file keeps the name it was given by. So do the pictures of one folder or one table, relative
    to it; among several arguments their names start with that folder, so that none collide.
    """
    given = [Path(path) for path in paths]
    entries, notes, skipped = list[Entry](), list[str](), list[tuple[str, str]]()
    for path in given:
        if path.is_dir():
            root, listing = path.absolute(), list_folder(path, out)
            sites, no_columns = Sites(root, options.layout), dict[str, str]()
            found = tuple(
                Entry(n, root / n, None, sites.of(n), no_columns) for n in listing.pictures
            )
            part = Dataset(root, found, listing.notes, tuple(listing.skipped))
        elif options.layout:
            raise UsageError(
                f"--layout is for folders, and {path} is none. A table takes --group-column."
            )
        elif holds_pictures(path):
            part = with_times(read_table(path.absolute(), options, labelled=False))
            part = replace(part, entries=named_apart(part.entries))
        else:
            entries.append(Entry(path.as_posix(), path.absolute(), None))
            continue
        if not may_be_empty:
            _check_found(path, part)
        if len(given) == 1:
            return part
        folder = (
            path if path.is_dir() else path.parent / part.root.relative_to(path.absolute().parent)
        )
        entries += _under(folder, part.entries)
        skipped += [((folder / name).as_posix(), reason) for name, reason in part.skipped]
        notes += [f"{path}: {note}" for note in part.notes]
    return Dataset(Path.cwd(), tuple(entries), tuple(notes), tuple(skipped))


def _under(folder: Path, entries: Sequence[Entry]) -> list[Entry]:
    return [
        replace(
            e, name=(folder / e.name).as_posix(), burst=e.burst and (folder / e.burst).as_posix()
        )
        for e in entries
    ]


def _restate(dataset: Dataset, options: DataOptions) -> Dataset:
    """Make one class's pictures negative, and another's unlabelled."""
    name = options.background
    if name and name.casefold() == UNTAGGED and UNTAGGED not in map(str.casefold, dataset.classes):
        name = None  # The table's reader has made those rows negative.
    negative = _class_named(dataset, name, "--background")
    unknown = _class_named(dataset, options.unlabelled, "--unlabelled")
    if negative and negative == unknown:
        raise UsageError("--background and --unlabelled name the same class. Keep one.")
    entries, notes, dropped = dataset.entries, dataset.notes, {negative, dataset.background}
    if any(dropped) or unknown:
        entries = tuple(
            replace(
                e, labels=None if e.labels is None or unknown in e.labels else e.labels - dropped
            )
            for e in entries
        )
    if not any(dropped):
        for name in [c for c in dataset.classes if c.casefold() in NOTHING and c != unknown][:1]:
            notes += (f"{name} is a class. If it means no object at all, add --background {name}.",)
    return replace(dataset, entries=entries, notes=notes, background=negative or dataset.background)


def _class_named(dataset: Dataset, name: str | None, option: str) -> str | None:
    if name is None:
        return None
    for label in (*dataset.classes, *filter(None, [dataset.background])):
        if label.casefold() == tidy(name).rstrip("/\\").casefold():
            return label
    raise UsageError(f"{option} {name}: no such class among {', '.join(dataset.classes)}.")


def _check_found(path: Path, dataset: Dataset) -> None:
    if not dataset.entries:
        why = " Skipped {}: {}.".format(*dataset.skipped[0]) if dataset.skipped else ""
        raise WhatwhereError(
            f"{path}: no pictures. whatwhere reads JPEG, PNG, TIFF, WebP, BMP, GIF, AVIF and HEIC "
            f"files and AVI, MP4 and MOV clips, in a subfolder for each class or in a table.{why}"
        )
    files = ((clip_of(entry) or [file_of(entry.path)])[0] for entry in dataset.entries)
    if not any(map(os.path.exists, files)):
        raise WhatwhereError(
            f"{path}: none of its pictures exists; the first would be {dataset.entries[0].path}. "
            f"Paths are absolute, or relative to {dataset.root}."
        )
