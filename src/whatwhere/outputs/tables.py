"""Write tables that a spreadsheet opens right, and in which users' text stays text."""

import codecs
import csv
import heapq
import io
import json
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TypeAlias

from whatwhere.data.columns import UNKNOWN
from whatwhere.data.dataset import Entry
from whatwhere.data.sheet import FORMULA
from whatwhere.errors import UsageError
from whatwhere.measurement import Measured
from whatwhere.outputs.bursts import Burst
from whatwhere.outputs.records import Unread
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.results import Result, size_names
from whatwhere.runtime.in_step import paged

Table: TypeAlias = tuple[Sequence[str], Iterable[Sequence[object]]]
"""A header and its rows."""

# The columns of pictures.csv that not every job has, with the cell of a picture that lacks one.
_OPTIONAL = {
    "decision": "hold",
    **dict.fromkeys(("dismissed", "unusual", "group", "burst", "time", "time_taken")),
    **{"held_out": UNKNOWN, "held_out_score": None, "review": None, "review_labels": UNKNOWN},
}
_IN_MEMORY = 2**20
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV, with the byte-order mark that Excel needs wherever the text is not ASCII."""
    is_ascii = True
    with SpooledTemporaryFile(_IN_MEMORY) as body, path.open("wb") as file:
        for page in paged(chain([header], rows)):
            csv.writer(buffer := io.StringIO()).writerows(map(_cell, row) for row in page)
            is_ascii &= (text := buffer.getvalue()).isascii()
            body.write(text.encode(errors="backslashreplace"))
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)


def _cell(value: object) -> object:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    if isinstance(value, float) and not isinstance(value, Measured):
        return round(value, 4)
    if isinstance(value, str) and FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def pictures_table(pictures: Iterable[Reviewed], unread: Sequence[Unread] = ()) -> Table:
    """A row a picture: its given and predicted labels, and then the user's other columns.

    ``predicted`` and ``score`` are the final model's, which has learned from the picture if it is
    labelled. ``held_out`` and ``held_out_score`` are those of a model that has not.
    A picture that could not be read has its ``error``, and nothing that looks like an answer.
    """
    # The header depends on every row, so the rows wait on the disk.
    waiting = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    outlined = defaultdict[str, set[str]](set)
    used, others = set[str](), dict[str, str]()
    failed = [(each.place, (_unread_cells(each), each.entry.columns, None)) for each in unread]
    read = enumerate(_picture_row(picture, outlined) for picture in pictures)
    for page in paged(row for _, row in heapq.merge(failed, read, key=itemgetter(0))):
        for ours, theirs, _ in page:
            used.update(ours)
            others.update(theirs)
        waiting.write(json.dumps(page, default=dict).encode() + b"\n")
    names = ["picture", "labels", "predicted", "score", "objects"]
    names += [name for name in _OPTIONAL if name in used]
    names += ["not_found", *["error"] * bool(unread)]
    header = names + [f"{name} (given)" if name.casefold() in names else name for name in others]
    lacking = list(map(_OPTIONAL.get, names))

    def cells() -> Iterator[list[object]]:
        with waiting:
            waiting.seek(0)
            for ours, theirs, sought in chain.from_iterable(map(json.loads, waiting)):
                if sought is not None:
                    # A burst's label is found if any of its frames has an object of it.
                    found = outlined.get(ours.get("burst"), ())
                    ours["not_found"] = ";".join([label for label in sought if label not in found])
                yield [*map(ours.get, names, lacking), *map(theirs.get, others)]

    return header, cells()


def _picture_row(
    picture: Reviewed, outlined: defaultdict[str, set[str]]
) -> tuple[dict[str, object], Mapping[str, str], list[str] | None]:
    """Our cells, the user's, and its labels with no object. Its burst is told of those with one."""
    entry, found = picture.record.entry, {each.label for each in picture.result.objects}
    found.update(() if picture.decision else picture.result.dismissed)
    if entry.burst:
        outlined[entry.burst] |= found
    return _picture_cells(picture), entry.columns, sorted(_sought(picture) - found)


def _sought(picture: Reviewed) -> frozenset[str]:
    """The best known labels: a reviewer's, else the given ones, else the model's."""
    if decision := picture.decision:
        return frozenset(decision.labels if decision.approved else ())
    given = picture.record.entry.given
    return frozenset(picture.result.labels if given is None else given)


