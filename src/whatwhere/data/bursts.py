"""Pictures that are labelled together: bursts, and the frames of a clip."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from whatwhere.data.clips import FRAME_RATE, nearest_frame, sample_frames
from whatwhere.data.dataset import Entry, Frame, Location, Shot, file_of
from whatwhere.data.pictures import read_frames, read_shot
from whatwhere.data.sheet import column_key
from whatwhere.data.suffixes import CLIPS, suffix_of
from whatwhere.data.times import day_is_first, read_time

AT = "#t="
"""Stands between a clip's name and a frame's time, as in the address of a moment in a video."""

TIME_KEYS = ("timestamp", "datetime", "datetimeoriginal", "timetaken", "taken")
_CAMERAS = ("camera", "cam", "trap", "device", "serial", "cameraserial")
_PLACES = ("site", "station", "location", "deployment")
CAMERA_KEYS = tuple(
    kind + ending for kind in _CAMERAS + _PLACES for ending in ("", "id", "name", "no", "number")
)
"""Columns by which pictures are of different cameras."""


def clip_of(entry: Entry) -> tuple[Path, float | None] | None:
    """The clip that an entry names, and the time if it names one of its frames."""
    if isinstance(entry.path, Frame):
        return None
    if suffix_of(entry.path) in CLIPS:
        return entry.path, None
    clip, _, time = entry.path.name.rpartition(AT)
    with suppress(ValueError):
        if suffix_of(clip) in CLIPS:
            return entry.path.with_name(clip), float(time)
    return None


def clip_name(frame_name: str) -> str:
    """The name of the clip that a frame is of."""
    return frame_name.rpartition(AT)[0]


def frames_of(entry: Entry, rate: float) -> list[Entry]:
    """A clip's frames, ``rate`` a second and all of one burst. A picture stays as it is."""
    if (named := clip_of(entry)) is None:
        return [entry]
    path, time = named
    frames, name = read_frames(path), entry.name if time is None else clip_name(entry.name)
    taken = sample_frames(frames, rate) if time is None else [nearest_frame(frames, time)]
    return [
        replace(entry, name=f"{name}{AT}{frame.time:.10g}", path=frame, burst=entry.burst or name)
        for frame in taken
    ]


def one_picture(path: Path) -> Location:
    """What a path names: a picture, or a frame as in ``1.avi#t=2.5``."""
    entry = Entry(path.name, path, None)
    return path if suffix_of(path) in CLIPS else frames_of(entry, FRAME_RATE)[0].path


def when_taken(entry: Entry) -> datetime | None:
    """When a picture was taken, or its clip began."""
    return entry.taken or _time_in_table(entry) or shot_of(entry).time


def shot_of(entry: Entry) -> Shot:
    """What its file says."""
    return read_shot((clip_of(entry) or [file_of(entry.path)])[0])


def with_table_times(entries: Sequence[Entry], shots: Iterable[Shot]) -> list[Shot]:
    """A table's times win, since there people correct their cameras' clocks.

    Where no date shows whether the day comes first, either reading gives the gaps within a day.
    """
    day_first = day_is_first(cell for entry in entries for cell in _time_cells(entry)) is not False
    pairs = zip(entries, shots, strict=True)
    return [shot._replace(time=_time_in_table(e, day_first) or shot.time) for e, shot in pairs]


def _time_cells(entry: Entry) -> list[str]:
    return [cell for name, cell in entry.columns.items() if column_key(name) in TIME_KEYS]


def _time_in_table(entry: Entry, day_first: bool | None = None) -> datetime | None:
    return next(filter(None, (read_time(cell, day_first) for cell in _time_cells(entry))), None)


def _camera_in_table(entry: Entry) -> dict[str, str]:
    cells = entry.columns.items()
    return {name: c.casefold() for name, c in cells if c and column_key(name) in CAMERA_KEYS}


def bursts_by_time(entries: Sequence[Entry], shots: Sequence[Shot], seconds: float) -> list[Entry]:
    """One camera's pictures and clips, with at most ``seconds`` from one to the next.

    A burst is named after its first picture. A picture with no time is left as it is.
    """
    places = [entry.group or file_of(entry.path).parent for entry in entries]
    signs = [_camera_in_table(e) | {"": s.camera} for e, s in zip(entries, shots, strict=True)]
    cameras = defaultdict(list)
    for at, (camera, shot) in enumerate(zip(_cameras(places, signs), shots, strict=True)):
        if shot.time is not None:
            # One camera keeps one clock, whether or not each of its files names the zone.
            cameras[places[at], camera].append((shot.time.replace(tzinfo=None), at))
    joined = list(entries)
    for taken in cameras.values():
        end = None
        for time, at in sorted(taken):
            if end is None or (time - end).total_seconds() > seconds:
                name, end = entries[at].name, time
            joined[at] = replace(entries[at], burst=name)
            end = max(end, time + timedelta(seconds=shots[at].seconds))
    return joined


def _cameras(places: Sequence[object], signs: Sequence[dict[str, str]]) -> list[tuple[str, ...]]:
    """For each picture, those of its signs by which the pictures of its place differ.

    So a clip, which has no serial number, stays with the pictures if they are of one camera.
    """
    values: dict[object, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for place, own in zip(places, signs, strict=True):
        for key in filter(own.get, own):
            values[place][key].add(own[key])
    return [
        tuple(own.get(key, "") for key, seen in values[place].items() if len(seen) > 1)
        for place, own in zip(places, signs, strict=True)
    ]


def named_apart(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """Each site or camera may number its bursts from 1, so a shared name gets theirs before it."""
    signs = [_camera_in_table(entry) if entry.burst else {} for entry in entries]
    cameras = _cameras([(entry.group, entry.burst) for entry in entries], signs)
    uses = Counter(burst for _, burst in {(e.group, e.burst) for e in entries if e.burst})

    def named(entry: Entry, camera: tuple[str, ...]) -> Entry:
        owners = [*filter(None, [entry.group if uses[entry.burst or ""] > 1 else None, *camera])]
        return replace(entry, burst="/".join([*owners, entry.burst or ""])) if owners else entry

    return tuple(map(named, entries, cameras))


def share_labels(entries: Sequence[Entry], *, keep_negatives: bool) -> list[Entry]:
    """Give each picture of a burst all of the burst's labels.

    Args:
        keep_negatives: Somebody marked the negative pictures as such, so they stay negative.
            Otherwise they merely have no label of their own.
    """
    of_burst: dict[str | None, frozenset[str]] = {}
    for entry in entries:
        if entry.burst and entry.labels is not None:
            of_burst[entry.burst] = of_burst.get(entry.burst, frozenset()) | entry.labels

    def shared(entry: Entry) -> Entry:
        labels = of_burst.get(entry.burst)
        if not labels or (keep_negatives and entry.labels == frozenset()):
            return entry
        return replace(entry, labels=labels, burst_labels=labels)

    return list(map(shared, entries))
