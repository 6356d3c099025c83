"""A data set kept as a table: ``picture,labels[,group]``, or a column for each class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from whatwhere.data.columns import (
    PICTURE_KEYS,
    SPARE_PICTURE_KEYS,
    UNKNOWN,
    Columns,
    choose_columns,
    is_present,
)
from whatwhere.data.dataset import MAX_CLASSES, Dataset, Entry
from whatwhere.data.finder import FileFinder
from whatwhere.data.label_studio import labels_in
from whatwhere.data.labels import TYPED_SIGNS, check_classes, split_labels, tidy
from whatwhere.data.options import AS_IT_IS, DataOptions
from whatwhere.data.sheet import Sheet, column_key, read_sheet
from whatwhere.data.timelapse import UNTAGGED, UNTAGGED_NOTE, is_timelapse
from whatwhere.errors import WhatwhereError
from whatwhere.runtime.wording import counted

_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")

_Labels = frozenset[str] | None


def read_table(path: Path, options: DataOptions = AS_IT_IS, *, labelled: bool = True) -> Dataset:
    """Read a table. Without ``labelled``, its labels are just another column."""
    sheet = find_sheet(path, options.picture_column)
    header, columns = sheet.header, choose_columns(path, sheet, options, labelled=labelled)
    others, separator = columns.others(header), options.label_separator
    names = [_name(path, number, cells, columns) for number, cells in sheet.rows]
    finder = _finder(path, names)

    by_picture: dict[Path, list[tuple[int, Entry]]] = {}
    first_seen: dict[str, str] = {}
    groups: dict[str, str] = {}
    untagged: dict[Path, tuple[int, Entry]] = {}
    for written, (number, cells) in zip(names, sheet.rows, strict=True):
        name = finder.find(written) or written
        site = "" if columns.group is None else tidy(cells[columns.group])
        entry = Entry(
            name=name,
            path=finder.root / name,
            labels=_labels(header, cells, columns, separator or ";") if labelled else None,
            group=groups.setdefault(site.casefold(), site) or None,
            columns={header[at]: cells[at] for at in others},
            burst=None if columns.burst is None else tidy(cells[columns.burst]) or None,
        )
        for label in sorted(entry.labels or ()):
            first_seen.setdefault(label, f"row {number}")
        if len(first_seen) > MAX_CLASSES:
            break
        rows = by_picture.setdefault(finder.root / name, [])
        if entry.labels == frozenset() and not _looked_at(cells, columns):
            untagged.setdefault(finder.root / name, (number, entry))
        else:
            rows.append((number, entry))
    for label in filter(_FORMULA_ERROR.fullmatch, first_seen):
        raise WhatwhereError(
            f"{path}, {first_seen[label]}: {label} is a formula's error. Write the label, or ?."
        )
    check_classes(path, first_seen, TYPED_SIGNS if columns.labels and not separator else ())
    notes = [*sheet.notes, columns.describe(header)]
    if finder.root != path.parent:
        notes.append(f"The pictures were found in {finder.root}.")
    all_empty = (options.background or "").casefold() == UNTAGGED
    bare = {file: row for file, row in untagged.items() if not by_picture[file]}
    for file, (number, entry) in bare.items():
        by_picture[file].append((number, entry if all_empty else replace(entry, labels=None)))
    if bare and not all_empty and is_timelapse(header):
        notes.append(UNTAGGED_NOTE.format(counted(len(bare), "picture")))
    entries = tuple(_merge(path, rows) for rows in by_picture.values())
    if not options.needs_labels and {entry.labels for entry in entries} == {frozenset()}:
        entries = tuple(replace(entry, labels=None) for entry in entries)
        notes.append("No row has a label, so the pictures are unlabelled, and not negative.")
    background = None if columns.empty is None or all_empty else header[columns.empty]
    return Dataset(finder.root, entries, tuple(notes), background=background)


def find_sheet(path: Path, picture_column: str | None) -> Sheet:
    """The table in a file, known by its column of pictures."""
    tiers = [[column_key(picture_column)]] if picture_column else []
    for keys in (*tiers, PICTURE_KEYS, SPARE_PICTURE_KEYS):
        if sheet := read_sheet(path, keys):
            return sheet
    raise WhatwhereError(
        f"{path}: no column is named {picture_column or 'picture, image, file, filename or path'}. "
        "Put a header such as 'picture,labels' above the rows, or name the column of file names "
        "with --picture-column."
    )


def _name(path: Path, number: int, cells: Sequence[str], columns: Columns) -> str:
    name = cells[columns.picture].replace("\\", "/")
    folder = "" if columns.folder is None else cells[columns.folder].replace("\\", "/").strip("/")
    if not name or "\0" in name + folder:
        raise WhatwhereError(f"{path}, row {number}: no picture is named. Fill or delete it.")
    # Some tools' relative path has the file's name in it already.
    if folder.rpartition("/")[2] == name:
        return folder
    return f"{folder}/{name}" if folder and "/" not in name else name


def _finder(path: Path, names: Sequence[str]) -> FileFinder:
    """Names are relative to the table, unless none is: train.csv may go with train_images."""
    beside = FileFinder(path.parent)
    if any(map(beside.find, names)):
        return beside
    folders = ("", path.stem, f"{path.stem}_images", "images")
    return FileFinder.best([path.parent / folder for folder in folders], names)


def _labels(header: Sequence[str], cells: list[str], columns: Columns, separator: str) -> _Labels:
    labels: set[str] = set()
    for cell in (cells[at] for at in columns.labels):
        from_tool = None if columns.looked_at is None else labels_in(cell)
        labels |= split_labels(cell, separator) if from_tool is None else from_tool
    if UNKNOWN in labels or any(cells[at] == UNKNOWN for at in columns.classes):
        return None
    return frozenset(labels | {tidy(header[at]) for at in columns.classes if is_present(cells[at])})


def _looked_at(cells: list[str], columns: Columns) -> bool:
    return columns.looked_at is None or any(is_present(cells[at]) for at in columns.looked_at)


def _merge(path: Path, rows: Sequence[tuple[int, Entry]]) -> Entry:
    """Join the rows of one picture, as in a table with a row for each label."""
    (start, first), entries = rows[0], [entry for _, entry in rows]
    if len(rows) == 1:
        return first
    group = next(filter(None, (entry.group for entry in entries)), None)
    for number, entry in rows:
        place = f"{path}, rows {start} and {number}"
        if entry.group not in (None, group):
            raise WhatwhereError(f"{place}: {entry.name} is in two groups. Keep one.")
        if not (first.labels and entry.labels) and first.labels != entry.labels:
            raise WhatwhereError(
                f"{place}: the rows disagree on whether {entry.name} is labelled, negative (no "
                "label) or unlabelled (?). Delete one."
            )
    return replace(
        first,
        labels=first.labels and frozenset().union(*(entry.labels or () for entry in entries)),
        group=group,
        columns=_joined([entry.columns for entry in entries]),
        burst=next(filter(None, (entry.burst for entry in entries)), None),
    )


def _joined(rows: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Each column's different values, with ; between."""
    return {
        name: ";".join(dict.fromkeys(filter(None, (row[name] for row in rows)))) for name in rows[0]
    }
