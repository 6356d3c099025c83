"""Results folders with staged outlines, for the tests of exports."""

import hashlib

import numpy as np
from PIL import Image

from benchmarks.stores import write_store
from whatwhere.data.dataset import Entry
from whatwhere.outputs.records import Job, Record
from whatwhere.results import Box, Mask, Object, Result

WIDTH, HEIGHT = 61, 47


def boxed(label, box=(5, 7, 30, 20), score=0.9):
    return Object(label, score, Mask.from_box(Box(*box), WIDTH, HEIGHT))


def record(folder, name, objects=(), *, labels="of the objects", group=None, size=(WIDTH, HEIGHT)):
    """A picture's record. Unless its file is there, it is noise that depends on the name."""
    path = folder / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng([*name.encode()]).integers(0, 256, (*size[::-1], 3), np.uint8)
        Image.fromarray(noise).save(path)
    found = tuple(dict.fromkeys(each.label for each in objects))
    given = found if labels == "of the objects" else labels
    entry = Entry(name, path, None if given is None else frozenset(given), group)
    result = Result(name, *size, found, {}, tuple(objects))
    return Record(entry, hashlib.sha256(path.read_bytes()).hexdigest(), result)


def finished_job(folder, records, classes=("cat", "dog"), skipped=()):
    """Write the results folder ``folder / "out"``, and return it."""
    for each in records:
        each.result.scores.update({name: 0.9 * (name in each.result.labels) for name in classes})
    write_store(folder / "out", Job("label", "deep", tuple(classes), folder), records, skipped)
    return folder / "out"