def _unread_cells(picture: Unread) -> dict[str, object]:
    entry = picture.entry
    cells = {"picture": entry.name, "labels": _labels(entry.given), "predicted": UNKNOWN}
    others = {"group": entry.group, "burst": entry.burst, "error": picture.reason}
    others["time_taken"] = _time_taken(entry)
    return {**cells, **{name: cell for name, cell in others.items() if cell is not None}}


def _picture_cells(picture: Reviewed) -> dict[str, object]:
    record, result, decision = picture
    cells = {
        "picture": result.picture,
        "labels": _labels(record.entry.given),
        "predicted": ";".join(result.labels),
        "score": float(max(result.scores.values(), default=0)),
        "objects": None if picture.rejected else len(result.objects),
        "decision": result.decision,
        "dismissed": ";".join(result.dismissed) or None,
        "unusual": result.unusual and float(result.unusual.score),
        "group": record.entry.group,
        "burst": record.entry.burst,
        "time": result.time,
        "time_taken": _time_taken(record.entry),
        "held_out": record.held_out and _labels(record.held_out_labels),
        "held_out_score": record.held_out and max(record.held_out.values()),
        "review": picture.state,
        "review_labels": _labels(decision.labels) if decision and decision.approved else None,
    }
    return {name: cell for name, cell in cells.items() if cell is not None}


def _time_taken(entry: Entry) -> str | None:
    return None if (moment := entry.moment) is None else str(moment)


def bursts_table(bursts: Mapping[str, Burst]) -> Table:
    """A row a burst or clip: what its pictures show between them, and the best of them."""
    header = ["burst", "pictures", "labels", "predicted", "score", "count", "best", "held_out"]
    rows = (
        (
            *(name, b.pictures, _labels(b.given), _labels(b.predicted)),
            *(b.score, b.count, b.best, _labels(b.held_out)),
        )
        for name, b in bursts.items()
    )
    return header, rows


def _labels(labels: Iterable[str] | None) -> str:
    return UNKNOWN if labels is None else ";".join(sorted(labels))


def objects_table(pictures: Iterable[Reviewed]) -> Table:
    """A row an object, with its box, the pixels of its mask, and any size in real units."""
    sized, results = _with_size_names(pictures)
    rows = (
        (
            *(result.picture, found.label, float(found.score), *found.box, found.mask.area),
            *result.named_size(found).values(),
        )
        for result in results
        for found in result.objects
    )
    return ["picture", "label", "score", "x0", "y0", "x1", "y1", "area", *sized], rows


def counts_table(pictures: Iterable[Reviewed]) -> Table:
    """A row for each picture and class in it."""
    sized, results = _with_size_names(pictures)
    rows = (row for result in results for row in _counts(result))
    return ["picture", "label", "count", "area", *sized[-1:]], rows


def _with_size_names(pictures: Iterable[Reviewed]) -> tuple[Sequence[str], Iterator[Result]]:
    """The first result names the columns, so all must have its unit."""

    def unit_of(result: Result) -> str | None:
        return result.pixel_size.unit if result.pixel_size else None

    def alike(result: Result) -> Result:
        if unit_of(result) != unit:
            raise UsageError("These results differ in their unit of length. Make a table of each.")
        return result

    rest = (picture.result for picture in pictures)
    first = list(islice(rest, 1))
    unit = unit_of(first[0]) if first else None
    return size_names(unit) if unit else (), map(alike, chain(first, rest))


def _counts(result: Result) -> Iterator[tuple[object, ...]]:
    for label in sorted({found.label for found in result.objects}):
        areas = [found.mask.area for found in result.objects if found.label == label]
        real = [Measured.of(sum(areas) * result.pixel_size.amount**2)] if result.pixel_size else []
        yield result.picture, label, len(areas), sum(areas), *real


def write_skipped_csv(path: Path, skipped: Iterable[tuple[str, str]]) -> None:
    """Each picture that was passed over, with the reason."""
    write_sheet(path, ("picture", "reason"), skipped)


def write_suspects_csv(path: Path, suspects: Iterable[tuple[str, str, str, float]]) -> None:
    """Labels that look wrong, in the order given."""
    write_sheet(path, ("picture", "label", "suggested", "score"), suspects)
