"""Results folders whose answers are staged rather than learned, for the tests of the pages."""

import hashlib
from dataclasses import replace

import numpy as np
from PIL import Image

from benchmarks.stores import write_store
from whatwhere.data.dataset import Entry
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.records import Job, Record
from whatwhere.results import Candidate, Mask, Object, Result
from whatwhere.scenes import CLASSES, draw_scene

THREE = CLASSES[:3]
COLOUR_EDGES = {"segmenter": "none"}


def scene_record(folder, number, labels, score=0.9, *, classes=THREE, tiled=False, size=(128, 96)):
    """A generated picture, answered rightly. Candidates: each object, its halves, the rest."""
    scene = draw_scene(labels, np.random.default_rng(number), size, tiled_ground=tiled)
    name = f"{'-'.join(labels) or 'ground'}_{number}.jpg"
    Image.fromarray(scene.pixels).save(folder / name, quality=92)
    candidates = []
    for found in scene.objects:
        whole = found.mask.to_array()
        left = left_half(found.mask).to_array()
        regions = ((whole, 0.9), (left, 0.8), (whole & ~left, 0.6), (~whole, 0.1))
        candidates += [Candidate(Mask.from_array(r), {found.label: s}) for r, s in regions]
    scores = {label: 0.9 if label in labels else 0.02 for label in classes}
    objects = tuple(Object(found.label, score, found.mask) for found in scene.objects)
    result = Result(name, *size, tuple(labels), scores, objects, None, tuple(candidates))
    digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    return Record(Entry(name, folder / name, frozenset(labels)), digest, result, scores)


def left_half(mask):
    box = mask.box
    half = box._replace(x1=(box.x0 + box.x1) // 2)
    return mask.intersection(Mask.from_box(half, mask.width, mask.height))


def with_result(record, **changes):
    return replace(record, result=replace(record.result, **changes))


def with_outline(record, mask):
    return with_result(record, objects=(replace(record.result.objects[0], mask=mask),))


def stage(folder, records, skipped=(), suspects=(), **job):
    """Write the results folder ``folder / "out"`` and return it."""
    job = {"kind": "label", "method": "deep", "classes": THREE, "root": folder} | job
    write_store(folder / "out", Job(**job), records, skipped, suspects)
    return folder / "out"


def decide(out, record, verdict, objects=None):
    """A reviewer's decision, on the record's own objects unless others are given."""
    objects = record.result.objects if objects is None else objects
    objects = () if verdict == "rejected" else objects
    labels = tuple(dict.fromkeys(found.label for found in objects))
    Decisions(out).record({record.digest: Decision("", Verdict(verdict), labels, objects)})


def only_unusual(record, score, labels):
    """As a model of good pictures alone would answer it."""
    unusual = Object("unusual", score, record.result.objects[0].mask)
    record = with_result(record, labels=(), scores={}, objects=(), unusual=unusual, candidates=())
    return replace(record, entry=replace(record.entry, labels=labels), held_out=None)
