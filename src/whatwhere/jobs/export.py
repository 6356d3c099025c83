"""A results folder, as its reviewer left it, to another tool's files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Bools
from whatwhere.data.dataset import Entry, Frame, file_of
from whatwhere.data.listing import SORTED_EXPORTS
from whatwhere.data.near_duplicates import fingerprint
from whatwhere.data.pictures import content_digest, read_picture
from whatwhere.data.splits import GroupedSplitter
from whatwhere.data.suffixes import MEDIA, suffix_of
from whatwhere.data.targets import Targets
from whatwhere.errors import PictureError, UsageError, WhatwhereError
from whatwhere.outputs.bursts import Burst, bursts_of
from whatwhere.outputs.decisions import Decision, Decisions
from whatwhere.outputs.formats.export import Export, Item
from whatwhere.outputs.formats.file_names import unique_stems
from whatwhere.outputs.formats.writers import WRITERS, Writer, format_named
from whatwhere.outputs.origin import NO_MODEL, renaming_of
from whatwhere.outputs.records import Record
from whatwhere.outputs.store import FILE_NAME, Store
from whatwhere.outputs.tables import write_skipped_csv
from whatwhere.results import Result
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.staging import staged, written_into
from whatwhere.runtime.wording import counted

WEAK_SCORE = 0.2
"""Objects that score less seldom meet a true box."""

_FINGERPRINT_PIXELS = 128 * 128
_MOVED, _CHANGED = _LOST = (
    "the file is no longer where the job read it",
    "the file has changed since the job read it",
)


@dataclass(frozen=True)
class Exported:
    """What an export holds.

    Attributes:
        pictures: How many, those for validation included.
        validation: How many pictures are for validation.
        left_out: Each picture that is not in it, with the reason.
    """

    folder: Path
    pictures: int
    objects: int
    validation: int
    left_out: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Choice:
    """A picture as it would be exported.

    Attributes:
        reviewed: A person accepted or corrected it, or gave it as an example.
        obstacle: Why it is left out, if it is.
    """

    result: Result
    entry: Entry
    digest: str
    reviewed: bool
    obstacle: str | None


def export(
    out: AnyPath,
    to: AnyPath | None = None,
    *,
    format: str,
    min_score: float = 0.0,
    accepted: bool = False,
    val: float = 0.0,
    url_prefix: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Exported:
    """Write a finished job's objects in another tool's format, with its review decisions applied.

    Args:
        out: The results folder.
        to: The folder to write into; by default the format's name inside ``out``.
        format: coco, coco-rle, coco-boxes, yolo, yolo-seg, voc, label-studio, megadetector,
            camtrap-dp, masks, overlays, crops or folders.
        min_score: Objects that score less are dropped. Reviewed ones score 1.
        accepted: Take only the pictures that were accepted or corrected in review, and examples.
        val: The share of pictures to set aside for validation. Reviewed ones go first, and
            groups, bursts and near-duplicates are never parted.
        url_prefix: For Label Studio, what goes before a picture's name to make its address.
        seed: Decides the split.
    """
    format, progress = format_named(format), progress or Progress()
    writer = WRITERS[format]
    _check_options(format, min_score, val, url_prefix)
    folder = Path(out, format) if to is None else Path(to)
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and an export is a folder. Give -o another name.")
    if format.startswith("coco") and (folder / FILE_NAME).exists():
        raise UsageError(f"{folder} has an annotations.json of its own. Give -o another folder.")
    with Store(Path(out)) as store:
        if f"export-{format}" in SORTED_EXPORTS and folder.resolve() == store.job.root.resolve():
            raise UsageError(
                f"{folder} holds the job's own pictures, and class folders of copies would mix "
                "with them. Give -o another folder."
            )
        decisions = Decisions(store.out).all()
        names = renaming_of(store.out, store.job.classes, Decisions(store.out).class_changes())
        in_bursts = (names.record(record) for record in store.records() if record.entry.burst)
        bursts = bursts_of((r, _decided(r, decisions.get(r.digest))) for r in in_bursts)
        choices = [
            _choose(record, decisions.get(record.digest), bursts, writer, min_score, accepted)
            for record in map(names.record, store.records())
        ]
    if store.job.method == NO_MODEL:
        choices = [c if c.reviewed else replace(c, obstacle="not outlined yet") for c in choices]
    if writer.copies or writer.frames:
        checked = Workers(usable_cores()).map(partial(_with_file, writer), choices, light=True)
        choices = list(progress.track(checked, "Checking pictures", len(choices)))
    # Named before any is left out, a picture has the same file name in every export of its job.
    stems = unique_stems([choice.result.picture for choice in choices])
    kept = {stem: c for stem, c in zip(stems, choices, strict=True) if not c.obstacle}
    obstacles = [(c.result.picture, c.obstacle) for c in choices if c.obstacle]
    lost = [(stem, c) for stem, c in zip(stems, choices, strict=True) if c.obstacle in _LOST]
    _check_copies(lost, folder, format, Path(out))
    if not kept:
        remedy = _relink(Path(out)) if lost else ""
        raise WhatwhereError(f"{out}: no picture is left to export{_tally(obstacles)}.{remedy}")
    held = _split(list(kept.values()), val, seed, progress) if val else np.zeros(len(kept), bool)
    items = [
        Item(choice.result, choice.entry, stem, "val" if is_held else "train", choice.reviewed)
        for (stem, choice), is_held in zip(kept.items(), held, strict=True)
    ]
    objects = [found.label for item in items for found in item.result.objects]
    named = {*objects, *(label for item in items for label in item.result.labels)}
    # A decision may name a class that the job has not learned.
    classes = list(dict.fromkeys([*names.labels(store.job.classes), *sorted(named)]))
    unread = [(skipped.picture, skipped.reason) for skipped in store.skipped]
    left_out, listing = (*obstacles, *unread), f"left-out-{format}.csv"
    whole = Export(classes, items, store.job.root, folder.absolute(), unread, url_prefix, progress)
    with staged(folder, f"export-{format}", writer.exceptions) as stage:
        writer.write(stage, whole)
        if left_out:
            write_skipped_csv(stage / listing, left_out)

    progress.say(
        f"Exported {counted(len(items), 'picture')} with {counted(len(objects), 'object')} "
        f"to {folder}."
    )
    if weak := sum(found.score < WEAK_SCORE for item in items for found in item.result.objects):
        progress.say(
            f"Scored under {WEAK_SCORE}, and so probably wrong: {counted(weak, 'object')}. "
            f"--min-score {WEAK_SCORE} drops such objects."
        )
    if val:
        reviewed = sum(
            c.reviewed for c, is_held in zip(kept.values(), held, strict=True) if is_held
        )
        progress.say(f"For validation: {held.sum():,} of them, {reviewed:,} reviewed.")
    elif writer.needs_objects:
        progress.say("It validates on its training pictures. To hold some out, export with --val.")
    if partly := sum(bool(_without_objects(choice.result)) for choice in kept.values()):
        progress.say(f"Exported with a label that has no object: {counted(partly, 'picture')}.")
    if left_out:
        tally = _tally([*obstacles, *((name, "could not be read") for name, _ in unread)])
        progress.say(f"Left out{tally}. The list is in {folder / listing}.")
    if lost:
        progress.warn(
            f"Moved or changed, so left out: {counted(len(lost), 'picture')}.{_relink(Path(out))}"
        )
    return Exported(folder, len(items), len(objects), int(held.sum()), left_out)


def check_min_score(min_score: float) -> None:
    """Refuse what is no score."""
    if not 0 <= min_score <= 1:
        raise UsageError(f"--min-score is between 0 and 1, not {min_score:g}.")


def _check_options(format: str, min_score: float, val: float, url_prefix: str | None) -> None:
    check_min_score(min_score)
    if not 0 <= val < 1:
        raise UsageError(f"--val is a share of the pictures, such as 0.2, not {val:g}.")
    if val and not WRITERS[format].splits:
        able = ", ".join(name for name, writer in WRITERS.items() if writer.splits)
        raise UsageError(f"{format} has no place for a split. --val is for {able}.")
    if url_prefix is not None and format != "label-studio":
        raise UsageError("--url-prefix is for the format label-studio.")


def _decided(record: Record, decision: Decision | None) -> Result:
    """The result with the decision applied. The labels become the best known, not the model's."""
    entry, result = record.entry, record.result
    if entry.labels is not None:
        result = replace(result, labels=tuple(sorted(entry.labels)))
    return decision.apply(result) if decision else result


