"""Write a Camera Trap Data Package: observations of each object, and of each event."""

import json
import mimetypes
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import Any, Self, TypeAlias

from whatwhere.data.bursts import when_taken
from whatwhere.data.camtrap_dp import BLANK, DESCRIPTOR
from whatwhere.data.dataset import file_of
from whatwhere.data.sheet import FORMULA
from whatwhere.data.taken import deployed
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.formats.export import Export, Item, write_lines
from whatwhere.outputs.formats.traps import kind_of, relative_bbox, relative_paths
from whatwhere.outputs.season import Event, Season, deployment_of
from whatwhere.outputs.tables import write_sheet
from whatwhere.runtime.wording import counted
from whatwhere.version import __version__

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
# Every column of the standard must be there, in its order.
COLUMNS = {
    "deployments": """deploymentID locationID locationName latitude longitude coordinateUncertainty
        deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight
        cameraDepth cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType
        habitat deploymentGroups deploymentTags deploymentComments""",
    "media": """mediaID deploymentID captureMethod timestamp filePath filePublic fileName
        fileMediatype exifData favorite mediaComments""",
    "observations": """observationID deploymentID mediaID eventID eventStart eventEnd
        observationLevel observationType cameraSetupType scientificName count lifeStage sex behavior
        individualID individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY
        bboxWidth bboxHeight classificationMethod classifiedBy classificationTimestamp
        classificationProbability observationTags observationComments""",
}
# The schema's pattern for filePath.
_FORBIDDEN = re.compile(r"^[./~]|\.\.")
# Classes that name no taxon, with their observationType.
_NO_TAXON = {
    **dict.fromkeys(("animal", "animals", "other", "wildlife"), "animal"),
    **dict.fromkeys(("unknown", "unidentified", "unidentifiable"), "unknown"),
    **dict.fromkeys((BLANK, "empty", "nothing"), BLANK),
    "unclassified": "unclassified",
}

_NO_SITE = "deployment"

_Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class _Medium:
    """A picture, or a clip with its frames.

    Attributes:
        path: Its ``filePath``.
        zoned: The time was stated, with its zone. Otherwise it is written as if it were UTC.
    """

    items: Sequence[Item]
    name: str
    path: str
    deployment: str
    time: datetime
    zoned: bool

    @classmethod
    def of(cls, items: Sequence[Item], path: str) -> Self:
        """A file that does not say when it was taken has the time at which it was written."""
        entry, written = items[0].entry, 0.0
        with suppress(OSError):
            written = file_of(entry.path).stat().st_mtime
        time = when_taken(entry) or datetime.fromtimestamp(written)
        return cls(
            items=items,
            name=entry.columns.get("mediaID") or path,
            path=path,
            deployment=deployment_of(entry) or _NO_SITE,
            time=_zoned(time),
            zoned=time.tzinfo is not None,
        )

    def time_of(self, item: Item) -> datetime:
        return self.time + timedelta(seconds=item.frame.time if item.frame else 0)


def write_camtrap_dp(folder: Path, export: Export) -> None:
    """Write the descriptor and the three tables. What only the survey's owner knows stays empty."""
    files = export.files
    base, paths = relative_paths(export)
    media = [
        _Medium.of(items, _allowed(paths[items[0].file_name], items[0], folder))
        for items in export.progress.track(files, "Reading times")
    ]
    deployments = defaultdict(list)
    for medium in media:
        deployments[medium.deployment].append(medium)
    observations = list(_observations(media, export))
    tables = {
        "deployments": [_deployment(name, own) for name, own in deployments.items()],
        "media": list(map(_medium, media)),
        "observations": [row | {"observationID": n} for n, row in enumerate(observations, 1)],
    }
    for name, rows in tables.items():
        header = COLUMNS[name].split()
        write_sheet(folder / f"{name}.csv", header, ([*map(row.get, header)] for row in rows))
    write_lines(folder / DESCRIPTOR, [json.dumps(_descriptor(tables), indent=1)])
    export.progress.say(
        f"The package's paths are relative to {base}, so move its files there. Before you publish "
        "it, fill in the project, the contributors and the coordinates, and check the scientific "
        "names."
    )
    if len({PurePosixPath(medium.path).parent for medium in deployments.get(_NO_SITE, ())}) > 1:
        export.progress.say(
            "The pictures have no sites, so all their folders are one deployment. If each folder "
            "is a site, run the job again with --layout."
        )
    if unzoned := sum(not medium.zoned for medium in media):
        export.progress.warn(
            f"No time zone, or no time taken, is known for {counted(unzoned, 'file')}. Such "
            "times are written as UTC, and their deployments are marked with timestampIssues."
        )


