"""A picture as it is stored: JSON for what the data says of it, and for the model's answer."""

import json
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from whatwhere.data.dataset import Entry, Frame, Location, file_of
from whatwhere.data.scale import Scale
from whatwhere.data.sizes import Length
from whatwhere.outputs.records import Record
from whatwhere.results import Box, Candidate, Mask, Object, Result

Row: TypeAlias = dict[str, Any]

# The keys that only some entries have.
_OF_SOME_ENTRIES = ("burst", "burst_labels", "taken", "frame")


class Answer(NamedTuple):
    """All that follows from a file and a model, whatever the file is called.

    Attributes:
        digest: That of the file.
        row: It may still describe an entry, which ``placed`` replaces.
        scores: From ``to_blob``.
        candidates: From ``deflate``.
    """

    digest: str
    row: Row
    scores: bytes
    candidates: bytes


def answer_of(record: Record, candidates: bytes, classes: Sequence[str]) -> Answer:
    """Without its entry and its held-out scores."""
    result = record.result
    row: Row = {
        "width": result.width,
        "height": result.height,
        "labels": result.labels,
        "objects": [asdict(found) for found in result.objects],
        "unusual": asdict(result.unusual) if result.unusual else None,
    }
    of_some = {
        "doubtful": [asdict(each) for each in result.doubtful],
        "decision": result.decision,
        "pixel_size": result.pixel_size,
        "dismissed": result.dismissed,
        "learned": record.learned,
        "example": record.example,
    }
    row |= {name: value for name, value in of_some.items() if value}
    return Answer(record.digest, row, to_blob(result.scores, classes), candidates)


def described(entry: Entry) -> Row:
    """What the data says of a picture, but for where it lies."""
    row: Row = {
        "name": entry.name,
        "given": None if entry.labels is None else sorted(entry.labels),
        "group": entry.group,
        "columns": dict(entry.columns),
    }
    if entry.burst:
        of_burst = None if entry.burst_labels is None else sorted(entry.burst_labels)
        row |= {"burst": entry.burst, "burst_labels": of_burst}
    if entry.taken:
        row["taken"] = entry.taken.isoformat()
    return row


def placed(answer: Answer, entry: Entry, path: str) -> str:
    """The JSON of an answer for an entry, whose file has the stored ``path``."""
    row = answer.row.copy()
    for name in _OF_SOME_ENTRIES:
        row.pop(name, None)
    row.update(described(entry), path=path)
    if isinstance(entry.path, Frame):
        row["frame"] = {name: value for name, value in asdict(entry.path).items() if name != "clip"}
    return json.dumps(row)


def frame_of(row: Row) -> Frame | None:
    """Without its clip."""
    return Frame(Path(), **row["frame"]) if "frame" in row else None


def entry_of(row: Row, location: Location) -> Entry:
    """The table's time wins over the answer's ``shot``, which is the file's own."""
    given, of_burst = row.get("given"), row.get("burst_labels")
    group, taken = row.get("group"), row.get("taken") or row.get("shot")
    return Entry(
        row["name"],
        location,
        None if given is None else frozenset(given),
        group and sys.intern(group),
        row["columns"],
        row.get("burst"),
        None if of_burst is None else frozenset(of_burst),
        datetime.fromisoformat(taken) if taken else None,
    )


def result_of(
    row: Row, entry: Entry, scores: Mapping[str, float], scale: Scale, deflated: bytes | None = None
) -> Result:
    """With its candidates, if they are given."""
    weighed = () if deflated is None else json.loads(zlib.decompress(deflated))
    return Result(
        picture=entry.name,
        width=row["width"],
        height=row["height"],
        labels=tuple(row["labels"]),
        scores=scores,
        objects=tuple(map(_object, row["objects"])),
        doubtful=tuple(map(_object, row.get("doubtful", ()))),
        unusual=_object(row["unusual"]) if row["unusual"] else None,
        candidates=tuple([Candidate(Mask(**c["mask"]), c["scores"]) for c in weighed]),
        time=entry.path.time if isinstance(entry.path, Frame) else None,
        burst=entry.burst,
        path=str(file_of(entry.path)),
        scale=scale,
        decision=row.get("decision"),
        pixel_size=Length(*row["pixel_size"]) if "pixel_size" in row else None,
        dismissed=tuple(row.get("dismissed", ())),
    )


def to_blob(scores: Mapping[str, float], classes: Sequence[str]) -> bytes:
    """A number for each class."""
    return np.array([scores[name] for name in classes], "<f8").tobytes()


def from_blob(blob: bytes, classes: Sequence[str]) -> dict[str, float]:
    """The inverse of ``to_blob``."""
    return dict(zip(classes, np.frombuffer(blob, "<f8").tolist(), strict=True))


def deflate(candidates: Iterable[Candidate]) -> bytes:
    """As the store keeps them. It is most of the cost of storing, so workers do it."""
    plain = [{"mask": vars(c.mask), "scores": dict(c.scores)} for c in candidates]
    return zlib.compress(json.dumps(plain).encode(), level=1)


def _object(fields: Mapping[str, Any]) -> Object:
    box = fields.get("drawn_box")
    return Object(fields["label"], fields["score"], Mask(**fields["mask"]), box and Box(*box))