def _choose(
    record: Record,
    decision: Decision | None,
    bursts: Mapping[str, Burst],
    writer: Writer,
    min_score: float,
    accepted: bool,
) -> _Choice:
    """Apply the decision and the filters."""
    entry, result = record.entry, _decided(record, decision)
    if entry.burst and entry.burst_labels and not decision:
        # A frame has the labels that it shows, and those that no frame was found to show.
        shown = {found.label for found in result.objects} | bursts[entry.burst].not_found
        result = replace(result, labels=tuple(sorted(shown)))
    objects = tuple(o for o in result.objects if o.score >= min_score and o.mask.area)
    reviewed, obstacle = decision.approved if decision else record.example, None
    if decision and not reviewed and (accepted or not writer.keeps_rejected):
        obstacle = "rejected in review"
    elif accepted and not reviewed:
        obstacle = "not accepted in `whatwhere review`"
    elif writer.needs_objects and result.labels and not objects:
        obstacle = f"labelled, but no object {'reaches --min-score' if result.objects else 'found'}"
    scores = {label: score for label, score in result.scores.items() if label in result.labels}
    result = replace(result, scores=scores, objects=objects, unusual=None)
    return _Choice(result, entry, record.digest, reviewed, obstacle)


def _without_objects(result: Result) -> set[str]:
    return set(result.labels) - {found.label for found in result.objects}


