"""Read a Camera Trap Data Package: media, labelled by their own or their event's observations."""

import json
import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from whatwhere.data.dataset import Dataset, Entry
from whatwhere.data.finder import FileFinder, folded
from whatwhere.data.labels import tidy
from whatwhere.data.sheet import column_key, read_sheet
from whatwhere.errors import WhatwhereError
from whatwhere.runtime.staging import written_into
from whatwhere.runtime.wording import counted

DESCRIPTOR = "datapackage.json"
BLANK = "blank"
_TABLES = ("deployments", "media", "observations")
_NO_ANSWER = ("unknown", "unclassified", "")
_MISSING = ("", "NA", "NaN", "nan")
# These come back in pictures.csv, and in an export as a package.
_KEPT_OF_MEDIA = ("mediaID", "deploymentID", "timestamp")
_KEPT_OF_DEPLOYMENTS = ("latitude", "longitude", "deploymentStart", "deploymentEnd")
_READ = (
    *("locationID", "locationName", "sequenceID", "eventID", "eventStart", "eventEnd", "filePath"),
    *("fileName", "observationLevel", "observationType", "scientificName"),
    "classificationMethod",
)
_KEYS = {column_key(name): name for name in (*_READ, *_KEPT_OF_MEDIA, *_KEPT_OF_DEPLOYMENTS)}

_Row: TypeAlias = defaultdict[str, str]


class _Event(NamedTuple):
    start: datetime
    end: datetime
    name: str


def find_package(path: Path) -> Path | None:
    """The folder of the package that a path names: itself, its descriptor or one of its tables."""
    own = (DESCRIPTOR, *(f"{name}.csv" for name in _TABLES))
    folder = path.parent if path.name in own else path
    if folder == path and "export-camtrap-dp" in written_into(path):
        return None  # It was exported beside the class folders that it describes.
    has_tables = all(os.path.isfile(folder / f"{name}.csv") for name in _TABLES)  # noqa: PTH113
    descriptor = folder / DESCRIPTOR
    if has_tables or (os.path.isfile(descriptor) and b"camtrap" in descriptor.read_bytes()):  # noqa: PTH113
        return folder
    return None


def read_package(folder: Path) -> Dataset:
    """A location is a group, and an event a burst. A medium's own observations come first.

    A machine's count only where no person has said anything of the medium or its event.
    """
    paths = _table_paths(folder)
    deployments = {row["deploymentID"]: row for row in _rows(paths["deployments"], "deploymentid")}
    of_media, of_events = defaultdict(list), defaultdict(list)
    spans: dict[str, dict[str, _Event]] = defaultdict(dict)
    for row in _rows(paths["observations"], "observationtype"):
        # Before version 1.0, an event was a sequence.
        event = row["eventID"] or row["sequenceID"] or f"{row['deploymentID']} {row['eventStart']}"
        if row["mediaID"] and row["observationLevel"] != "event":
            of_media[row["mediaID"]].append(row)
            continue
        of_events[row["deploymentID"], event].append(row)
        if row["eventStart"]:
            start, end = (_time(paths["observations"], row[k]) for k in ("eventStart", "eventEnd"))
            spans[row["deploymentID"]][event] = _Event(start, end, event)
    timelines = {deployment: _Timeline(own.values()) for deployment, own in spans.items()}

    media = _rows(paths["media"], "filepath")
    observed = []
    for row in media:
        own = of_media[row["mediaID"]]
        events = [*(seen["eventID"] for seen in own), row["sequenceID"]]
        if timeline := timelines.get(row["deploymentID"]):
            events += timeline.at(_time(paths["media"], row["timestamp"]))
        keys = [(row["deploymentID"], event) for event in dict.fromkeys(events) if event]
        observed.append((own, [seen for key in keys for seen in of_events[key]], keys[:1]))
    checked = {key for own, _, keys in observed if any(map(_by_person, own)) for key in keys}
    uses = Counter(event for _, event in {key for *_, keys in observed for key in keys})

    files, entries, skipped, by_machine = _Files(paths["media"], folder, media), [], [], 0
    for row, (own, shared, keys) in zip(media, observed, strict=True):
        if (name := files.name_of(row)) is None:
            skipped.append((row["filePath"], files.why_not(row)))
            continue
        if by_person := any(map(_by_person, own + shared)) or not checked.isdisjoint(keys):
            own, shared = [*filter(_by_person, own)], [*filter(_by_person, shared)]
        labels = _labels(shared) if (labels := _labels(own)) is None else labels
        by_machine += labels is not None and not by_person
        deployment = deployments.get(row["deploymentID"], defaultdict(str))
        columns = {key: row[key] for key in _KEPT_OF_MEDIA}
        entries.append(
            Entry(
                name=name,
                path=folder / name,
                labels=labels,
                group=deployment["locationID"] or deployment["locationName"] or row["deploymentID"],
                columns=columns | {key: deployment[key] for key in _KEPT_OF_DEPLOYMENTS},
                # Each deployment may number its events from 1.
                burst=next(("/".join(k) if uses[k[1]] > 1 else k[1] for k in keys), None),
            )
        )
    notes = [
        f"Read as Camtrap DP, with {counted(len(deployments), 'deployment')}. Labels are the "
        "scientificName, or else the observationType. Locations are groups, and events are bursts."
    ]
    if by_machine:
        notes.append(f"Labelled by a machine alone: {counted(by_machine, 'file')}.")
    return Dataset(folder, tuple(entries), tuple(notes), tuple(skipped), BLANK)


