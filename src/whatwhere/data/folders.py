"""A data set kept as one subfolder for each class."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from whatwhere.data.dataset import MAX_PICTURES, Dataset, Entry, file_of
from whatwhere.data.labels import check_classes, tidy
from whatwhere.data.suffixes import PICTURES as SUFFIXES
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.runtime.tensors import digest_file

LAYOUTS = ("class", "group/class", "class/group")

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
# What macOS, Windows and Synology leave among people's pictures, besides names with a dot first.
_LITTER = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir"}
# A folder with one of these holds results or an export.
_OUR_OUTPUT = ("results.sqlite", ".whatwhere-export-")


def find_pictures(root: Path, exclude: Path | None = None) -> list[str]:
    """The pictures at any depth under ``root``, sorted, relative and with forward slashes."""
    real = root.resolve()
    barred = {real, *real.parents} | ({exclude.resolve()} if exclude else set())
    names = list(islice(_walk(root, "", frozenset(barred)), MAX_PICTURES + 1))
    if len(names) > MAX_PICTURES:
        raise WhatwhereError(f"{root}: more than {MAX_PICTURES:,} pictures. Split the job.")
    return names


def _walk(folder: Path, prefix: str, barred: frozenset[Path]) -> Iterator[str]:
    """Follow links, but never into ``barred``, which holds the folders above this one."""
    try:
        with os.scandir(folder) as listing:
            children = sorted(listing, key=lambda child: child.name)
    except OSError as error:
        raise WhatwhereError(f"{folder}: cannot be listed ({error.strerror}).") from error
    if prefix and any(child.name.startswith(_OUR_OUTPUT) for child in children):
        return
    for child in children:
        path = folder / child.name
        if child.name.startswith(".") or child.name in _LITTER:
            continue
        if path.is_dir():
            if (real := path.resolve()) not in barred:
                yield from _walk(path, f"{prefix}{child.name}/", barred | {real})
        elif path.suffix.lower() in SUFFIXES:
            yield prefix + child.name


def read_folder(root: Path, layout: str = "class", exclude: Path | None = None) -> Dataset:
    """Read each picture's class, and perhaps its group, from the folders above it."""
    if layout not in LAYOUTS:
        raise UsageError(f"--layout is one of {', '.join(LAYOUTS)}, not {layout!r}.")
    names = find_pictures(root, exclude)
    tops = _subfolders(names)
    splits = _split_folders(tops)
    entries, first_seen = [], {}
    for name in names:
        *folders, _ = name.split("/")
        columns = {"split": folders.pop(0)} if folders and folders[0] in splits else {}
        level = dict(zip(layout.split("/"), map(tidy, folders), strict=False))
        labels = frozenset([level["class"]]) if "class" in level else None
        if labels and level["class"] not in first_seen:
            first_seen[level["class"]] = f"folder {name.rpartition('/')[0]}"
        entries.append(Entry(name, root / name, labels, level.get("group"), columns))
    if names and not first_seen:
        raise WhatwhereError(
            f"{root}: no class folders. Put each picture in {root / layout.upper()}, "
            "or give a table with the columns picture and labels."
        )
    check_classes(root, first_seen)
    notes = []
    if splits:
        notes.append(f"The classes under {', '.join(splits)} are read together.")
    if len(tops) == len(first_seen) == 1 and not splits and len(tops[inner := min(tops)]) > 1:
        notes.append(
            f"All pictures lie under {inner}, and so are of one class. If its subfolders are the "
            f"classes, give {root / inner}."
        )
    if loose := [entry.name for entry in entries if entry.labels is None]:
        notes.append(f"In no class folder, so unlabelled: {loose[0]} ({len(loose)} in all).")
    return Dataset(root, tuple(entries), tuple(notes))


def _subfolders(names: Sequence[str]) -> dict[str, set[str]]:
    """Each top folder that holds pictures, sorted, with the folders directly below it that do."""
    tops: dict[str, set[str]] = defaultdict(set)
    for *folders, _ in (name.split("/", 2) for name in names):
        for top in folders[:1]:
            tops[top].update(folders[1:])
    return dict(sorted(tops.items()))


def _split_folders(tops: Mapping[str, set[str]]) -> list[str]:
    """The top folders, if they are train, val and test with classes below, and else none."""
    splits = [top for top in tops if top.casefold() in _SPLITS]
    is_split = any(map(tops.get, splits)) and (splits == list(tops) or len(splits) > 1)
    return splits if is_split else []


def share_labels_of_copies(dataset: Dataset) -> Dataset:
    """Give every copy of a picture that is filed under several classes all of those classes."""
    by_size = defaultdict(list)
    for entry in dataset.entries:
        path = file_of(entry.path)
        if entry.labels and os.access(path, os.R_OK) and path.is_file():
            by_size[path.stat().st_size].append(entry)
    by_content = defaultdict(list)
    for size, alike in by_size.items():
        if size and len({entry.labels for entry in alike}) > 1:
            for entry in alike:
                by_content[digest_file(file_of(entry.path))].append(entry)
    shared: dict[str, frozenset[str]] = {}
    for copies in by_content.values():
        labels = frozenset(label for entry in copies for label in entry.labels or ())
        shared |= {entry.name: labels for entry in copies if entry.labels != labels}
    if not shared:
        return dataset
    entries = tuple(replace(e, labels=shared.get(e.name, e.labels)) for e in dataset.entries)
    note = (
        "Filed under several classes, and given them all: "
        f"{next(iter(shared))} ({len(shared)} files in all)."
    )
    return Dataset(dataset.root, entries, (*dataset.notes, note))
