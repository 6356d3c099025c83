"""A results folder, as its reviewer left it, to another tool's files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from whatwhere.data.dataset import file_of
from whatwhere.data.listing import SORTED_EXPORTS
from whatwhere.data.own_split import TRAIN, VAL
from whatwhere.data.suffixes import MEDIA, suffix_of
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs.export_choice import (
    INCOMPLETE,
    LOST,
    MOVED,
    Choice,
    choose,
    with_files,
    without_objects,
)
from whatwhere.jobs.export_split import split
from whatwhere.outputs.assessment import Assessment
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.formats.export import Export, Item
from whatwhere.outputs.formats.file_names import unique_stems
from whatwhere.outputs.formats.writers import WRITERS, Needs, format_named
from whatwhere.outputs.origin import NO_MODEL
from whatwhere.outputs.reviewed import RenamedStore
from whatwhere.outputs.store import FILE_NAME
from whatwhere.outputs.tables import write_skipped_csv
from whatwhere.outputs.verdict import verdict_on
from whatwhere.results import check_min_score
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.staging import staged, written_into
from whatwhere.runtime.wording import counted

_DRAWN = ("masks/", "instances/")
_TO_KEEP = " --incomplete keeps the pictures in which only some labels have an object."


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


def export(
    out: AnyPath,
    to: AnyPath | None = None,
    *,
    format: str,
    min_score: float | None = None,
    accepted: bool = False,
    incomplete: bool = False,
    val: float = 0.0,
    new_split: bool = False,
    url_prefix: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Exported:
    """Write a finished job's objects in another tool's format, with its review decisions applied.

    Args:
        out: The results folder.
        to: The folder to write into; by default the format's name inside ``out``.
        format: coco, coco-rle, coco-boxes, yolo, yolo-seg, voc, label-studio, label-studio-seg,
            megadetector, camtrap-dp, masks, instances, overlays, crops or folders.
        min_score: Take the objects from this score up, in place of those that were found.
            Reviewed ones always stay.
        accepted: Take only the pictures that were accepted or corrected in review, and examples.
        incomplete: Keep a picture that has an object for only some of its labels, though a
            trainer will take the others for background.
        val: The share of pictures to set aside for validation. Reviewed ones go first, and
            groups, bursts and near-duplicates are never parted.
        new_split: Set aside the split that the data came with, which otherwise is kept.
        url_prefix: For Label Studio, what goes before a picture's name to make its address.
        seed: Decides the split.
    """
    format, progress = format_named(format), progress or Progress()
    writer = WRITERS[format]
    if incomplete:
        writer = replace(writer, needs=min(writer.needs, Needs.AN_OBJECT))
    _check_options(format, min_score, val, url_prefix)
    folder = Path(out, format) if to is None else Path(to)
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and an export is a folder. Give -o another name.")
    if format.startswith("coco") and (folder / FILE_NAME).exists():
        raise UsageError(f"{folder} has an annotations.json of its own. Give -o another folder.")
    with RenamedStore(Path(out)) as store:
        if f"export-{format}" in SORTED_EXPORTS and folder.resolve() == store.job.root.resolve():
            raise UsageError(
                f"{folder} holds the job's own pictures, and class folders of copies would mix "
                "with them. Give -o another folder."
            )
        decisions = Decisions(store.out).all()
        pictures = [(r, decisions.get(r.digest)) for r in store.records()]
        verdict = verdict_on(Assessment.of(store, decisions), Path(out))
    choices = choose(pictures, writer, min_score, accepted)
    if store.job.method == NO_MODEL:
        choices = [c if c.reviewed else replace(c, obstacle="not outlined yet") for c in choices]
    choices = with_files(choices, writer, Decisions(store.out), progress)
    # Named before any is left out, a picture has the same file name in every export of its job.
    stems = unique_stems([choice.result.picture for choice in choices])
    kept = {stem: c for stem, c in zip(stems, choices, strict=True) if not c.obstacle}
    obstacles = [(c.result.picture, c.obstacle) for c in choices if c.obstacle]
    lost = [(stem, c) for stem, c in zip(stems, choices, strict=True) if c.obstacle in LOST]
    gone = [(stem, c) for stem, c in kept.items() if writer.unfit and not _exists(c)]
    _check_copies([*lost, *gone], folder, format, Path(out))
    to_keep = _TO_KEEP if any(reason == INCOMPLETE for _, reason in obstacles) else ""
    if not kept:
        remedy = _relink(Path(out)) if lost else to_keep
        raise WhatwhereError(f"{out}: no picture is left to export{_tally(obstacles)}.{remedy}")
    parts = [TRAIN] * len(kept)
    if writer.splits:
        parts = split(list(kept.values()), val, new_split, seed, progress)
    items = [
        Item(choice.result, choice.entry, stem, part, choice.reviewed, choice.copied)
        for (stem, choice), part in zip(kept.items(), parts, strict=True)
    ]
    objects = [found.label for item in items for found in item.result.objects]
    named = {*objects, *(label for item in items for label in item.result.labels)}
    # A decision may name a class that the job has not learned.
    classes = list(dict.fromkeys([*store.job.classes, *sorted(named)]))
    unread = [(skipped.picture, skipped.reason) for skipped in store.skipped]
    left_out, listing = (*obstacles, *unread), f"left-out-{format}.csv"
    root = _root_of(items) or store.job.root
    whole = Export(
        classes, items, root, folder.absolute(), unread, url_prefix, progress, store.event_gap
    )
    with staged(folder, f"export-{format}", writer.exceptions) as stage:
        writer.write(stage, whole)
        if left_out:
            write_skipped_csv(stage / listing, left_out)

    progress.say(
        f"Exported {counted(len(items), 'picture')} with {counted(len(objects), 'object')} "
        f"to {folder}."
    )
    if held := [item.reviewed for item in items if item.split == VAL]:
        progress.say(f"For validation: {len(held):,} of them, {sum(held):,} reviewed.")
    if partly := sum(bool(without_objects(choice.result)) for choice in kept.values()):
        progress.say(f"Exported with a label that has no object: {counted(partly, 'picture')}.")
    if left_out:
        tally = _tally([*obstacles, *((name, "could not be read") for name, _ in unread)])
        progress.say(f"Left out{tally}. The list is in {folder / listing}.{to_keep}")
    if lost:
        progress.warn(
            f"Moved or changed, so left out: {counted(len(lost), 'picture')}.{_relink(Path(out))}"
        )
    if not all(item.reviewed for item in items):
        verdict.repeat_if_bad(progress)
    return Exported(folder, len(items), len(objects), len(held), left_out)


def _check_options(
    format: str, min_score: float | None, val: float, url_prefix: str | None
) -> None:
    check_min_score(min_score)
    if not 0 <= val < 1:
        raise UsageError(f"--val is a share of the pictures, such as 0.2, not {val:g}.")
    if val and not WRITERS[format].splits:
        able = ", ".join(name for name, writer in WRITERS.items() if writer.splits)
        raise UsageError(f"{format} has no place for a split. --val is for {able}.")
    if url_prefix is not None and not format.startswith("label-studio"):
        raise UsageError("--url-prefix is for the format label-studio.")


def _root_of(items: Sequence[Item]) -> Path | None:
    """The folder that most names are relative to. It is not the job's, if they were absolute."""
    named = ((file_of(item.entry.path), Path(item.file_name).parts) for item in items)
    roots = Counter(
        path.parents[len(parts) - 1]
        for path, parts in named
        if len(parts) < len(path.parts) and path.parts[-len(parts) :] == parts
    )
    return next((root for root, count in roots.items() if 2 * count > len(items)), None)


