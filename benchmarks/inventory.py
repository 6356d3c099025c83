"""The whole inventory: the F1 of the default output of ``label``, and on new pictures.

Each set is run with selector weights that never saw it. Examples are true boxes of the first
pictures that show the most classes, taking the classes in turn, and are left out of the score.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import numpy as np

import whatwhere
from benchmarks.crowds import CROWDS
from benchmarks.harness import arguments, print_table
from whatwhere.cli.console import Terminal
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.pictures import read_size
from whatwhere.evaluation.scorer import Scorer
from whatwhere.methods.deep.select import selector
from whatwhere.outputs.store import Store

LEFT_OUT = Path(__file__).with_name("left_out.json")

JOBS = ("cards", "pitting", "coffee", "tiles", "steel", "blood:5", "nuclei:6", "boards:10")
"""A set, and after a colon its number of examples. After a plus sign they come in a second run."""

METRICS = ("f1", "corloc", "ap50", "count_error")


def without_set(name: str) -> AbstractContextManager[object]:
    """The selector's weights are those that were fitted without a set, if it had a part in them."""
    if not (weights := json.loads(LEFT_OUT.read_text()).get(name)):
        return nullcontext()
    kinds = {
        True: selector.Selector(**weights["segmenter"]),
        False: selector.Selector(**weights["none"]),
    }
    return patch.object(selector, "shipped", kinds.__getitem__)


def chosen(entries: Sequence[Entry], count: int) -> list[Entry]:
    left, taken = sorted(entries, key=lambda entry: -len(entry.labels)), []
    for label in cycle(sorted({label for entry in entries for label in entry.labels})):
        if len(taken) == count:
            break
        taken += [entry for entry in left if label in entry.labels and entry not in taken][:1]
    return taken


def write_boxes(path: Path, examples: Sequence[Entry], truth: Truth) -> Path:
    """A COCO file with boxes and no masks."""
    names = sorted({label for entry in examples for label in entry.labels})
    images, boxes = [], []
    for number, entry in enumerate(examples):
        width, height = read_size(entry.path)
        images.append(
            {"id": number, "file_name": str(entry.path), "width": width, "height": height}
        )
        for one in truth.find(entry.name, entry.path).objects_at(width, height, masks=False):
            if one.label in entry.labels:
                x0, y0, x1, y1 = one.box
                place = {"image_id": number, "bbox": [x0, y0, x1 - x0, y1 - y0]}
                boxes.append({"id": len(boxes), "category_id": names.index(one.label), **place})
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    return path


def score_others(out: Path, examples: Sequence[Entry], truth: Truth) -> dict[str, float]:
    """With ``exact``: the held-out pictures whose scores give exactly their labels."""
    left_out, rule = (
        {entry.path for entry in examples},
        whatwhere.load(out / "model.whatwhere").predictor.rule,
    )
    with Store(out) as store:
        classes, exact = store.job.classes, []
        scorer = Scorer(classes, truth)
        for record in store.records():
            if record.entry.path not in left_out:
                scorer.add(record.result, record.entry.labels, path=record.entry.path)
            if record.held_out:
                given = rule.decide(np.array([record.held_out[c] for c in classes]), -np.inf)
                exact.append({*np.array(classes)[given]} == record.entry.labels)
        return {**scorer.metrics().overall, "exact": 100 * np.mean(exact or np.nan)}


def run(job: str, data: Path, out: Path, seed: int, options: dict) -> Iterator[tuple[str, float]]:
    name, _, count = job.replace("+", ":").partition(":")
    table, truth = data / name / "train.csv", data / name / "truth.json"
    test = data / name / "test.csv"
    if name in CROWDS:
        files = CROWDS[name](out.with_name(f"{out.name}-pictures"), seed=seed + 1)
        table, truth = files.table, files.truth
    elif name == "voc07":
        truth, test = data / name, data / name / "val.csv"
    examples, true = chosen(read_dataset(table).entries, int(count or 0)), read_truth(truth)
    out.parent.mkdir(parents=True, exist_ok=True)
    boxes = write_boxes(out.with_suffix(".json"), examples, true) if examples else None
    with without_set(name), Terminal(bars=False) as progress:
        if "+" in job:
            whatwhere.label(table, out, seed=seed, progress=progress, **options)
            first = scores(out, examples, test, truth, options)
            yield from ((f"before the examples, {name}", value) for name, value in first)
        whatwhere.label(table, out, examples=boxes, seed=seed, progress=progress, **options)
    yield from scores(out, examples, test, truth, options)


def scores(
    out: Path, examples: Sequence[Entry], test: Path, truth: Path, options: dict
) -> Iterator[tuple[str, float]]:
    metrics = score_others(out, examples, read_truth(truth))
    yield from ((f"label {one}", metrics.get(one, np.nan)) for one in (*METRICS, "exact"))
    if test.exists():
        model = whatwhere.load(
            out / "model.whatwhere", {"device": options["settings"].get("device", "cpu")}
        )
        metrics = whatwhere.evaluate(model, test, truth=truth, jobs=options["jobs"]).overall
        yield from (
            (f"predict {one}", metrics.get(one, np.nan)) for one in (*METRICS, "map", "auroc")
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET[:EXAMPLES]", default=JOBS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the results")
    given = parser.parse_args()
    options = {"jobs": given.jobs, "settings": dict(one.split("=") for one in given.set)}

    def rows(folder: Path) -> Iterator[tuple[str, ...]]:
        for job in given.sets:
            figures = defaultdict(list)
            for seed in given.seeds:
                out = folder / f"{job.replace(':', '-')}-seed{seed}"
                for name, value in run(job, given.data.resolve(), out, seed, options):
                    figures[name].append(value)
            for name, own in figures.items():
                if np.isfinite(own).all():
                    spread = f" ({min(own):.1f}–{max(own):.1f})" * (len(own) > 1)
                    yield job, name, f"{np.mean(own):.1f}{spread}"

    with tempfile.TemporaryDirectory() as scratch:
        print_table(("Set", "Figure", "Mean (range)"), rows(given.keep or Path(scratch)))


if __name__ == "__main__":
    main()
