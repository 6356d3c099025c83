"""A data set kept as one subfolder for each class."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from whatwhere.data.class_masks import read_values
from whatwhere.data.dataset import Dataset, Entry, file_of
from whatwhere.data.labels import TYPED_SIGNS, check_classes, split_labels, tidy
from whatwhere.data.listing import is_split, list_folder, passed_over
from whatwhere.data.mvtec import GOOD, MASKS, is_mvtec
from whatwhere.data.options import DataOptions
from whatwhere.data.suffixes import without_suffix
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.runtime.tensors import digest_file
from whatwhere.runtime.wording import listed

LAYOUTS = ("class", "group/class", "class/group")

# A folder of one of these names may hold masks. So may one of faces in masks.
_MASK_FOLDERS = {"mask", "masks", "gt", "groundtruth", "labels", "annotations", "segmentations"}
_MASK_ENDINGS = ("_mask", "_gt", "_label", "_seg")
_MOST_MASK_VALUES = 32
_PICTURE_FOLDERS = {"images", "imgs", "img"}


def read_folder(root: Path, options: DataOptions, out: Path | None = None) -> Dataset:
    """Read each picture's class, and perhaps its group, from the folders above it."""
    layout, separator = options.layout or "class", options.label_separator
    if layout not in LAYOUTS:
        raise UsageError(f"--layout is one of {', '.join(LAYOUTS)}, not {layout!r}.")
    listing = list_folder(root, out)
    masks = _masks(root, listing.pictures)
    names = [name for name in listing.pictures if name not in masks]
    tops = _subfolders(names)
    splits = _split_folders(tops)
    entries, first_seen = [], dict[str, str]()
    for name in names:
        *folders, _ = name.split("/")
        columns = {"split": folders.pop(0)} if folders and folders[0] in splits else {}
        level = dict(zip(layout.split("/"), map(tidy, folders), strict=False))
        labels = split_labels(level.get("class", ""), separator) or None
        for label in labels or ():
            first_seen.setdefault(label, f"folder {name.rpartition('/')[0]}")
        entries.append(Entry(name, root / name, labels, level.get("group"), columns))
    if not options.needs_labels and first_seen.keys() <= _PICTURE_FOLDERS:
        entries, first_seen = [replace(entry, labels=None) for entry in entries], {}
    elif names and (not first_seen or (splits and first_seen.keys() <= _PICTURE_FOLDERS)):
        but = f" {listed(splits)} name parts of a split, not classes." if splits else ""
        raise WhatwhereError(
            f"{root}: no class folders.{but} Put each picture in {root / layout.upper()}, "
            "or give a table with the columns picture and labels. With no labels, give a few "
            f"--examples, or outline some: whatwhere review {root} -o OUT"
        )
    if len(parts := [label for label in first_seen if is_split(label)]) > 1:
        raise WhatwhereError(
            f"{root}: {listed(parts)} would be classes, and look like parts of a split. Give a "
            "folder of class folders, or another --layout."
        )
    check_classes(root, first_seen, () if separator else TYPED_SIGNS)
    notes = [*listing.notes, *([passed_over(sorted(masks), "masks")] if masks else [])]
    if splits and first_seen:
        notes.append(f"The classes under {', '.join(splits)} are read together.")
    if len(tops) == len(first_seen) == 1 and not splits and len(tops[inner := min(tops)]) > 1:
        notes.append(
            f"All pictures lie under {inner}, and so are of one class. If its subfolders are the "
            f"classes, give {root / inner}."
        )
    if loose := [entry.name for entry in entries if entry.labels is None]:
        notes.append(f"In no class folder, so unlabelled: {loose[0]} ({len(loose)} in all).")
    background = GOOD if GOOD in first_seen and is_mvtec(root) else None
    if background:
        notes.append(f"This is MVTec's layout, so the pictures in {GOOD} are negative.")
    return Dataset(root, tuple(entries), tuple(notes), tuple(listing.skipped), background)


def _masks(root: Path, names: Sequence[str]) -> set[str]:
    """The files in folders of masks, and those named as the mask of a picture beside them."""
    stems, kinds = set(map(without_suffix, names)), defaultdict(list)
    for name in names:
        *folders, _ = name.casefold().split("/")
        stem = without_suffix(name)
        named = (f for f in folders if f == MASKS or f in _MASK_FOLDERS)
        endings = (e for e in _MASK_ENDINGS if e in stem and stem.rpartition(e)[0] in stems)
        if kind := next(named, None) or next(endings, None):
            kinds[kind].append(name)
    return {
        name
        for kind, own in kinds.items()
        if kind == MASKS or all(_is_mask(root / name) for name in own[:: len(own) // 3 + 1])
        for name in own
    }


def _is_mask(path: Path) -> bool:
    with suppress(WhatwhereError):
        return path.is_file() and len(np.unique(read_values(path))) <= _MOST_MASK_VALUES
    return False


def _subfolders(names: Sequence[str]) -> dict[str, set[str]]:
    """Each top folder that holds pictures, sorted, with the folders directly below it that do."""
    tops: dict[str, set[str]] = defaultdict(set)
    for *folders, _ in (name.split("/", 2) for name in names):
        for top in folders[:1]:
            tops[top].update(folders[1:])
    return dict(sorted(tops.items()))


def _split_folders(tops: Mapping[str, set[str]]) -> list[str]:
    """The top folders that are train, val and test. One alone, among others, may be a class."""
    splits = list(filter(is_split, tops))
    return splits if splits == list(tops) or len(splits) > 1 else []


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
    return replace(dataset, entries=entries, notes=(*dataset.notes, note))