def _allowed(path: str, item: Item, folder: Path) -> str:
    """The path or, if the schema forbids it or a table would quote it, a copy's in the package."""
    if not (_FORBIDDEN.search(path) or FORMULA.match(path)):
        return path
    source = file_of(item.entry.path)
    if not source.is_file():
        raise WhatwhereError(
            f"Camtrap DP allows no path such as {path}, and {source} is not there to be copied. "
            "If pictures have moved, run `whatwhere relink`."
        )
    copy = f"media/{item.stem}{source.suffix}"
    (folder / "media").mkdir(exist_ok=True)
    shutil.copyfile(source, folder / copy)
    return copy


def _zoned(time: datetime) -> datetime:
    return time.replace(tzinfo=time.tzinfo or UTC)


def _stamp(time: datetime) -> str:
    return _zoned(time).isoformat(timespec="seconds").replace("+00:00", "Z")


def _deployment(name: str, media: Sequence[_Medium]) -> _Row:
    entry = media[0].items[0].entry
    given = {key.casefold(): value for key, value in entry.columns.items()}
    start, end = deployed(entry)
    return {
        "deploymentID": name,
        "locationID": entry.group,
        "locationName": given.get("locationname") or entry.group,
        "latitude": given.get("latitude"),
        "longitude": given.get("longitude"),
        "deploymentStart": _stamp(start or min(m.time for m in media)),
        "deploymentEnd": _stamp(end or _end(media)),
        "timestampIssues": None if all(medium.zoned for medium in media) else "true",
    }


def _end(media: Sequence[_Medium]) -> datetime:
    return max(medium.time_of(medium.items[-1]) for medium in media)


def _medium(medium: _Medium) -> _Row:
    first = medium.items[0]
    kind = mimetypes.guess_type(PurePosixPath(first.file_name).name)[0]
    return {
        "mediaID": medium.name,
        "deploymentID": medium.deployment,
        "timestamp": _stamp(medium.time),
        "filePath": medium.path,
        "filePublic": "false",
        "fileName": PurePosixPath(first.file_name).name,
        "fileMediatype": kind or ("video/*" if first.frame else "image/*"),
    }


def _observations(media: Sequence[_Medium], export: Export) -> Iterator[_Row]:
    """Events are those of ``events.csv``. For pictures with no part in that, they are bursts."""
    season, bursts, in_burst = Season((), export.event_gap or 0), defaultdict(list), {}
    for medium in media:
        entry = medium.items[0].entry
        if export.event_gap and entry.group and entry.taken:
            for item in medium.items:
                season.add(item.entry, item.result)
        elif entry.burst:
            bursts[entry.burst].append(medium)
            in_burst[medium.name] = entry.burst
    in_event = {(s.picture, e.label): e.name for e in season.events for s in e.sightings}
    for medium in media:
        for item, label, row in _of_medium(medium):
            event = in_event.get((item.entry.name, label or "")) or in_burst.get(medium.name)
            yield row | {"eventID": event}
    by_a_person = {item.entry.name for item in export.items if _by_a_person(item)}
    for each in season.events:
        yield _of_event(each, all(seen.picture in by_a_person for seen in each.sightings))
    for name, own in bursts.items():
        yield from _of_burst(name, own)


