"""Runs the ``label`` job of a results folder again, as the review's button does."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from whatwhere.data import Dataset
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.label import label, label_dataset
from whatwhere.jobs.learning import TrainingConfig
from whatwhere.jobs.run import RunOptions
from whatwhere.model.file import load_model
from whatwhere.outputs.decisions import Decision, Verdict
from whatwhere.outputs.folder import MODEL
from whatwhere.outputs.origin import Origin, read_origin
from whatwhere.outputs.records import Job
from whatwhere.outputs.store import Store
from whatwhere.runtime.progress import Progress


def why_not_learnable(job: Job) -> str | None:
    """What stands in the way of ``relearn``, if anything."""
    if job.kind == "label":
        return None
    return (
        f"These are a model's answers, from `whatwhere {job.kind}`, and its training pictures are "
        "not among them. Export the pictures that you have accepted, and give them to `label` as "
        "--examples."
    )


def relearn(out: Path, jobs: int | None = None, progress: Progress | None = None) -> None:
    """Learn from the decisions so far, and replace the results.

    It works in the job's own folder for a while, so it needs a process to itself. If the job's
    arguments are unknown, or its data has moved, it goes by the pictures and labels in the store.
    """
    out = out.absolute()
    if (origin := read_origin(out)) and _is_in_place(origin):
        with chdir(origin.folder):
            label(out=out, jobs=jobs, progress=progress, **origin.arguments)
    else:
        _from_store(out, origin, jobs, progress)


def _is_in_place(origin: Origin) -> bool:
    paths = [origin.arguments.get("data"), *filter(None, [origin.arguments.get("examples")])]
    folder = Path(origin.folder)
    return folder.is_dir() and all(path and (folder / path).exists() for path in paths)


def _from_store(
    out: Path, origin: Origin | None, jobs: int | None, progress: Progress | None
) -> None:
    entries, examples = [], {}
    with Store(out) as store:
        job, skipped = store.job, store.skipped
        if reason := why_not_learnable(job):
            raise WhatwhereError(reason)
        for record in store.records():
            entry, result = record.entry, record.result
            entries.append(entry)
            if record.example:
                labels = tuple(sorted(entry.labels or ()))
                examples[record.digest] = Decision(
                    entry.name, Verdict.CORRECTED, labels, result.objects
                )
    dataset = Dataset(job.root, tuple(entries))
    origin = origin or Origin("", {}, job.classes, 0)
    kept = origin.arguments.get
    config = TrainingConfig.of(job.method or "deep", job.settings, job.seed, None, kept("recall"))
    if (out / MODEL).exists():
        ignored = load_model(out / MODEL).extractor.ignored
        config = replace(config, extractor=replace(config.extractor, ignored=ignored))
    destination = Destination.of(out, "label", kept("format", ()))
    with RunOptions(jobs=jobs, progress=progress).start() as run:
        run.skipped += skipped
        run.note("The pictures and their labels are taken from the earlier results.")
        label_dataset(dataset, examples, config, origin, destination, run)