def _exists(choice: Choice) -> bool:
    return file_of(choice.entry.path).exists()


def _check_copies(lost: Sequence[tuple[str, Choice]], folder: Path, format: str, out: Path) -> None:
    """The last export may hold the only copies of pictures that are gone, and they would go too."""
    written = written_into(folder).get(f"export-{format}", {}) if lost else {}
    pictures = (n for n in written if suffix_of(n) in MEDIA and not n.startswith(_DRAWN))
    copies = {PurePosixPath(n).stem: folder / n for n in pictures}
    # A crop's name ends in its number, and a whole clip's lacks a frame's time.
    copies = {stem.rpartition("_")[0]: path for stem, path in copies.items()} | copies
    for stem, choice in lost:
        copy = copies.get(stem) or copies.get(file_of(choice.entry.path).stem)
        if copy and copy.exists():
            raise WhatwhereError(
                f"{choice.result.picture}: {choice.obstacle or MOVED}, and exporting again would "
                f"delete its copy {copy}. Nothing was replaced.{_relink(out)} Or give -o another "
                "folder."
            )


def _relink(out: Path) -> str:
    return f" If pictures have moved, run `whatwhere relink {out} FOLDER`."


def _tally(left_out: Sequence[tuple[str, str]]) -> str:
    counts = Counter(reason for _, reason in left_out).most_common()
    return ": " + "; ".join(f"{count} ({reason})" for reason, count in counts) if counts else ""
