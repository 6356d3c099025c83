"""Bursts made of real pictures: each has one frame with the object and two empty ones.

Caltech-101's animals lie between its background pictures, and every burst has a label. The tiles'
defects lie between good tiles, which is harder, and some bursts are good throughout.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import whatwhere
from benchmarks.deep import Bench, Row, first_of_each_class, over_seeds
from benchmarks.harness import arguments, print_table
from whatwhere.data import Entry
from whatwhere.data.annotated import read_truth
from whatwhere.evaluation.scorer import Scorer
from whatwhere.outputs.store import Store
from whatwhere.outputs.tables import write_sheet

CLASSES = ("beaver", "cougar_body", "elephant", "emu", "kangaroo", "llama", "rhino", "wild_cat")
EMPTY_FRAMES = 2


def compare(
    bench: Bench,
    table: str,
    shown: Sequence[Entry],
    empty: Sequence[Entry],
    negatives: Sequence[Entry],
) -> Iterator[Row]:
    truth, spare = read_truth(bench.truth(table)), iter(empty)
    rows = [(str(entry.path), "", f"empty {n // 3}") for n, entry in enumerate(negatives)]
    for number, entry in enumerate(shown):
        frames = [entry, *(next(spare) for _ in range(EMPTY_FRAMES))]
        rows += [(str(frame.path), ";".join(entry.labels), f"burst {number}") for frame in frames]
    write_sheet(path := bench.scratch / "bursts.csv", ("picture", "labels", "burst"), sorted(rows))
    out = Path(tempfile.mkdtemp(dir=bench.scratch)) / "out"
    whatwhere.label(path, out, jobs=bench.jobs, seed=bench.seed)
    labels, blanks = {entry.path: entry.labels for entry in shown}, {entry.path for entry in empty}
    for work, folder in (("single pictures", bench.label([*shown, *negatives])), ("bursts", out)):
        with Store(folder) as store:
            scorer, records = Scorer(store.job.classes, truth), list(store.records())
        for record in records:
            if record.entry.path in labels:
                scorer.add(record.result, labels[record.entry.path], path=record.entry.path)
        yield f"{table}, {work}", "corloc", scorer.metrics()["corloc"]
    clean = [not record.result.objects for record in records if record.entry.path in blanks]
    yield f"{table}, bursts", "empty frames with no object", 100 * np.mean(clean)


@over_seeds
def caltech(bench: Bench) -> Iterator[Row]:
    entries = [e for e in bench.entries("caltech101/train30") if e.labels <= {*CLASSES}]
    files = sorted((bench.data / "caltech101").rglob("BACKGROUND_Google/*.jpg"))
    shown = list(first_of_each_class(entries, 9))
    empty = [Entry(file.name, file, frozenset()) for file in files[: EMPTY_FRAMES * len(shown)]]
    yield from compare(bench, "caltech101", shown, empty, [])


@over_seeds
def tiles(bench: Bench) -> Iterator[Row]:
    entries = bench.entries("tiles/train")
    shown = list(first_of_each_class((entry for entry in entries if entry.labels), 14))
    good = np.random.default_rng(0).permutation([entry for entry in entries if not entry.labels])
    count = EMPTY_FRAMES * len(shown)
    yield from compare(bench, "tiles", shown, good[:count], good[count:])


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.jobs)
        print_table(("Work", "Metric", "%"), (r for rows in (caltech, tiles) for r in rows(bench)))


if __name__ == "__main__":
    main()
