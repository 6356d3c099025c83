"""What a few pictures with true boxes add, on training tables. They are left out of every score.

The examples are the first pictures that show the most classes or, for "3 a class", the first three
of each class. Name some sets to run only those.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import whatwhere
from benchmarks.deep import Bench
from benchmarks.harness import arguments, print_table
from whatwhere.data import Entry
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.pictures import read_size
from whatwhere.evaluation.scorer import Scorer
from whatwhere.outputs.store import Store

A_CLASS = 3
SETS = {
    "blood": (["ap50"], [5]),
    "boards": (["ap50"], [10]),
    "coffee": (["corloc", "mask_iou", "ap50"], [None, 50]),
    "steel": (["corloc"], [None, 50]),
    "tiles": (["corloc30", "mask_iou"], [None, 50]),
    "voc07": (["corloc", "miou"], [None, 50]),
}
"""Each set's metrics, and its numbers of examples. None stands for ``A_CLASS`` of each class."""


def chosen(entries: Sequence[Entry], count: int | None) -> list[Entry]:
    if count is not None:
        return sorted(entries, key=lambda entry: -len(entry.labels))[:count]
    classes = sorted({label for entry in entries for label in entry.labels})
    firsts = ([e for e in entries if label in e.labels][:A_CLASS] for label in classes)
    return list({entry.name: entry for own in firsts for entry in own}.values())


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


def score_others(out: Path, examples: Sequence[Entry], truth: Truth) -> whatwhere.Metrics:
    left_out = {entry.path for entry in examples}
    with Store(out) as store:
        scorer = Scorer(store.job.classes, truth)
        for record in store.records():
            if record.entry.path not in left_out and record.entry.labels is not None:
                scorer.add(record.result, record.entry.labels, path=record.entry.path)
        return scorer.metrics()


def rows(bench: Bench, name: str) -> Iterator[tuple[str, ...]]:
    (metrics, counts), truth = SETS[name], read_truth(bench.truth(name))
    entries = bench.entries(f"{name}/train")
    alone = bench.label(entries)
    for count in counts:
        examples = chosen(entries, count)
        boxes = write_boxes(bench.scratch / "examples.json", examples, truth)
        scored = (
            score_others(out, examples, truth) for out in (alone, bench.label(entries, boxes))
        )
        figures = (" / ".join(f"{one[metric]:.1f}" for metric in metrics) for one in scored)
        yield name, str(count or f"{A_CLASS} a class"), " / ".join(metrics), *figures


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.jobs)
        found = (
            (*row, seed)
            for name in options.sets or SETS
            for seed in options.seeds
            for row in rows(replace(bench, seed=seed), name)
        )
        print_table(("Set", "Examples", "Metrics", "Labels alone", "With examples", "Seed"), found)


if __name__ == "__main__":
    main()
