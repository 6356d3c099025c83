"""Pictures that are labelled together: bursts, and the frames of a clip."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from whatwhere.data.clips import FRAME_RATE, nearest_frame, sample_frames
from whatwhere.data.dataset import Entry, Frame, Location, file_of
from whatwhere.data.pictures import read_frames, time_taken
from whatwhere.data.sheet import column_key
from whatwhere.data.suffixes import CLIPS, suffix_of

AT = "#t="
"""Stands between a clip's name and a frame's time, as in the address of a moment in a video."""

_TIME_KEYS = ("timestamp", "datetime", "datetimeoriginal", "timetaken", "taken")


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
    """By the table, where people correct their cameras' clocks, or else by the picture's EXIF."""
    for name, cell in entry.columns.items():
        # A spreadsheet may have dropped the seconds.
        if column_key(name) in _TIME_KEYS and cell.count(":") >= 2:
            with suppress(ValueError):
                return datetime.fromisoformat(cell)
    return None if isinstance(entry.path, Frame) or clip_of(entry) else time_taken(entry.path)


def bursts_by_time(
    entries: Sequence[Entry], times: Sequence[datetime | None], seconds: float
) -> list[Entry]:
    """Pictures of one group, or else of one folder, with at most ``seconds`` from one to the next.

    A burst is named after its first picture. A picture with no time is left as it is.
    """
    cameras = defaultdict(list)
    for at, (entry, time) in enumerate(zip(entries, times, strict=True)):
        if time is not None:
            # One camera keeps one clock, whether or not each of its files names the zone.
            cameras[entry.group or file_of(entry.path).parent].append(
                (time.replace(tzinfo=None), at)
            )
    joined = list(entries)
    for taken in cameras.values():
        last = None
        for time, at in sorted(taken):
            if last is None or (time - last).total_seconds() > seconds:
                name = entries[at].name
            joined[at], last = replace(entries[at], burst=name), time
    return joined


def named_apart(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """Each site may number its bursts from 1, so a name that groups share gets the group's."""
    uses = Counter(burst for _, burst in {(e.group, e.burst) for e in entries if e.burst})
    return tuple(
        replace(e, burst=f"{e.group}/{e.burst}") if e.group and uses[e.burst or ""] > 1 else e
        for e in entries
    )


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
