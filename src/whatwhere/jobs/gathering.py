"""A data set's files to the pictures of a job: clips to frames, and pictures to bursts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from whatwhere.data import DataOptions, Dataset, Entry
from whatwhere.data.bursts import (
    bursts_by_time,
    clip_of,
    frames_of,
    share_labels,
    shot_of,
    with_table_times,
)
from whatwhere.data.clips import FRAME_RATE
from whatwhere.data.dataset import MAX_PICTURES, Frame, Shot
from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.jobs.run import Run
from whatwhere.runtime.wording import counted


def gather(dataset: Dataset, options: DataOptions, run: Run) -> Dataset:
    """The data set as a job goes by it. The files that it lacks are skipped aloud."""
    for name, reason in dataset.skipped:
        run.skip(name, reason)
    entries, notes = list(dataset.entries), list(dataset.notes)
    if options.burst_seconds is not None:
        entries = _timed(entries, options.burst_seconds, run)
    if clips := [entry for entry in entries if clip_of(entry)]:
        rate = options.frame_rate or FRAME_RATE
        entries = _with_frames(entries, clips, rate, run)
        frames = [entry.path for entry in entries if isinstance(entry.path, Frame)]
        notes.append(
            f"{counted(len({frame.clip for frame in frames}), 'clip')} gave "
            f"{counted(len(frames), 'frame')}, at {rate:g} a second (--frame-rate changes that)."
        )
    if bursts := [entry.burst for entry in entries if entry.burst]:
        shared = share_labels(entries, keep_negatives=dataset.background is not None)
        note = f"{counted(len(set(bursts)), 'burst')} of {counted(len(bursts), 'picture')} in all."
        if changed := sum(a.labels != b.labels for a, b in zip(entries, shared, strict=True)):
            note += f" Given labels by their burst: {counted(changed, 'picture')}."
        entries = shared
        notes.append(note)
    return replace(dataset, entries=tuple(entries), notes=tuple(notes), skipped=())


def _timed(entries: list[Entry], seconds: float, run: Run) -> list[Entry]:
    shots = with_table_times(entries, run.map(_shots, entries, "Reading times", light=True))
    pairs = zip(entries, shots, strict=True)
    if untimed := [entry.name for entry, shot in pairs if not shot.time and not clip_of(entry)]:
        if len(untimed) == len(entries):
            raise WhatwhereError(
                "--bursts: no picture says when it was taken. Keep the cameras' EXIF, or give a "
                "table with a column named burst, or named datetime as in 2025-05-04 06:00:00."
            )
        run.progress.warn(
            f"With no time taken, so in no burst: {untimed[0]} ({len(untimed)} in all)."
        )
    return bursts_by_time(entries, shots, seconds)


def _shots(entries: Sequence[Entry]) -> list[Shot]:
    return list(map(shot_of, entries))


def _with_frames(entries: list[Entry], clips: list[Entry], rate: float, run: Run) -> list[Entry]:
    replies = iter(list(run.map(partial(_frames, rate), clips, "Listing frames", light=True)))
    pictures: list[Entry] = []
    for entry in entries:
        if isinstance(own := next(replies) if clip_of(entry) else [entry], str):
            run.skip(entry.name, own)
        else:
            pictures += own
    if not pictures and len(entries) > 1:
        raise run.nothing_read()
    if len(pictures) > MAX_PICTURES:
        raise WhatwhereError(
            f"The clips make more than {MAX_PICTURES:,} pictures. Lower --frame-rate."
        )
    return pictures


def _frames(rate: float, clips: Sequence[Entry]) -> list[list[Entry] | str]:
    """In place of a clip's frames it gives the reason for none."""
    (clip,) = clips
    try:
        return [frames_of(clip, rate)]
    except PictureError as error:
        return [error.reason]
