"""What a review buys, with corrections simulated from the true masks, and how quick the page is.

An outline is all that was found of one label in one picture. It is bad if its IoU with the truth
is under ½. Only pictures with true masks can be judged or corrected.
"""

import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

import whatwhere
from benchmarks.harness import arguments, print_table
from benchmarks.review_pace import pace_rows
from benchmarks.simulated_reviewer import Click, Reviewer
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.pictures import read_picture
from whatwhere.evaluation.metrics import TITLES
from whatwhere.evaluation.scorer import Scorer
from whatwhere.outputs.records import Record
from whatwhere.outputs.store import Store
from whatwhere.results import Mask
from whatwhere.review.edits import Draft
from whatwhere.review.queue import least_sure_first
from whatwhere.review.segments import Segments
from whatwhere.review.session import ReviewSession, View
from whatwhere.runtime.parallel import Workers, usable_cores

# The table, the truth, and the metrics of the gain.
DATA_SETS = {
    "voc07": ("voc07/train.csv", "voc07", ("corloc", "mask_iou")),
    "tiles": ("tiles/train.csv", "tiles/truth.json", ("corloc30", "mask_iou")),
}
BAD = 0.5
CLICKS = 3
CORRECTIONS = 50


class Case(NamedTuple):
    """A picture in the queue, with its true masks."""

    record: Record
    masks: Mapping[str, Mask]

    def draft(self) -> Draft:
        result = View(self.record, None).result
        segments = Segments(result, partial(read_picture, self.record.entry.path))
        return Draft(result, segments, list(result.scores))

    def reviewers(self) -> list[Reviewer]:
        rng = np.random.default_rng(int(self.record.digest, 16))
        labels = sorted(self.masks.keys() & (self.record.entry.labels or ()))
        return [Reviewer(self.masks, label, rng) for label in labels]


class Reviewed(NamedTuple):
    """An outline's IoU as the model left it, and the clicks on it."""

    before: float
    clicks: list[Click]


def queued_cases(out: Path, truth: Truth) -> Iterator[Case]:
    """The negative pictures and those with true masks, in the order of the review."""
    with Store(out) as store:
        for place in least_sure_first(store.records()).values():
            record = store[place.number]
            annotated, result = truth.find(record.entry.name), record.result
            if not record.entry.labels:
                yield Case(record, {})
            elif annotated and annotated.read_outlines:
                yield Case(record, annotated.read_outlines(result.width, result.height))


def review(case: Case, *, keys: bool) -> list[Reviewed]:
    """Give each of a picture's outlines its clicks."""
    draft = case.draft()
    return [
        Reviewed(reviewer.iou(draft), list(reviewer.clicks(draft, CLICKS, keys=keys)))
        for reviewer in case.reviewers()
    ]


def queue_row(reviews: list[list[Reviewed]]) -> tuple[object, ...]:
    """The share of the bad outlines in the first fifth, and what a perfect order would give."""
    bad = np.array([sum(outline.before < BAD for outline in picture) for picture in reviews])
    shares = (
        100 * order[: round(len(bad) / 5)].sum() / max(bad.sum(), 1)
        for order in (bad, np.sort(bad)[::-1])
    )
    return len(reviews), sum(map(len, reviews)), bad.sum(), *shares


def click_rows(how: str, reviews: list[list[Reviewed]]) -> Iterator[tuple[object, ...]]:
    """The mean IoU before and after each click, of all outlines and of the bad ones."""
    table = np.array(
        [
            [before, *(click.iou for click in clicks), np.mean([click.keys for click in clicks])]
            for before, clicks in chain(*reviews)
        ]
    )
    for which, part in (("all", table), ("bad", table[table[:, 0] < BAD])):
        *ious, presses = part.mean(axis=0).tolist()
        yield f"{which} {len(part)}", how, *(100 * iou for iou in ious), presses


def save_first(out: Path, cases: list[Case], reviews: list[list[Reviewed]]) -> list[Record]:
    """Save the corrections of the queue's first outlined pictures, as the page would."""
    outlined = [pair for pair in zip(cases, reviews, strict=True) if pair[1]][:CORRECTIONS]
    session = ReviewSession(out)
    for case, outlines in outlined:
        edits = [click.edit for outline in outlines for click in outline.clicks if click.edit]
        view = session.view(case.record.digest)
        session.decide([view | {"verdict": "accepted", "edits": edits}])
    return [case.record for case, _ in outlined]


def score_untouched(out: Path, truth: Truth, touched: list[Record]) -> Mapping[str, float]:
    """The metrics of the pictures that are neither corrected nor in a group with one that is."""
    groups = {record.entry.group or record.digest for record in touched}
    with Store(out) as store:
        scorer = Scorer(store.job.classes, truth)
        for record in store.records():
            if (record.entry.group or record.digest) not in groups:
                scorer.add(record.result, record.entry.labels)
    return scorer.metrics()


def measure(data: Path, name: str, out: Path, jobs: int | None) -> None:
    table, truth_path, metrics = DATA_SETS[name]
    truth = read_truth(data / truth_path)
    print(f"{table}\n")
    whatwhere.label(data / table, out, jobs=jobs)
    cases, workers = list(queued_cases(out, truth)), Workers(jobs or usable_cores())
    plain, keyed = (list(workers.map(partial(review, keys=keys), cases)) for keys in (False, True))
    header = ("Pictures", "Outlines", "Bad", "Bad ones in the first fifth, %", "At best, %")
    print_table(header, [queue_row(plain)])
    header = ("Outlines", "Corrected by", "IoU", "1 click", "2", "3", "Keys a click")
    rows = chain(click_rows("clicks alone", plain), click_rows("clicks, [ ] and undo", keyed))
    print_table(header, rows)

    touched = save_first(out, cases, keyed)
    before = score_untouched(out, truth, touched)
    whatwhere.label(data / table, out, jobs=jobs)
    after = score_untouched(out, truth, touched)
    header = ("Untouched pictures", "Before", f"After {len(touched)} corrections")
    print_table(header, ((TITLES[metric], before[metric], after[metric]) for metric in metrics))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=DATA_SETS, help="one data set; the pace goes with voc07")
    options = parser.parse_args()
    for name in [options.only] if options.only else DATA_SETS:
        with tempfile.TemporaryDirectory() as folder:
            measure(options.data, name, Path(folder), options.jobs)
            if name == "voc07":
                print_table(("On 10,000 pictures", "Measured"), pace_rows(Path(folder)))


if __name__ == "__main__":
    main()
