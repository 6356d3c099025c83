"""Which of a table's columns hold what. Where two readings are plausible, the user must choose."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from whatwhere.data.bursts import CAMERA_KEYS, TIME_KEYS
from whatwhere.data.label_studio import ANNOTATION_ID
from whatwhere.data.options import DataOptions
from whatwhere.data.sheet import Sheet, column_key
from whatwhere.data.suffixes import MEDIA, suffix_of
from whatwhere.data.timelapse import EMPTY_FLAGS, SEEN_FLAGS, is_timelapse
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.runtime.wording import listed

UNKNOWN = "?"
_YES = re.compile(r"(?i)\+?0*1([.,]0*)?(e\+?0+)?|true|yes|y|x")
_NO = re.compile(r"(?i)0+([.,]0*)?(e\+?0+)?|false|no|n|")
_COUNT = re.compile(r"\+?\d{1,4}([.,]0*)?")
_FEW_ROWS = 5

# The first name of each kind is our own, and wins over the others.
PICTURE_KEYS = (
    *("picture", "pictures", "image", "images", "img", "photo", "file", "files", "filename"),
    *("path", "filepath", "imagepath", "imagefile", "imagename", "imagefilename"),
)
SPARE_PICTURE_KEYS = ("imageid", "imgid", "photoid", "video", "clip", "relativepath", "id")
"""These name the pictures only in a table that has none of the others."""
_LABEL_KEYS = ("labels", "label", "class", "classes", "classname", "tags", "tag", "category")
_SPECIES_KEYS = ("species", "scientificname", "commonname")
_BURST_KEYS = ("burst", "burstid", "seqid", "sequenceid", "eventid")

# Columns that other tools add, which may hold nothing but 0 and 1 and are never a class.
_BOOKKEEPING = re.compile(
    r".+flag|delete|(.+_)?(id|index|idx)|annotator.*|(re)?(viewed|viewer)|checked|verified|valid"
    r"|is_(valid|train|test|val)|favou?rite|k?fold|split|unnamed.*|updated_by|difficult|iscrowd"
    r"|(observer|rater|labell?er|analyst|operator|user|author)(_?(no|nr|num|number))?"
)
# Two sites or shifts may be numbered 0 and 1, so a column of such a name is not surely a class.
_NUMBERED = re.compile(
    r"(site|camera|station|batch|lot|shift|session|round|set)(_?(no|nr|number))?"
)
# A column with one of these words in its name describes the picture or the survey.
_CONTEXT = frozenset(
    """altitude analyst annotator area author batch by cam camera card comment comments confidence
    count country created date datetime day deployment depth description device elevation file
    filename fold folder frame group habitat height hour humidity id image index lat latitude
    licence license light lighting line location lon long longitude lot machine minute month moon
    no note notes num number observer operator path photo photographer picture place plot project
    quality quantity region remark remarks reviewer score season seq sequence serial session set
    shift site size source split station subset survey temp temperature time timestamp total
    transect trap trigger updated url user version weather week width year""".split()  # noqa: SIM905
)


class _Holds(Enum):
    TICKS = "1 and 0"
    COUNTS = "counts"
    NAMES = "names"


@dataclass(frozen=True)
class Columns:
    """Places in the header.

    Attributes:
        folder: Timelapse's RelativePath, which goes before the picture's name.
        labels: The columns that hold the names of classes.
        classes: The columns that are each a class, and hold ticks or counts.
        looked_at: In a tool's table that also has rows which nobody has looked at, the columns
            that are filled where somebody has. None for a table that was made by hand.
        empty: Of those, the flag that marks a picture as empty.
        timing: The times and cameras that bursts go by.
    """

    picture: int
    folder: int | None
    group: int | None
    burst: int | None
    labels: tuple[int, ...] = ()
    classes: tuple[int, ...] = ()
    looked_at: tuple[int, ...] | None = None
    empty: int | None = None
    timing: tuple[int, ...] = ()

    def others(self, header: Sequence[str]) -> list[int]:
        """The named columns that come back in the results."""
        used = {self.picture, self.folder, self.group, self.burst, *self.labels, *self.classes}
        return [at for at, name in enumerate(header) if name and at not in used]

    def describe(self, header: Sequence[str]) -> str:
        """The note on which columns were used, and which were not."""
        roles = {
            "pictures": [self.folder, self.picture],
            "labels": self.labels,
            "one class each": self.classes,
            "groups": [self.group],
            "bursts": [self.burst, *self.timing],
            "looked at": self.looked_at or (),
        }
        named = {role: [header[at] for at in own if at is not None] for role, own in roles.items()}
        used = "; ".join(f"{listed(names, 50)} ({role})" for role, names in named.items() if names)
        read = {*self.timing, *(self.looked_at or ())}
        others = listed([header[at] for at in self.others(header) if at not in read], 50)
        return f"Columns used: {used}. Passed over: {others or 'none'}."


def is_present(cell: str) -> bool:
    """Whether a cell of a class column says that the class is there."""
    return not _NO.fullmatch(cell)


def choose_columns(path: Path, sheet: Sheet, options: DataOptions, *, labelled: bool) -> Columns:
    """Take the columns that the user named, and find the rest by their names and cells."""
    table = _Table(path, sheet)
    picture = table.picture(options.picture_column)
    is_file = column_key(sheet.header[picture]) in ("file", "filename")
    folder = table.keyed(("relativepath",)) if is_file else []
    columns = Columns(
        picture=picture,
        folder=folder[0] if folder else None,
        group=table.one("--group-column", options.group_column, ("group",)),
        burst=table.one("--bursts", options.burst_column, _BURST_KEYS),
    )
    if options.burst_seconds is not None:
        timing = set(table.keyed((*TIME_KEYS, *CAMERA_KEYS))) - {columns.group}
        columns = replace(columns, timing=tuple(sorted(timing)))
    if not labelled:
        return columns
    labels = table.all_named("--label-column", options.label_column)
    classes = table.all_named("--class-column", options.class_column)
    if is_timelapse(sheet.header):
        flags = [at for at in table.flags(EMPTY_FLAGS + SEEN_FLAGS) if at not in labels + classes]
        empty = next((at for at in table.flags(EMPTY_FLAGS) if at in flags), None)
        columns = replace(columns, looked_at=tuple(flags), empty=empty)
    elif table.keyed(["leadtime"]) and (ids := table.keyed([column_key(ANNOTATION_ID)])):
        columns = replace(columns, looked_at=tuple(ids))
        # The name of the question in Label Studio's template for classification.
        if not (labels or classes or table.keyed(_LABEL_KEYS)):
            labels = table.keyed(["choice"])
    if not labels and not classes:
        free = [at for at in columns.others(sheet.header) if at not in (columns.looked_at or ())]
        labels, classes = table.find_labels(free, options.needs_labels)
    # Nobody means "true" and "false" for the names of classes, nor several columns of numbers.
    for at in [at for at in labels if column_key(sheet.header[at]) not in _LABEL_KEYS]:
        holds = table.holds(at) if options.label_column else None
        if holds is _Holds.TICKS or (holds is _Holds.COUNTS and len(labels + classes) > 1):
            labels.remove(at)
            classes.append(at)
    for at in classes:
        table.check_ticks(at)
    return replace(columns, labels=tuple(labels), classes=tuple(classes))


@dataclass(frozen=True)
class _Table:
    path: Path
    sheet: Sheet

    def keyed(self, keys: Collection[str]) -> list[int]:
        return [at for at, name in enumerate(self.sheet.header) if column_key(name) in keys]

    def flags(self, keys: Collection[str]) -> list[int]:
        return [at for at in self.keyed(keys) if all(map(is_tick, self._cells(at)))]

    def named(self, option: str, name: str) -> int:
        header = self.sheet.header
        found = [at for at, own in enumerate(header) if own == name.strip()]
        found = found or self.keyed([column_key(name)] if column_key(name) else [])
        if len(found) != 1:
            raise UsageError(
                f"{option} {name}: {self.path} has {'several' if found else 'no such'} "
                f"column{'s' * bool(found)} among {listed([*filter(None, header)], 50)}."
            )
        return found[0]

    def all_named(self, option: str, given: str | Sequence[str]) -> list[int]:
        """Names may be given one by one, or with commas between."""
        names = [given] if isinstance(given, str) else given
        parts = [p for n in names for p in ([n] if n in self.sheet.header else n.split(","))]
        return list(dict.fromkeys(self.named(option, part) for part in parts))

    def one(self, option: str, name: str | None, keys: Sequence[str]) -> int | None:
        if name is not None:
            return self.named(option, name)
        found = self.keyed(keys[:1]) or self.keyed(keys)
        if len(found) > 1:
            raise self._rivals(found, keys[0], option)
        return found[0] if found else None

    def picture(self, name: str | None) -> int:
        if name is not None:
            return self.named("--picture-column", name)
        found = self.keyed(PICTURE_KEYS[:1]) or self.keyed(PICTURE_KEYS)
        found = found or self.keyed(SPARE_PICTURE_KEYS[:-1]) or self.keyed(SPARE_PICTURE_KEYS)
        with_files = [at for at in found if any(suffix_of(c) in MEDIA for c in self._cells(at))]
        if len(with_files or found) > 1:
            raise self._rivals(with_files or found, "picture", "--picture-column")
        return (with_files or found)[0]

    def find_labels(self, free: Sequence[int], needed: bool) -> tuple[list[int], list[int]]:
        """The label column or the class columns, if only one reading is plausible."""
        header = self.sheet.header
        keyed = [at for at in self.keyed(_LABEL_KEYS) if at in free]
        if ours := [at for at in keyed if column_key(header[at]) == "labels"]:
            keyed = ours
        species = [at for at in self.keyed(_SPECIES_KEYS) if at in free and any(self._cells(at))]
        if keyed:
            is_plain = any(column_key(header[at]).startswith("label") for at in keyed)
            if len(rivals := keyed if is_plain else keyed + species) > 1:
                raise self._rivals(rivals, "labels", "--label-column")
            return keyed, []

        found: dict[_Holds | None, list[int]] = {holds: [] for holds in (*_Holds, None)}
        for at in free:
            holds = _Holds.NAMES if at in species else self._plausibly_holds(at)
            found[holds].append(at)
        ticks, counts, names = (found[holds] for holds in _Holds)
        if not self.sheet.rows or (ticks and not counts and not names):
            return [], ticks
        if len(species) == 1 and not ticks and not counts:
            return species, []
        readings = [f"{self._option('--label-column', [at])} ({self._shown(at)})" for at in names]
        for classes in filter(None, [ticks, counts and sorted(ticks + counts)]):
            readings.append(f"{self._option('--class-column', classes)} (a class each)")
        if not readings and not needed:
            return [], []
        if not readings:
            raise WhatwhereError(
                f"{self.path}: no labels among the columns {listed([*filter(None, header)], 50)}. "
                "Name one with --label-column, or give each class a column of 0 and 1."
            )
        raise WhatwhereError(
            f"{self.path}: it is not certain which columns hold the labels. Add the option that "
            "is right:\n  " + "\n  ".join(readings)
        )

    def holds(self, at: int) -> _Holds | None:
        """What most of its cells are. A slip among them is for ``check_ticks`` to name."""
        cells = Counter(cell for cell in self._cells(at) if cell)
        ticks = sum(n for cell, n in cells.items() if is_tick(cell))
        counts = sum(n for cell, n in cells.items() if _COUNT.fullmatch(cell) and not is_tick(cell))
        if 2 * (ticks + counts) > cells.total():
            return _Holds.COUNTS if counts else _Holds.TICKS
        return _Holds.NAMES if cells else None

    def check_ticks(self, at: int) -> None:
        for number, cells in self.sheet.rows:
            if not (is_tick(cells[at]) or _COUNT.fullmatch(cells[at])):
                raise WhatwhereError(
                    f"{self.path}, row {number}: {cells[at]!r} in the column "
                    f"{self.sheet.header[at]!r}, which is read as a class. Write 0, 1, a count "
                    "or ? there, or name the right columns with --label-column or --class-column."
                )

    def _plausibly_holds(self, at: int) -> _Holds | None:
        """None for a column that would not be taken for labels."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.sheet.header[at])
        words = re.findall(r"[^\W_]+", spaced.casefold())
        holds = None if _BOOKKEEPING.fullmatch("_".join(words)) else self.holds(at)
        if holds is _Holds.TICKS and _NUMBERED.fullmatch("_".join(words)):
            return _Holds.COUNTS
        if holds in (None, _Holds.TICKS):
            return holds
        if _CONTEXT.intersection(word.rstrip("0123456789") for word in words):
            return None
        cells = self._cells(at)
        # Labels repeat, and a class is missing from some pictures.
        if len(set(cells)) == len(cells) > _FEW_ROWS:
            return None
        if holds is _Holds.COUNTS:
            return None if all(map(is_present, cells)) else holds
        has_words = any(re.match(r"(?!\d{4}-\d\d).*[^\W\d]", cell) for cell in set(cells))
        return holds if has_words and len(set(cells)) > 1 else None

    def _cells(self, at: int) -> list[str]:
        return [cells[at] for _, cells in self.sheet.rows]

    def _shown(self, at: int) -> str:
        return listed([cell[:30] for cell in dict.fromkeys(self._cells(at)) if cell], 3)

    def _option(self, option: str, columns: Sequence[int]) -> str:
        names = ",".join(self.sheet.header[at] for at in columns)
        return f"{option} {names}" if re.fullmatch(r"\w+", names) else f'{option} "{names}"'

    def _rivals(self, found: Sequence[int], role: str, option: str) -> WhatwhereError:
        names = " and ".join(repr(self.sheet.header[at]) for at in found)
        readings = (f"\n  {self._option(option, [at])} ({self._shown(at)})" for at in found)
        return WhatwhereError(
            f"{self.path}: the columns {names} could each be the {role}. "
            f"Add the option that is right:{''.join(readings)}"
        )


def is_tick(cell: str) -> bool:
    """Whether a cell says yes, no or unknown."""
    return bool(_YES.fullmatch(cell) or _NO.fullmatch(cell)) or cell == UNKNOWN
