"""Write tables that a spreadsheet opens right, and in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from whatwhere.data import Entry
from whatwhere.data.sheet import FORMULA
from whatwhere.outputs.bursts import Burst
from whatwhere.results import LIKELY, Result

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV, with the byte-order mark that Excel needs wherever the text is not ASCII."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    text = buffer.getvalue()
    path.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))


def _cell(value: object) -> object:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    if isinstance(value, float):
        return round(value, 4)
    if isinstance(value, str) and FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return "'" + value
    return value


def write_pictures_csv(path: Path, pictures: Iterable[tuple[Entry, Result]]) -> None:
    """A row a picture: its given and predicted labels, and then the user's other columns."""
    rows: list[tuple[dict[str, object], Mapping[str, str]]] = []
    for entry, result in pictures:
        ours: dict[str, object] = {
            "picture": result.picture,
            "labels": _labels(entry.given),
            "predicted": ";".join(result.labels),
            "score": float(max(result.scores.values(), default=0)),
            "objects": len(result.objects),
        }
        if result.unusual:
            ours["unusual"] = float(result.unusual.score)
        place = {"group": entry.group, "burst": entry.burst, "time": result.time}
        rows.append((ours | {k: v for k, v in place.items() if v is not None}, entry.columns))
    names = ["picture", "labels", "predicted", "score", "objects"]
    optional = ("unusual", "group", "burst", "time")
    names += [name for name in optional if any(name in ours for ours, _ in rows)]
    others = list(dict.fromkeys(name for _, theirs in rows for name in theirs))
    header = names + [f"{name} (given)" if name.casefold() in names else name for name in others]
    cells = ([*map(ours.get, names), *map(theirs.get, others)] for ours, theirs in rows)
    write_sheet(path, header, cells)


def write_bursts_csv(path: Path, bursts: Mapping[str, Burst]) -> None:
    """A row a burst or clip: what its pictures show between them, and the best of them."""
    rows = (
        (name, b.pictures, _labels(b.given), _labels(b.predicted), b.score, b.count, b.best)
        for name, b in bursts.items()
    )
    write_sheet(path, ("burst", "pictures", "labels", "predicted", "score", "count", "best"), rows)


def _labels(labels: Iterable[str] | None) -> str:
    return "?" if labels is None else ";".join(sorted(labels))


def write_objects_csv(path: Path, results: Iterable[Result]) -> None:
    """A row an object, with its box and the pixels of its mask."""
    rows = (
        (result.picture, found.label, float(found.score), *found.box, found.mask.area)
        for result in results
        for found in result.objects
    )
    write_sheet(path, ("picture", "label", "score", "x0", "y0", "x1", "y1", "area"), rows)


def write_counts_csv(path: Path, results: Iterable[Result]) -> None:
    """A row for each picture and class in it, of the objects that are more likely right."""
    rows = (row for result in results for row in _counts(result))
    write_sheet(path, ("picture", "label", "count", "area"), rows)


def _counts(result: Result) -> Iterator[tuple[str, str, int, int]]:
    likely = [found for found in result.objects if found.score >= LIKELY]
    for label in sorted({found.label for found in likely}):
        areas = [found.mask.area for found in likely if found.label == label]
        yield result.picture, label, len(areas), sum(areas)


def write_skipped_csv(path: Path, skipped: Iterable[tuple[str, str]]) -> None:
    """Each picture that was passed over, with the reason."""
    write_sheet(path, ("picture", "reason"), skipped)


def write_suspects_csv(path: Path, suspects: Iterable[tuple[str, str, str, float]]) -> None:
    """Labels that look wrong, in the order given."""
    write_sheet(path, ("picture", "label", "suggested", "score"), suspects)
