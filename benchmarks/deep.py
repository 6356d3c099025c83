"""Every figure of the default method. Name some rows to run only those.

All rows share the user's cache, so each picture passes through the backbone once.
"""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import whatwhere
from benchmarks.harness import arguments, print_table, write_table
from benchmarks.plates import write_plates
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.evaluation.box_metrics import box_ious
from whatwhere.jobs.export import WEAK_SCORE
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.outputs.store import Store

Row = tuple[str, str, float]

CLOSE_CLASSES = (
    ("crab", "crayfish", "lobster"),
    ("ibis", "flamingo", "emu"),
    ("ketch", "schooner"),
    ("Leopards", "wild_cat", "cougar_body"),
)
PLATE_TOKENS = 7000


@dataclass(frozen=True)
class Bench:
    """The data sets, and a folder for tables and results."""

    data: Path
    scratch: Path
    jobs: int | None

    def entries(self, table: str) -> tuple[Entry, ...]:
        return read_dataset(self.data / f"{table}.csv").entries

    def truth(self, table: str) -> Path:
        folder = self.data / table.partition("/")[0]
        return folder if folder.name == "voc07" else folder / "truth.json"

    def table(self, entries: Iterable[Entry]) -> Path:
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / "table.csv"
        return write_table(path, entries)

    def label(self, entries: Iterable[Entry], **settings: object) -> Path:
        table = self.table(entries)
        return whatwhere.label(table, table.parent / "out", settings=settings, jobs=self.jobs).out

    def outlines(self, out: Path, table: str) -> whatwhere.Metrics:
        return whatwhere.evaluate(out, truth=self.truth(table))

    def train(self, entries: Iterable[Entry]) -> whatwhere.Model:
        return whatwhere.train(self.table(entries), jobs=self.jobs)

    def test(self, model: whatwhere.Model | Path, table: str) -> whatwhere.Metrics:
        data = self.data / f"{table}.csv"
        return whatwhere.evaluate(model, data, truth=self.truth(table), jobs=self.jobs)

    def predict(self, model: whatwhere.Model, entries: Iterable[Entry]) -> list[whatwhere.Result]:
        return model.predict([entry.path for entry in entries], jobs=self.jobs)


def first_of_each_class(entries: Iterable[Entry], count: int) -> Iterator[Entry]:
    seen: Counter[object] = Counter()
    for entry in entries:
        seen[entry.labels] += 1
        if seen[entry.labels] <= count:
            yield entry


def _figures(work: str, metrics: whatwhere.Metrics, *names: str) -> Iterator[Row]:
    return ((work, name, metrics[name]) for name in names)


def caltech(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("caltech101/train30"))
    metrics = bench.outlines(out, "caltech101")
    yield from _figures("label Caltech-101 train30", metrics, "corloc", "mask_iou")
    metrics = bench.test(out / "model.whatwhere", "caltech101/test30")
    yield from _figures("Caltech-101 train30 → test30", metrics, "accuracy_per_picture", "ece")


def voc(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("voc07/trainval"))
    yield from _figures("label VOC07 trainval", bench.outlines(out, "voc07"), "corloc", "miou")
    yield from _trust("label VOC07 trainval", out, bench.truth("voc07"))
    metrics = bench.test(bench.train(bench.entries("voc07/train")), "voc07/val")
    yield from _figures("VOC07 train → val", metrics, "map", "ap50")


def _trust(work: str, out: Path, truth_path: Path) -> Iterator[Row]:
    """Whether objects with higher scores have better boxes."""
    truth, pairs = read_truth(truth_path), []
    with Store(out) as store:
        for record in store.records():
            true = truth.find(record.entry.name, record.entry.path).objects
            for found in record.result.objects:
                boxes = np.reshape([t.box for t in true if t.label == found.label], (-1, 4))
                pairs.append((found.score, box_ious(np.array([found.box]), boxes).max(initial=0)))
    scores, overlaps = np.array(sorted(pairs)).T
    for number, part in enumerate(np.array_split(overlaps, 4), 1):
        yield work, f"box IoU in quarter {number} by score", 100 * part.mean()
    weak = overlaps[scores < WEAK_SCORE]
    yield work, f"box IoU of ½ or more, under a score of {WEAK_SCORE}", 100 * np.mean(weak >= 0.5)
    yield work, "rank correlation of score and box IoU", 100 * spearmanr(scores, overlaps)[0]


