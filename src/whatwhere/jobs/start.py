"""A results folder with pictures and no model, for a review that starts from no labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whatwhere.data import DataOptions, Entry, read_dataset
from whatwhere.data.options import data_options_in
from whatwhere.data.pictures import content_digest, read_size
from whatwhere.errors import PictureError, UsageError
from whatwhere.jobs.destination import Destination
from whatwhere.jobs.following import follow_pictures
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.run import RunOptions
from whatwhere.jobs.scaling import job_scale
from whatwhere.outputs.folder import new_store
from whatwhere.outputs.origin import NO_MODEL, Origin, read_origin, write_origin
from whatwhere.outputs.records import Job, Record
from whatwhere.outputs.rows import deflate
from whatwhere.outputs.store import FILE_NAME, Store
from whatwhere.outputs.tables import write_skipped_csv
from whatwhere.results import Result
from whatwhere.runtime.paths import path_from
from whatwhere.runtime.progress import Progress


def start(data: Path, out: Path, progress: Progress | None = None, **arguments: Any) -> None:
    """List the pictures of ``data`` in ``out``. If it has results of that data, they stay.

    Args:
        arguments: Those of ``label``. The data is read by them, and Learn will go by them.
    """
    if (out / FILE_NAME).exists():
        if _data_of(out) == data.resolve():
            return list_new_pictures(out, progress)
        raise UsageError(
            f"{out} holds other results. Open them with `whatwhere review {out}`, or give -o "
            "another folder."
        )
    origin = Origin.of(out, {"data": data, **arguments}, None)
    _list(data, out, origin, progress, known=lambda _: False)


def list_new_pictures(out: Path, progress: Progress | None = None) -> None:
    """List the data again if it has gained pictures. Once there is a model, learning does that."""
    with Store(out) as store:
        if store.job.method != NO_MODEL:
            return
        known = {record.entry.name for record in store.records()}
        known |= {each.picture for each in store.skipped}
        shown = store.discretion.name
    if (data := _data_of(out)) and data.exists() and (origin := read_origin(out)):
        origin = replace(origin, paths={**origin.paths, "data": path_from(out, data)})
        _list(data, out, origin, progress, known=lambda name: shown(name) in known)


def _list(
    data: Path, out: Path, origin: Origin, progress: Progress | None, known: Callable[[str], bool]
) -> None:
    """Nothing is written if every picture's name is ``known``."""
    Destination.of(out, "label", ())
    reading = DataOptions(**data_options_in(origin.arguments), needs_labels=False)
    dataset = read_dataset(data, reading, out=out)
    classes = dataset.classes
    with RunOptions(progress=progress).start() as run:
        dataset = gather(dataset, reading, run)
        if dataset.entries and all(known(entry.name) for entry in dataset.entries):
            return
        follow_pictures(dataset.entries, out, run)
        for note in dataset.notes:
            run.note(note)
        scale = job_scale(dataset.entries, run)
        with new_store(out, classes) as store:
            files = run.map(_identify, dataset.entries, "Reading", light=True)
            for entry, file in zip(dataset.entries, files, strict=True):
                if isinstance(file, str):
                    run.skip(entry.name, file)
                    continue
                content, size = file
                result = Result(entry.name, *size, (), dict.fromkeys(classes, 0.0))
                store.add(Record(entry, content, result), deflate(()))
            if not len(store):
                raise run.nothing_read()
            job = Job("label", NO_MODEL, classes, dataset.root, notes=tuple(run.notes), scale=scale)
            store.finish(job, run.skipped, dataset.entries)
            stage = store.path.parent
            write_skipped_csv(stage / "skipped.csv", [(s.picture, s.reason) for s in run.skipped])
            write_origin(stage, replace(origin, data_classes=dataset.stated_classes))


def _data_of(out: Path) -> Path | None:
    """The data that a results folder was made of, wherever the two have gone since."""
    if not ((origin := read_origin(out)) and "data" in origin.paths):
        return None
    with Store(out) as store:
        return store.whereabouts.beside_pictures(origin.paths["data"]).resolve()


def _identify(entries: Sequence[Entry]) -> list[tuple[str, tuple[int, int]] | str]:
    """In place of a picture's digest and size it gives the reason for none."""
    (entry,) = entries
    try:
        return [(content_digest(entry.path), read_size(entry.path))]
    except PictureError as error:
        return [error.reason]