def _of_medium(medium: _Medium) -> Iterator[tuple[Item, str | None, _Row]]:
    """Each observation with its frame and class. A clip is blank only if all of its frames are."""
    shown = [item for item in medium.items if item.result.labels or item.result.objects]
    for item in shown or medium.items[:1]:
        time, result = _stamp(medium.time_of(item)), item.result
        place = {"deploymentID": medium.deployment, "mediaID": medium.name}
        place |= {"observationLevel": "media", "eventStart": time, "eventEnd": time}
        for found in result.objects:
            box = (f"{share:.6f}" for share in relative_bbox(found))
            corners = dict(zip(("bboxX", "bboxY", "bboxWidth", "bboxHeight"), box, strict=True))
            finding = _finding(found.label, item.reviewed, found.score, 1)
            yield item, found.label, place | corners | finding
        unplaced = set(result.labels) - {found.label for found in result.objects}
        for label in sorted(unplaced) if shown else [None]:
            finding = _finding(label, _by_a_person(item), result.scores.get(label or ""), None)
            yield item, label, place | finding


def _of_event(event: Event, by_a_person: bool) -> _Row:
    seen = event.sightings
    place = {"deploymentID": event.deployment, "eventID": event.name, "observationLevel": "event"}
    place |= {"eventStart": _stamp(seen[0].taken), "eventEnd": _stamp(seen[-1].taken)}
    return place | _finding(event.label, by_a_person, event.score, event.best.animals)


def _of_burst(name: str, media: Sequence[_Medium]) -> Iterator[_Row]:
    """Its count is the most that one frame shows, so that no animal counts twice."""
    items = [item for medium in media for item in medium.items]
    place = {"deploymentID": media[0].deployment, "eventID": name, "observationLevel": "event"}
    place |= {"eventStart": _stamp(min(m.time for m in media)), "eventEnd": _stamp(_end(media))}
    most = Counter({label: 1 for item in items for label in item.result.labels})
    for item in items:
        most |= Counter(found.label for found in item.result.objects)
    by_a_person = all(map(_by_a_person, items))
    for label in sorted(most):
        score = max(item.result.scores.get(label, 0.0) for item in items)
        yield place | _finding(label, by_a_person, score, most[label])
    if not most:
        yield place | _finding(None, by_a_person, None, None)


def _by_a_person(item: Item) -> bool:
    return item.reviewed or item.entry.labels is not None


def _finding(label: str | None, by_a_person: bool, score: float | None, count: int | None) -> _Row:
    name = (label or BLANK).casefold()
    kind = _NO_TAXON.get(name) or kind_of(name)
    is_taxon = name == "homo sapiens" or (kind == "animal" and name not in _NO_TAXON)
    row = {
        "observationType": kind,
        "scientificName": label if is_taxon else None,
        "observationTags": None if is_taxon or name == kind else f"class:{label}",
        "count": None if kind == BLANK else count,
        "classificationMethod": "human" if by_a_person else "machine",
    }
    machine = {"classifiedBy": f"whatwhere {__version__}", "classificationProbability": score}
    return row if by_a_person else row | machine


def _spatial(deployments: Sequence[_Row]) -> _Row:
    """As GeoJSON. It is empty unless every deployment has its coordinates."""
    try:
        points = [[float(row["longitude"]), float(row["latitude"])] for row in deployments]
    except (TypeError, ValueError):
        return {}
    return {"type": "MultiPoint", "coordinates": points}


def _descriptor(tables: Mapping[str, Sequence[_Row]]) -> _Row:
    resources = [
        {
            "name": name,
            "path": f"{name}.csv",
            "profile": "tabular-data-resource",
            "format": "csv",
            "mediatype": "text/csv",
            "encoding": "utf-8",
            "schema": f"{_STANDARD}/{name}-table-schema.json",
        }
        for name in tables
    ]
    deployments, observations = tables["deployments"], tables["observations"]
    species = sorted({row["scientificName"] for row in observations} - {None})
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": _stamp(datetime.now(UTC)),
        "sources": [{"title": "whatwhere", "version": __version__}],
        "contributors": [],
        "project": {"observationLevel": sorted({r["observationLevel"] for r in observations})},
        "spatial": _spatial(deployments),
        "temporal": {
            "start": min(row["deploymentStart"][:10] for row in deployments),
            "end": max(row["deploymentEnd"][:10] for row in deployments),
        },
        "taxonomic": [{"scientificName": name} for name in species],
        "resources": resources,
    }
