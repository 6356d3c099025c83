"""Jobs with a known truth, and audits of them that a simulated auditor answers."""

from pathlib import Path

import numpy as np

from benchmarks.simulated_auditor import SimulatedAuditor
from whatwhere.data.dataset import Entry
from whatwhere.outputs.audit.audit import Audit, Sampler
from whatwhere.outputs.audit.log import AuditLog
from whatwhere.outputs.audit.stored import inventory_of
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.records import Record
from whatwhere.outputs.reviewed import RenamedStore
from whatwhere.results import Box, Mask, Object, Result

SIDE, CELL = 400, 20


def thing(label, cell, score=1.0, shift=0):
    """A square in one of 400 cells. Shifted by 8, it is no longer right."""
    y, x = (CELL * at for at in divmod(cell, SIDE // CELL))
    box = Box(x + shift, y, x + shift + 12, y + 12)
    return Object(label, float(score), Mask.from_box(box, SIDE, SIDE), box)


def record_of(number, classes, true, found, doubtful=()):
    labels, name = frozenset(each.label for each in true), f"{number}.png"
    scores = {label: 0.9 if label in labels else 0.01 for label in classes}
    found, doubtful = (tuple(sorted(some, key=lambda o: -o.score)) for some in (found, doubtful))
    result = Result(name, SIDE, SIDE, tuple(sorted(labels)), scores, found, doubtful=doubtful)
    return Record(Entry(name, Path(name).absolute(), labels), f"{number:064x}", result, scores)


def generated(counts, right, found=1.0, seed=0):
    """Records, and their true objects by digest.

    Args:
        counts: For each picture, how many objects it has of each class.
        right, found: The chances of an object, or functions from its picture and class to them.
    """
    rng, classes = np.random.default_rng(seed), sorted({label for own in counts for label in own})
    records, truth = [], {}
    for number, own in enumerate(counts):
        labels = [label for label, count in own.items() for _ in range(count)]
        true, objects = [], []
        for label, cell in zip(labels, rng.permutation(400).tolist(), strict=False):
            is_right, is_found = (
                rng.random() < (p(number, label) if callable(p) else p) for p in (right, found)
            )
            true.append(thing(label, cell))
            objects += [thing(label, cell, rng.uniform(0.5, 1), 0 if is_right else 8)] * is_found
        records.append(record_of(number, classes, true, objects))
        truth[records[-1].digest] = true
    return records, truth


def auditor_of(records, truth):
    auditor = SimulatedAuditor()
    for record in records:
        result = record.result
        auditor.see(record.digest, result.objects, result.doubtful, truth[record.digest])
    return auditor


def audit_folder(out, truth):
    """Answer until enough has been seen. Returns the audit, and how many answers that took."""
    with RenamedStore(out) as store:
        sampler = Sampler(inventory_of(store, Decisions(out).all()))
        auditor = auditor_of(store.records(), truth)
    log = AuditLog(out)
    before = len(log.book())
    while questions := (audit := Audit(sampler, log.book())).next_round():
        for question in questions:
            log.record(question, auditor.answer(question))
    return audit, len(audit.book) - before
