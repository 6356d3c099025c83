"""What a review buys, with corrections simulated from the truth, and how quick the page is.

An outline is all that was found of one label in one picture. It is bad if its IoU with the truth
is under ½. Only pictures with true masks can be corrected by clicks.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

import whatwhere
from benchmarks.harness import arguments, print_table
from benchmarks.review_pace import pace_rows
from benchmarks.simulated_reviewer import Action, Reviewer, merged_pairs, part
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.annotations import Annotation
from whatwhere.data.pictures import read_picture
from whatwhere.evaluation.metrics import TITLES
from whatwhere.evaluation.scorer import Scorer
from whatwhere.outputs.records import Record
from whatwhere.outputs.store import Store
from whatwhere.results import Mask
from whatwhere.review.canvas import Canvas
from whatwhere.review.edits import Editor
from whatwhere.review.queue import least_sure_first
from whatwhere.review.session import ReviewSession
from whatwhere.review.view import View
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.segmenters.loading import DEFAULT, load_segmenter

# The truth, and the metrics of the gain.
DATA_SETS = {
    "voc07": ("voc07", ("corloc", "mask_iou")),
    "coffee": ("coffee/truth.json", ("corloc", "mask_iou")),
    "tiles": ("tiles/truth.json", ("corloc30", "mask_iou")),
}
PARTS = ("edits", "learning", "pace")
BAD = 0.5
CLICKS = 3
CORRECTIONS = 50


class Case(NamedTuple):
    """A picture in the queue, with its true objects and, if it has them, each class's pixels."""

    record: Record
    masks: Mapping[str, Mask] | None
    objects: tuple[Annotation, ...] = ()

    def editor(self, segmenter: str) -> Editor:
        result, read = self.record.result, cache(partial(read_picture, self.record.entry.path))
        canvas = Canvas((result.width, result.height), read, partial(load_segmenter, segmenter))
        return Editor(canvas, list(result.scores))

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([int(self.record.digest, 16), seed])

    def reviewers(self, editor: Editor, seed: int) -> list[Reviewer]:
        labels = sorted((self.masks or {}).keys() & (self.record.entry.labels or ()))
        return [Reviewer(editor, self.masks, label, self.rng(seed)) for label in labels]


class Clicked(NamedTuple):
    """An outline's IoU as the model left it, and the clicks on it."""

    before: float
    clicks: list[Action]


class Reviewed(NamedTuple):
    """What was done to one picture.

    Attributes:
        plain, keyed: Its outlines, with clicks alone and with keys too.
        boxes: For each true object with a mask of its own, the IoU from one box.
        pairs: For each merged pair, the actions that parted it, or None.
    """

    plain: list[Clicked]
    keyed: list[Clicked]
    boxes: list[float]
    pairs: list[int | None]


def queued_cases(out: Path, truth: Truth) -> Iterator[Case]:
    """The pictures in the order of the review."""
    with Store(out) as store:
        for place in least_sure_first(store.records()).values():
            record = store[place.number]
            known, size = truth.find(record.entry.name), (record.result.width, record.result.height)
            if not record.entry.labels:
                yield Case(record, {})
            elif known:
                masks = known.read_outlines(*size) if known.read_outlines else None
                yield Case(record, masks, known.objects_at(*size))


def click(case: Case, editor: Editor, seed: int, *, keys: bool) -> list[Clicked]:
    """Give each of a picture's outlines its clicks."""
    draft, outlines = View(case.record, None).draft(), []
    for reviewer in case.reviewers(editor, seed):
        clicks = list(reviewer.clicks(draft, CLICKS, keys=keys))
        outlines.append(Clicked(reviewer.iou(draft), [c._replace(draft=None) for c in clicks]))
        draft = clicks[-1].draft
    return outlines


def review(case: Case, segmenter: str, seed: int) -> Reviewed:
    editor, draft = case.editor(segmenter), View(case.record, None).draft()
    boxes = [
        reviewer.box(draft, true)
        for reviewer in case.reviewers(editor, seed)
        for true in case.objects
        if true.label == reviewer.label and true.mask and not true.difficult
    ]
    merged = merged_pairs(draft, case.objects)
    pairs = [part(editor, draft, index, pair, case.rng(seed)) for index, pair in merged]
    plain, keyed = (click(case, editor, seed, keys=keys) for keys in (False, True))
    return Reviewed(plain, keyed, boxes, pairs)


def queue_row(reviews: list[list[Clicked]]) -> tuple[object, ...]:
    """The share of the bad outlines in the first fifth, and what a perfect order would give."""
    bad = np.array([sum(outline.before < BAD for outline in picture) for picture in reviews])
    shares = (
        100 * order[: round(len(bad) / 5)].sum() / max(bad.sum(), 1)
        for order in (bad, np.sort(bad)[::-1])
    )
    return len(reviews), sum(map(len, reviews)), bad.sum(), *shares


