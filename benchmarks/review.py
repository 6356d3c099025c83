"""What a review buys, with corrections simulated from the truth, and how quick the page is.

An outline is all that was found of one label in one picture. It is bad if its IoU with the truth
is under ½. Only pictures with true masks can be corrected by clicks.

To measure one row quickly, give --only, --parts, --sample and, to save the job, --results.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

import whatwhere
from benchmarks.harness import arguments, print_table
from benchmarks.review_pace import latency_rows, pace_rows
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
from whatwhere.review.draft import Draft
from whatwhere.review.edits import Edit, Editor
from whatwhere.review.queue import least_sure_first
from whatwhere.review.session import ReviewSession
from whatwhere.review.view import View
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.segmenters.loading import DEFAULT, NONE, load_segmenter

T = TypeVar("T")

# The truth, and the metrics of the gain.
DATA_SETS = {
    "voc07": ("voc07", ("corloc", "mask_iou")),
    "coffee": ("coffee/truth.json", ("corloc", "mask_iou")),
    "tiles": ("tiles/truth.json", ("corloc30", "mask_iou")),
}
PARTS = ("clicks", "keys", "boxes", "pairs", "latency", "pace", "learning")
BAD = 0.5
CLICKS = 3
CORRECTIONS = 50
TIMED_PICTURES = 20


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

    @property
    def draft(self) -> Draft:
        return View(self.record, None).draft()

    def reviewers(self, editor: Editor, seed: int) -> list[Reviewer]:
        labels = sorted((self.masks or {}).keys() & (self.record.entry.labels or ()))
        return [Reviewer(editor, self.masks, label, self.rng(seed)) for label in labels]


class Clicked(NamedTuple):
    """An outline's IoU as the model left it, and the clicks on it."""

    before: float
    clicks: list[Action]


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
    draft, outlines = case.draft, []
    for reviewer in case.reviewers(editor, seed):
        clicks = list(reviewer.clicks(draft, CLICKS, keys=keys))
        outlines.append(Clicked(reviewer.iou(draft), [c._replace(draft=None) for c in clicks]))
        draft = clicks[-1].draft
    return outlines


def boxes(case: Case, editor: Editor, seed: int) -> list[float]:
    """For each true object with a mask of its own, the IoU from one dragged box."""
    return [
        reviewer.box(case.draft, true)
        for reviewer in case.reviewers(editor, seed)
        for true in case.objects
        if true.label == reviewer.label and true.mask and not true.difficult
    ]


def pairs(case: Case, editor: Editor, seed: int) -> list[int | None]:
    """For each merged pair, the actions that parted it, or None."""
    merged = merged_pairs(case.draft, case.objects)
    return [part(editor, case.draft, index, pair, case.rng(seed)) for index, pair in merged]


def first_click(case: Case, seed: int) -> Edit | None:
    """Where the reviewer would begin. It takes no segmenter to say."""
    aims = (reviewer.aim(case.draft) for reviewer in case.reviewers(case.editor(NONE), seed))
    return next(filter(None, aims), None)


def sample(cases: Sequence[Case], most: int | None, seed: int) -> list[Case]:
    """The same pictures whatever the model makes of them, in the order of the review."""
    drawn = sorted(cases, key=lambda case: case.rng(seed).random())[:most]
    contents = {case.record.digest for case in drawn}
    return [case for case in cases if case.record.digest in contents]


def _on_case(work: Callable[[Case, Editor, int], T], segmenter: str, seed: int, case: Case) -> T:
    return work(case, case.editor(segmenter), seed)


def queue_row(outlines: list[list[float]]) -> tuple[object, ...]:
    """The share of the bad outlines in the first fifth, and what a perfect order would give."""
    bad = np.array([sum(iou < BAD for iou in picture) for picture in outlines])
    shares = (
        100 * order[: round(len(bad) / 5)].sum() / max(bad.sum(), 1)
        for order in (bad, np.sort(bad)[::-1])
    )
    return len(outlines), sum(map(len, outlines)), bad.sum(), *shares


def click_rows(how: str, outlines: list[Clicked]) -> Iterator[tuple[object, ...]]:
    """The mean IoU before and after each click, of all outlines and of the bad ones."""
    table = np.array(
        [
            [before, *(click.iou for click in clicks), np.mean([click.keys for click in clicks])]
            for before, clicks in outlines
        ]
    )
    for which, rows in (("all", table), ("bad", table[table[:, 0] < BAD])):
        if len(rows):
            *ious, presses = rows.mean(axis=0).tolist()
            yield f"{which} {len(rows)}", how, *(100 * iou for iou in ious), presses


def print_edits(cases: list[Case], options: argparse.Namespace) -> None:
    def gathered(work: Callable[[Case, Editor, int], list[T]], among: list[Case]) -> list[T]:
        step = partial(_on_case, work, options.segmenter, options.seed)
        chosen = sample(among, options.sample, options.seed)
        return list(chain(*Workers(options.jobs or usable_cores()).map(step, chosen)))

    outlined = [case for case in cases if case.masks]
    if "clicks" in options.parts:
        ious = [
            [reviewer.iou(case.draft) for reviewer in case.reviewers(case.editor(NONE), 0)]
            for case in cases
            if case.masks is not None
        ]
        header = ("Pictures", "Outlines", "Bad", "Bad ones in the first fifth, %", "At best, %")
        print_table(header, [queue_row(ious)])
    for name, how in (("clicks", "clicks alone"), ("keys", "clicks, [ ] and undo")):
        if name in options.parts:
            header = ("Outlines", "Corrected by", "IoU", "1 click", "2", "3", "Keys a click")
            outlines = gathered(partial(click, keys=name == "keys"), outlined)
            print_table(header, click_rows(how, outlines))
    if "boxes" in options.parts and (boxed := gathered(boxes, outlined)):
        print_table(("Objects", "IoU from one dragged box"), [(len(boxed), 100 * np.mean(boxed))])
    if "pairs" in options.parts:
        merged = [case for case in cases if any(merged_pairs(case.draft, case.objects))]
        if taken := [actions or np.inf for actions in gathered(pairs, merged)]:
            shares = (100 * np.mean(np.less_equal(taken, most)) for most in (1, 2, 3))
            header = ("Merged pairs", "Parted in 1 action, %", "2", "3")
            print_table(header, [(len(taken), *shares)])


def correct_first(out: Path, cases: list[Case], seed: int) -> list[Record]:
    """Correct the queue's first outlined pictures with clicks and keys, and save them."""
    outlined = [case for case in cases if case.masks][:CORRECTIONS]
    session = ReviewSession(out)
    for case in outlined:
        editor = session.workbench.editor(case.record, session.context(case.record.digest))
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
    print_edits(cases, options)
    if "latency" in options.parts:
        outlined = sample([case for case in cases if case.masks], TIMED_PICTURES, options.seed)
        clicks = {case.record.digest: first_click(case, options.seed) for case in outlined}
        header = ("To the new outline on screen, from", "Times", "Median, ms", "95th percentile")
        print_table(header, latency_rows(out, clicks))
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
    parser.add_argument("--sample", type=int, help="edit only so many pictures, drawn by the seed")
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
