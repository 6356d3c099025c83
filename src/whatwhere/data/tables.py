"""A data set kept as a table: ``picture,labels[,group]``, or a 0/1 column for each class."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from whatwhere.data.dataset import MAX_CLASSES, Dataset, Entry, Location
from whatwhere.data.labels import check_classes, tidy
from whatwhere.data.sheet import column_key, read_sheet
from whatwhere.errors import WhatwhereError

# The first name of each kind is our own, and wins over the others.
_PICTURE_KEYS = (
    *("picture", "pictures", "image", "images", "img", "photo", "file", "files", "filename"),
    *("path", "filepath", "imagepath", "imagefile", "imagename", "imagefilename"),
)
_LABEL_KEYS = ("labels", "label", "class", "classes", "classname", "tags", "tag", "category")
_GROUP_KEYS = ("group",)
_YES = re.compile(r"(?i)\+?0*1([.,]0*)?(e\+?0+)?|true|yes|y|x")
_NO = re.compile(r"(?i)0+([.,]0*)?(e\+?0+)?|false|no|n|")
_UNKNOWN = "?"

_Row = tuple[int, list[str]]
_Labels = frozenset[str] | None


def read_table(path: Path, *, labelled: bool = True) -> Dataset:
    """Read a table. Without ``labelled``, its labels are just another column."""
    sheet = read_sheet(path, _PICTURE_KEYS)
    if sheet is None:
        raise WhatwhereError(
            f"{path}: no column is named picture, image, file, filename or path. "
            "Put a header such as 'picture,labels' above the rows."
        )
    header, rows = sheet.header, list(sheet.rows)
    picture = _find_column(path, header, _PICTURE_KEYS)
    group = _find_column(path, header, _GROUP_KEYS)
    assert picture is not None
    others = [at for at, name in enumerate(header) if name and at not in (picture, group)]
    used, labels_of = _label_reader(path, header, rows, others) if labelled else ([], None)
    others = [at for at in others if at not in used]

    entries: dict[Location, tuple[int, Entry]] = {}
    first_seen: dict[str, str] = {}
    groups: dict[str, str] = {}
    for number, cells in rows:
        name = cells[picture].replace("\\", "/")
        if not name or "\0" in name:
            raise WhatwhereError(f"{path}, row {number}: no picture is named. Fill or delete it.")
        site = "" if group is None else tidy(cells[group])
        entry = Entry(
            name,
            path.parent / name,
            labels_of(cells) if labels_of else None,
            groups.setdefault(site.casefold(), site) or None,
            {header[at]: cells[at] for at in others},
        )
        for label in sorted(entry.labels or ()):
            first_seen.setdefault(label, f"row {number}")
        if len(first_seen) > MAX_CLASSES:
            break
        first, earlier = entries.setdefault(entry.path, (number, entry))
        if first != number:
            entries[entry.path] = (
                first,
                _merge(earlier, entry, f"{path}, rows {first} and {number}"),
            )
    check_classes(path, first_seen)
    notes: tuple[str, ...] = ()
    if used and column_key(header[used[0]]) not in _LABEL_KEYS:
        notes = (f"Read as 0/1 class columns: {', '.join(header[at] for at in used)}.",)
    return Dataset(path.parent, tuple(entry for _, entry in entries.values()), notes)


def _find_column(path: Path, header: Sequence[str], keys: Sequence[str]) -> int | None:
    found = [at for at, name in enumerate(header) if column_key(name) in keys]
    found = [at for at in found if column_key(header[at]) == keys[0]] or found
    if len(found) > 1:
        raise WhatwhereError(
            f"{path}: the columns {' and '.join(repr(header[at]) for at in found)} could each be "
            f"the {keys[0]}. Name the right one, and no other, {keys[0]!r}."
        )
    return found[0] if found else None


def _label_reader(
    path: Path, header: Sequence[str], rows: Sequence[_Row], columns: Sequence[int]
) -> tuple[list[int], Callable[[list[str]], _Labels]]:
    """The columns that hold labels, and the function from a row's cells to its labels."""
    column = _find_column(path, header, _LABEL_KEYS)
    if column is not None:
        return [column], lambda cells: _label_set(cells[column].split(";"))
    flags = [at for at in columns if _is_flag_column(path, header[at], at, rows)]
    if not flags and rows:
        raise WhatwhereError(
            f"{path}: no labels among the columns {', '.join(filter(None, header))}. "
            "Name a column 'labels', or give each class a column of 0 and 1."
        )

    def ticked(cells: list[str]) -> _Labels:
        if any(cells[at] == _UNKNOWN for at in flags):
            return None
        return _label_set([header[at] for at in flags if _YES.fullmatch(cells[at])])

    return flags, ticked


def _label_set(names: Sequence[str]) -> _Labels:
    labels = frozenset(filter(None, map(tidy, names)))
    return None if _UNKNOWN in labels else labels


def _is_flag_column(path: Path, name: str, column: int, rows: Sequence[_Row]) -> bool:
    """Whether a column holds 0 and 1. One that nearly does has a slip in it, and is refused."""
    counts = Counter(cells[column] for _, cells in rows if cells[column])
    strays = {c for c in counts if not (_YES.fullmatch(c) or _NO.fullmatch(c) or c == _UNKNOWN)}
    if 0 < 2 * sum(map(counts.__getitem__, strays)) < counts.total():
        number, cell = next((n, cells[column]) for n, cells in rows if cells[column] in strays)
        raise WhatwhereError(
            f"{path}, row {number}: {cell!r} in the column {name!r}, which otherwise holds 0 and "
            "1. Write 0, 1 or ? there, or delete the column if it is not a class."
        )
    return bool(counts) and not strays


def _merge(earlier: Entry, later: Entry, place: str) -> Entry:
    """Join two rows for one picture, as in a table with a row for each label."""
    if earlier.group and later.group and earlier.group != later.group:
        raise WhatwhereError(f"{place}: {later.name} is in two groups. Keep one.")
    labels = earlier.labels
    if labels and later.labels:
        labels |= later.labels
    elif labels != later.labels:
        raise WhatwhereError(
            f"{place}: the rows disagree on whether {later.name} is labelled, negative (no label) "
            "or unlabelled (?). Delete one."
        )
    columns = {
        name: ";".join(dict.fromkeys(filter(None, [*cell.split(";"), later.columns[name]])))
        for name, cell in earlier.columns.items()
    }
    return replace(earlier, labels=labels, group=earlier.group or later.group, columns=columns)
