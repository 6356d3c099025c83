"""Runs the ``label`` job of a results folder again, as the review's button does."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from whatwhere.data import DataOptions, Dataset, Entry, read_dataset
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.following import contents_of, follow_pictures
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.label import label, label_dataset
from whatwhere.jobs.later_acts import noting_statements
from whatwhere.jobs.learning import TrainingConfig
from whatwhere.jobs.run import Run, RunOptions
from whatwhere.model.file import load_model
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.folder import MODEL
from whatwhere.outputs.origin import WEIGHTS, Origin, is_input, read_origin
from whatwhere.outputs.records import Job
from whatwhere.outputs.store import Store
from whatwhere.outputs.whereabouts import exists
from whatwhere.runtime.paths import joined
from whatwhere.runtime.progress import Progress


def why_not_learnable(job: Job) -> str | None:
    """What stands in the way of ``relearn``, if anything."""
    if job.kind == "label":
        return None
    return (
        f"These are a model's answers, from `whatwhere {job.kind}`, and its training pictures are "
        "not among them. To learn from your review, run `whatwhere label` on those pictures, and "
        "give it this folder as --examples."
    )


def relearn(out: Path, jobs: int | None = None, progress: Progress | None = None) -> None:
    """Learn from the decisions so far, and replace the results.

    It reads the job's data again, if that is at hand and is still mostly the same pictures.
    Otherwise it goes by the pictures and labels in the store.
    """
    out = out.absolute()
    with Store(out) as store:
        if reason := why_not_learnable(store.job):
            raise WhatwhereError(reason)
        bases, contents = store.whereabouts.bases, {record.digest for record in store.records()}
        is_relinked = any(content in store.moved for content in contents)
    origin = read_origin(out) or Origin({}, {}, store.job.classes)
    others = _found({k: path for k, path in origin.paths.items() if not is_input(k)}, bases)
    weights = {name: others.pop(name) for name in WEIGHTS if name in others}
    arguments = {**origin.arguments, **_inputs(origin, bases), **others}
    arguments["settings"] = {**arguments.get("settings", {}), **weights}
    try:
        is_same = "data" in arguments and _has_the_pictures(arguments, contents, out, jobs)
    except WhatwhereError:
        if not is_relinked:
            raise
        is_same = False
    if is_same:
        label(out=out, jobs=jobs, progress=progress, **arguments)
    else:
        _from_store(out, origin, weights, jobs, progress)


def _found(paths: Mapping[str, str], bases: Sequence[str]) -> dict[str, str]:
    """Those that exist, each under the first of the bases that has it."""
    tried = ((name, joined(base, path)) for base in bases[::-1] for name, path in paths.items())
    return {name: path for name, path in tried if exists(Path(path))}


def _inputs(origin: Origin, bases: Sequence[str]) -> dict[str, str | list[str]]:
    """All of the job's files where the folder is, or all where it was, or none.

    Another project may have taken the old place, so the two are never mixed.
    """
    paths = {name: path for name, path in origin.paths.items() if is_input(name)}
    found = _found(paths, bases)
    is_whole = (found == {name: joined(b, path) for name, path in paths.items()} for b in bases)
    if not any(is_whole):
        return {}
    examples = [found.pop(name) for name in paths if name.startswith("examples")]
    return {**found, "examples": examples}


class _Silent(Progress):
    def warn(self, message: str) -> None:
        """The job itself will say it."""


def _has_the_pictures(
    arguments: Mapping[str, Any], contents: set[str], out: Path, jobs: int | None
) -> bool:
    """Whether the data has most of the job's pictures, or little else, or most that were decided.

    The last holds where all files have been given new tags.
    """
    named = {field.name for field in fields(DataOptions)} & arguments.keys() - {"bursts"}
    reading = DataOptions(**{name: arguments[name] for name in named}, needs_labels=False)
    with RunOptions(jobs=jobs, progress=_Silent()).start() as run:
        entries = gather(read_dataset(arguments["data"], reading, out=out), reading, run).entries
        now = set(follow_pictures(entries, out, run) or contents_of(entries, run))
    latest = Decisions(out).latest()
    then_decided, now_decided = (
        {latest[content].decision.revision for content in some & latest.keys()}
        for some in (contents, now)
    )
    return 2 * len(now & contents) > min(len(now), len(contents)) or (
        2 * len(now_decided & then_decided) > len(then_decided)
    )


def _from_store(
    out: Path,
    origin: Origin,
    weights: Mapping[str, str],
    jobs: int | None,
    progress: Progress | None,
) -> None:
    examples = {}
    with Store(out) as store:
        job, skipped, pictures = store.job, store.skipped, []
        for record in store.records():
            entry, result = record.entry, record.result
            pictures.append((record.digest, entry))
            if record.example:
                labels = tuple(sorted(entry.labels or ()))
                examples[record.digest] = Decision(
                    entry.name, Verdict.CORRECTED, labels, result.objects
                )
    kept, settings = origin.arguments.get, {**job.settings, **weights}
    config = TrainingConfig.of(
        job.method or "deep",
        settings,
        job.seed,
        None,
        kept("recall"),
        kept("keep_exemplars", False),
    )
    if (out / MODEL).exists():
        earlier = load_model(out / MODEL)
        extractor = replace(config.extractor, ignored=earlier.extractor.ignored)
        config = replace(config, extractor=extractor, sizes=earlier.sizes)
    destination = Destination.of(out, "label", kept("format", ()))
    with RunOptions(jobs=jobs, progress=progress).start() as run:
        run.skipped += skipped
        with noting_statements(out):
            dataset = Dataset(job.root, _unchanged(pictures, out, run))
        run.note("The pictures and their labels are taken from the earlier results.")
        label_dataset(dataset, examples, config, origin, destination, run)


def _unchanged(pictures: Sequence[tuple[str, Entry]], out: Path, run: Run) -> tuple[Entry, ...]:
    """A label must never go to another picture that has since taken the name."""
    entries = [entry for _, entry in pictures]
    contents = follow_pictures(entries, out, run) or contents_of(entries, run)
    pixels, kept, lost = Decisions(out).pixels(), list[Entry](), list[Entry]()
    for (then, entry), now in zip(pictures, contents, strict=True):
        is_same = pixels.get(now, now) == pixels.get(then, then)
        (kept if is_same else lost).append(entry)
    if len(lost) >= len(kept):
        raise WhatwhereError(
            f"{len(lost):,} of the job's {len(entries):,} pictures have moved or changed, such as "
            f"{lost[0].name}. Nothing was replaced. If they have moved, run `whatwhere relink "
            f"{out} FOLDER`. To learn from other pictures, run `whatwhere label`."
        )
    for entry in lost:
        run.skip(entry.name, "the file has moved or changed since the earlier job read it")
    return tuple(kept)
