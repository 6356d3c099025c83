"""How honest the audit is, and how long it takes, with an auditor simulated from the truth.

    python -m benchmarks.audit RESULTS TRUTH [RESULTS TRUTH ...]

Each finished results folder is audited a hundred times, each time with other lots, until the audit
says that it has seen enough. Nothing is written. The true figures are those of the scorer that
`evaluate` uses. "Hold" counts the audits whose 95% interval holds the true figure. No network runs,
and no picture is decoded.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.simulated_auditor import SimulatedAuditor
from whatwhere.data.annotated import read_truth
from whatwhere.evaluation.box_metrics import BoxScorer, count_right
from whatwhere.evaluation.metrics import Figures
from whatwhere.outputs.audit.audit import MARGIN, Audit, Sampler
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.measurement import Interval, Measurement
from whatwhere.outputs.audit.questions import AnswerBook
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.outputs.store import Store
from whatwhere.runtime.parallel import Workers, usable_cores

HEADER = (
    *("Job", "Objects", "True precision", "Hold", "True recall", "Hold", "True F1", "Hold"),
    *("Answers for ±10 of precision: median", "most", "All answers: objects", "places"),
    *("F1 off by: median", "Within 10", "Within 5"),
)


def read_job(
    out: Path, truth_file: Path, min_score: float | None
) -> tuple[Inventory, SimulatedAuditor, list[float]]:
    """With the true precision, recall and F1. Examples and pictures with no truth are left out."""
    truth, auditor = read_truth(truth_file), SimulatedAuditor()
    pictures, found, right, true = {}, 0, 0, 0
    with Store(out) as store:
        job, scorer = store.job, BoxScorer(store.job.classes)
        for record in store.records():
            annotated = truth.find(record.entry.name, record.entry.path)
            if record.example or annotated is None or record.digest in pictures:
                continue
            result = record.result.with_min_score(min_score)
            boxes = annotated.objects_at(result.width, result.height, masks=False)
            boxes = [replace(one, difficult=False) for one in boxes if one.label in job.classes]
            pictures[record.digest] = Reviewed.of(replace(record, result=result), None)
            auditor.see(record.digest, result.objects, result.doubtful, boxes)
            scorer.add(result, frozenset(), boxes)
            found, true = found + len(result.objects), true + len(boxes)
            for label in job.classes:
                own = (
                    [one for one in all if one.label == label] for all in (result.objects, boxes)
                )
                right += count_right(*own)
    if not true:
        raise SystemExit(f"{truth_file} has no box for the pictures and classes of {out}.")
    scorer.report(figures := Figures())
    shares = [right / found if found else np.nan, right / true, figures.overall["f1"] / 100]
    return Inventory(job, pictures.values()), auditor, shares


def simulate(sampler: Sampler, auditor: SimulatedAuditor, book: AnswerBook) -> tuple[Audit, int]:
    """A whole audit, and after how many answers its precision was first within the margin."""
    needed = audit = None
    while True:
        last, audit = audit, Audit(sampler, book)
        if last and last.tallied.asked == audit.tallied.asked:
            # The slow part, which answers on places do not change.
            audit.right_by_band = last.right_by_band
        if needed is None and Interval.of(audit.draws.precision()).margin <= MARGIN:
            needed = len(book)
        if not (questions := audit.next_round()):
            return audit, len(book) if needed is None else needed
        for question in questions:
            book.add(question, auditor.answer(question))


def name_of(out: Path, truth: Path) -> str:
    """The data set's folder too, since results folders are often named alike."""
    data = (truth if truth.is_dir() else truth.parent).resolve().name
    return data if out.name in (data, "out") else f"{data}: {out.name}"


def draw(
    inventory: Inventory, auditor: SimulatedAuditor, seed: int
) -> tuple[Measurement | None, int]:
    audit, needed = simulate(Sampler(inventory, seed), auditor, AnswerBook())
    return audit.measurement, needed


def row(
    out: Path, truth: Path, draws: int, min_score: float | None, jobs: int = 1
) -> Iterator[object]:
    inventory, auditor, true = read_job(out, truth, min_score)
    audits = list(Workers(jobs).map(partial(draw, inventory, auditor), range(draws)))
    measured = [measurement for measurement, _ in audits if measurement]
    yield from (name_of(out, truth), int(inventory.objects["found"].sum()))
    for at, value in enumerate(true):
        intervals = (each.total[at] for each in measured)
        held = sum(low - 1e-9 <= value <= high + 1e-9 for _, low, high in intervals)
        yield from (100 * value, f"{held} of {draws}")
    needed = [count for _, count in audits]
    yield from (round(np.median(needed)), max(needed))
    yield round(np.median([each.objects for each in measured]))
    yield round(np.median([each.places for each in measured]))
    errors = 100 * np.abs([each.total.f1.value - true[2] for each in measured])
    yield float(np.median(errors))
    yield from (f"{(errors <= limit).sum()} of {draws}" for limit in (10, 5))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="RESULTS TRUTH")
    parser.add_argument("--draws", type=int, default=100, help="how many audits of each job")
    parser.add_argument("--min-score", type=float, help="replaces the decision on what is found")
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="how many cores")
    options = parser.parse_args()
    if len(options.paths) % 2:
        parser.error("Give each results folder with its truth.")
    jobs = zip(options.paths[::2], options.paths[1::2], strict=True)
    rows = (row(*job, options.draws, options.min_score, options.jobs) for job in jobs)
    print_table(HEADER, map(list, rows))


if __name__ == "__main__":
    main()