class _Files:
    """The media's files. Nothing is ever fetched, but a copy of a hosted file is looked for.

    Cameras all count from IMG_0001, so a name that two media could have is taken for neither.
    """

    def __init__(self, table: Path, folder: Path, media: Sequence[_Row]) -> None:
        self._table, self._finder = table, FileFinder(folder)
        self._claims: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for row in media:
            for name in self._names(row):
                self._claims[folded(name)].add((row["deploymentID"], row["filePath"]))

    def name_of(self, row: _Row) -> str | None:
        names = self._names(row)
        if _is_hosted(row):
            return next(filter(None, map(self._finder.find, filter(self._is_own, names))), None)
        owners = sorted(d for d, path in self._claims[folded(names[0])] if path == row["filePath"])
        if len(owners) > 1:
            raise WhatwhereError(
                f"{self._table}: the deployments {owners[0]} and {owners[1]} both have the "
                f"filePath {names[0]}. Write each with its folder."
            )
        return self._finder.find(names[0]) or names[0]

    def why_not(self, row: _Row) -> str:
        if all(map(self._is_own, self._names(row))):
            return "an address; download the file into the folder media"
        return (
            "an address, of a file whose name others have too; download it into the folder "
            f"media/{row['deploymentID']}, or name it after its mediaID"
        )

    def _is_own(self, name: str) -> bool:
        return len(self._claims[folded(name)]) == 1

    @staticmethod
    def _names(row: _Row) -> list[str]:
        if not _is_hosted(row):
            return [row["filePath"].replace("\\", "/")]
        files = [row["fileName"], unquote(row["filePath"].partition("?")[0]).rpartition("/")[2]]
        within = [f"{row['deploymentID']}/{file}" for file in files if file]
        return [f"media/{name}" for name in (row["mediaID"], *within, *files) if name]


class _Timeline:
    """The events of one deployment, which may lie within each other."""

    def __init__(self, events: Iterable[_Event]) -> None:
        self._events = sorted(events)
        self._latest_ends = list(accumulate((event.end for event in self._events), max))

    def at(self, time: datetime) -> list[str]:
        """Those that go on at a time, the earliest first."""
        at, names = bisect_right(self._events, time, key=lambda event: event.start), []
        while at and self._latest_ends[at := at - 1] >= time:
            if self._events[at].end >= time:
                names.append(self._events[at].name)
        return names[::-1]


def _table_paths(folder: Path) -> dict[str, Path]:
    paths = {name: folder / f"{name}.csv" for name in _TABLES}
    if not (folder / DESCRIPTOR).is_file():
        return paths
    try:
        resources = json.loads((folder / DESCRIPTOR).read_bytes())["resources"]
        return paths | {r["name"]: folder / r["path"] for r in resources if r["name"] in _TABLES}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise WhatwhereError(
            f"{folder / DESCRIPTOR}: not a data package whose resources are files ({error})."
        ) from error


def _rows(path: Path, key: str) -> list[_Row]:
    if (sheet := read_sheet(path, [key])) is None:
        raise WhatwhereError(f"{path}: not a table of Camtrap DP, as it has no column {key}.")
    keys = [_KEYS.get(column_key(name), name) for name in sheet.header]
    rows = (zip(keys, cells, strict=True) for _, cells in sheet.rows)
    return [defaultdict(str, {k: v for k, v in row if v not in _MISSING}) for row in rows]


def _time(path: Path, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise WhatwhereError(
            f"{path}: {text!r} is not a time as Camtrap DP writes it, like 2025-05-04T06:00:00Z."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _is_hosted(medium: _Row) -> bool:
    return "://" in medium["filePath"]


def _by_person(observation: _Row) -> bool:
    """Whether somebody looked, even if they could not tell what it was."""
    kind = observation["observationType"].casefold()
    looked = observation["scientificName"] or kind not in ("unclassified", "")
    return bool(looked) and observation["classificationMethod"].casefold() != "machine"


def _labels(observations: Sequence[_Row]) -> frozenset[str] | None:
    """None if nobody could say what there is."""
    kinds = [(row["observationType"].casefold(), row["scientificName"]) for row in observations]
    answers = [(kind, name) for kind, name in kinds if name or kind not in _NO_ANSWER]
    labels = frozenset(tidy(name or kind) for kind, name in answers if kind != BLANK)
    return labels if answers else None