def tiles(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("tiles/train"))
    yield from _figures("label tiles train", bench.outlines(out, "tiles"), "corloc30", "mask_iou")
    metrics = bench.test(out / "model.whatwhere", "tiles/test")
    yield from _figures("Tiles train → test", metrics, "auroc", "auroc_unusual")


def unseen(bench: Bench) -> Iterator[Row]:
    train, test, areas = bench.entries("tiles/train"), bench.entries("tiles/test"), []
    for kind in sorted({label for entry in train for label in entry.labels}):
        model = bench.train(entry for entry in train if kind not in entry.labels)
        shown = [entry for entry in test if entry.labels <= {kind}]
        scores = [result.unusual.score for result in bench.predict(model, shown)]
        areas.append(100 * roc_auc_score([bool(entry.labels) for entry in shown], scores))
        yield f"Tiles, {kind} left out of training", "auroc_unusual", areas[-1]
    yield "Tiles, a kind left out, mean", "auroc_unusual", float(np.mean(areas))


def five(bench: Bench) -> Iterator[Row]:
    model = bench.train(first_of_each_class(bench.entries("caltech101/train30"), 5))
    metrics = bench.test(model, "caltech101/test30")
    yield from _figures("Five a class → test30", metrics, "accuracy_per_picture", "corloc")


def others(bench: Bench) -> Iterator[Row]:
    model = bench.train(bench.entries("caltech101/four-train"))
    known = {*model.classes, "Faces_easy"}
    strangers = [e for e in bench.entries("caltech101/test30") if not e.labels & known]
    refused = [not result.labels for result in bench.predict(model, strangers)]
    yield "four-train → other classes of test30", "no label", 100 * np.mean(refused)
    test = bench.entries("caltech101/four-test")
    kept = [
        set(r.labels) == e.labels for e, r in zip(test, bench.predict(model, test), strict=True)
    ]
    yield "four-train → four-test", "keep their label", 100 * np.mean(kept)


def swapped(bench: Bench) -> Iterator[Row]:
    entries, rng = list(bench.entries("caltech101/train30")), np.random.default_rng(0)
    classes = sorted({label for entry in entries for label in entry.labels})
    wrong = rng.choice(len(entries), len(entries) // 20, replace=False).tolist()
    for index in wrong:
        label = str(rng.choice([name for name in classes if name not in entries[index].labels]))
        entries[index] = replace(entries[index], labels=frozenset({label}))
    with Store(bench.label(entries)) as store:
        top = {suspect.index for suspect in store.suspects[: len(wrong)]}
    yield "5% of train30's labels swapped", "among the top", 100 * len(top & {*wrong}) / len(wrong)


def close(bench: Bench) -> Iterator[Row]:
    for names in CLOSE_CLASSES:
        out = bench.label(e for e in bench.entries("caltech101/train30") if e.labels <= {*names})
        metrics = bench.outlines(out, "caltech101")
        yield from _figures(f"label only {', '.join(names)}", metrics, "corloc", "mask_iou")


def plates(bench: Bench) -> Iterator[Row]:
    folders = [bench.scratch / name for name in ("plates", "new plates")]
    write_plates(folders[0], per_class=8, negatives=8)
    write_plates(folders[1], per_class=8, negatives=8, seed=1)
    for tokens in (DeepSettings.tokens, PLATE_TOKENS):
        model = whatwhere.train(
            folders[0] / "labels.csv", settings={"tokens": tokens}, jobs=bench.jobs
        )
        metrics = whatwhere.evaluate(
            model, folders[1] / "labels.csv", truth=folders[1] / "truth.json", jobs=bench.jobs
        )
        work = f"A 20-pixel flaw in new 12-megapixel plates, tokens={tokens}"
        yield from _figures(work, metrics, "auroc", "corloc30", "mask_iou")


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    row.__name__: row for row in (caltech, voc, tiles, unseen, five, others, swapped, close, plates)
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.jobs)
        rows = (row for name in options.rows or ROWS for row in ROWS[name](bench))
        print_table(("Work", "Metric", "%"), rows)


if __name__ == "__main__":
    main()