def click_rows(how: str, reviews: list[list[Clicked]]) -> Iterator[tuple[object, ...]]:
    """The mean IoU before and after each click, of all outlines and of the bad ones."""
    table = np.array(
        [
            [before, *(click.iou for click in clicks), np.mean([click.keys for click in clicks])]
            for before, clicks in chain(*reviews)
        ]
    )
    for which, rows in (("all", table), ("bad", table[table[:, 0] < BAD])):
        *ious, presses = rows.mean(axis=0).tolist()
        yield f"{which} {len(rows)}", how, *(100 * iou for iou in ious), presses


def print_edits(cases: list[Case], options: argparse.Namespace) -> None:
    step = partial(review, segmenter=options.segmenter, seed=options.seed)
    reviews = list(Workers(options.jobs or usable_cores()).map(step, cases))
    judged = [each for case, each in zip(cases, reviews, strict=True) if case.masks is not None]
    plain, keyed = [each.plain for each in judged], [each.keyed for each in judged]
    header = ("Pictures", "Outlines", "Bad", "Bad ones in the first fifth, %", "At best, %")
    print_table(header, [queue_row(plain)])
    header = ("Outlines", "Corrected by", "IoU", "1 click", "2", "3", "Keys a click")
    rows = chain(click_rows("clicks alone", plain), click_rows("clicks, [ ] and undo", keyed))
    print_table(header, rows)
    boxes = [iou for each in reviews for iou in each.boxes]
    print_table(("Objects", "IoU from one dragged box"), [(len(boxes), 100 * np.mean(boxes))])
    if pairs := [actions or np.inf for each in reviews for actions in each.pairs]:
        shares = (100 * np.mean(np.array(pairs) <= most) for most in (1, 2, 3))
        print_table(("Merged pairs", "Parted in 1 action, %", "2", "3"), [(len(pairs), *shares)])


def correct_first(out: Path, cases: list[Case], seed: int) -> list[Record]:
    """Correct the queue's first outlined pictures with clicks and keys, and save them."""
    outlined = [case for case in cases if case.masks][:CORRECTIONS]
    session = ReviewSession(out)
    for case in outlined:
        editor = session.workbench.editor(case.record, session.classes)
        outlines = click(case, editor, seed, keys=True)
        edits = [each.edit for outline in outlines for each in outline.clicks if each.edit]
        view = session.view(case.record.digest)
        session.decide([view | {"verdict": "accepted", "edits": edits}])
    return [case.record for case in outlined]


def score_untouched(out: Path, truth: Truth, touched: list[Record]) -> Mapping[str, float]:
    """The metrics of the pictures that are neither corrected nor in a group with one that is."""
    groups = {record.entry.group or record.digest for record in touched}
    with Store(out) as store:
        scorer = Scorer(store.job.classes, truth)
        for record in store.records():
            if (record.entry.group or record.digest) not in groups:
                scorer.add(record.result, record.entry.labels)
    return scorer.metrics()


def measure(name: str, out: Path, options: argparse.Namespace) -> None:
    truth_path, metrics = DATA_SETS[name]
    table, truth = options.data / name / options.table, read_truth(options.data / truth_path)
    label = partial(whatwhere.label, table, out, jobs=options.jobs, seed=options.seed)
    print(f"{name}/{options.table}\n")
    if options.results:
        shutil.copytree(options.results, out, dirs_exist_ok=True)
    else:
        label()
    cases = list(queued_cases(out, truth))
    if "edits" in options.parts:
        print_edits(cases, options)
    if "pace" in options.parts and name == "voc07":
        print_table(("On 10,000 pictures", "Measured"), pace_rows(out))
    if "learning" in options.parts:
        touched = correct_first(out, cases, options.seed)
        before = score_untouched(out, truth, touched)
        label()
        after = score_untouched(out, truth, touched)
        header = ("Untouched pictures", "Before", f"After {len(touched)} corrections")
        print_table(header, ((TITLES[metric], before[metric], after[metric]) for metric in metrics))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=DATA_SETS, help="one data set; the pace goes with voc07")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure")
    parser.add_argument("--table", default="train.csv", help="the data set's table")
    parser.add_argument("--results", type=Path, help="a finished job of that table, with --only")
    parser.add_argument("--segmenter", default=DEFAULT, help="the one that the edits are made with")
    parser.add_argument(
        "--seed", type=int, default=0, help="of the job, and of the reviewer's hand"
    )
    options = parser.parse_args()
    if options.results and not options.only:
        parser.error("--results goes with --only")
    for name in [options.only] if options.only else DATA_SETS:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder), options)


if __name__ == "__main__":
    main()