def _with_file(writer: Writer, choice: _Choice) -> _Choice:
    """Outlines must not be paired with a picture that they were not drawn on."""
    if choice.obstacle or not (writer.copies or isinstance(choice.entry.path, Frame)):
        return choice
    try:
        is_same = content_digest(choice.entry.path) == choice.digest
    except PictureError:
        return replace(choice, obstacle=_MOVED)
    return choice if is_same else replace(choice, obstacle=_CHANGED)


def _check_copies(
    lost: Sequence[tuple[str, _Choice]], folder: Path, format: str, out: Path
) -> None:
    """The last export may hold the only copies of pictures that are gone, and they would go too."""
    written = written_into(folder).get(f"export-{format}", {}) if lost else {}
    copies = {PurePosixPath(n).stem: folder / n for n in written if suffix_of(n) in MEDIA}
    # A crop's name ends in its number, and a whole clip's lacks a frame's time.
    copies = {stem.rpartition("_")[0]: path for stem, path in copies.items()} | copies
    for stem, choice in lost:
        copy = copies.get(stem) or copies.get(file_of(choice.entry.path).stem)
        if copy and copy.exists():
            raise WhatwhereError(
                f"{choice.result.picture}: {choice.obstacle}, and exporting again would delete its "
                f"copy {copy}. Nothing was replaced.{_relink(out)} Or give -o another folder."
            )


def _relink(out: Path) -> str:
    return f" If pictures have moved, run `whatwhere relink {out} FOLDER`."


def _split(choices: Sequence[_Choice], share: float, seed: int, progress: Progress) -> Bools:
    prints = Workers(usable_cores()).map(_fingerprint, choices, light=True)
    labels = [{found.label for found in choice.result.objects} for choice in choices]
    splitter = GroupedSplitter.of(
        Targets.with_classes(labels)[0],
        list(progress.track(prints, "Finding copies", len(choices))),
        [choice.entry.group for choice in choices],
        [choice.entry.burst for choice in choices],
        [choice.digest for choice in choices],
    )
    reviewed = np.array([choice.reviewed for choice in choices])
    held = splitter.hold_out(share, reviewed, np.random.default_rng(seed % 2**64))
    if not held.any():
        raise WhatwhereError(
            "--val: no group of pictures can be set aside without taking the whole of a class "
            "from training. Add pictures from other groups, or export without --val."
        )
    return held


def _fingerprint(choice: _Choice) -> NDArray[np.uint16]:
    try:
        return fingerprint(read_picture(choice.entry.path, _FINGERPRINT_PIXELS).pixels)
    except PictureError:
        # COCO needs no pictures. A digest is as long as a fingerprint, and matches only itself.
        return np.frombuffer(bytes.fromhex(choice.digest), np.uint16)


def _tally(left_out: Sequence[tuple[str, str]]) -> str:
    counts = Counter(reason for _, reason in left_out).most_common()
    return ": " + "; ".join(f"{count} ({reason})" for reason, count in counts) if counts else ""
