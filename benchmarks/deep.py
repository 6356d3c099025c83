"""Every figure of the default method. Name some rows to run only those.

All rows share the user's cache, so each picture passes through the backbone once.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import whatwhere
from benchmarks.harness import arguments, print_table, write_table
from benchmarks.plates import write_plates
from whatwhere.algorithms.boxes import box_ious
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.pictures import read_picture
from whatwhere.evaluation.scorer import Scorer
from whatwhere.networks.sessions import start_session
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object, Result
from whatwhere.runtime.cache import Cache

Row = tuple[str, str, float | str]

SEEDS = (0, 1, 2)
"""Sets under 500 pictures are noisy, so their rows give the mean and the range of these."""

LOW, HIGH = 0.2, 0.8
ALONE = ("horse", "sheep", "person")
FAMILIAR = ("cat", "dog", "car")

CLOSE_CLASSES = (
    ("crab", "crayfish", "lobster"),
    ("ibis", "flamingo", "emu"),
    ("ketch", "schooner"),
    ("Leopards", "wild_cat", "cougar_body"),
)
PLATE_TOKENS = 7000
COARSE_TOKENS, SIZES = 200, (0, 6, 12, 20, 40, 80, 201)


@dataclass(frozen=True)
class Bench:
    """The data sets, and a folder for tables and results."""

    data: Path
    scratch: Path
    jobs: int | None
    seed: int = 0

    def entries(self, table: str) -> tuple[Entry, ...]:
        return read_dataset(self.data / f"{table}.csv").entries

    def truth(self, table: str) -> Path:
        folder = self.data / table.partition("/")[0]
        return folder if folder.name == "voc07" else folder / "truth.json"

    def table(self, entries: Iterable[Entry]) -> Path:
        path = Path(tempfile.mkdtemp(dir=self.scratch)) / "table.csv"
        return write_table(path, entries)

    def label(
        self, entries: Iterable[Entry], examples: Path | None = None, **settings: object
    ) -> Path:
        table, options = self.table(entries), {"jobs": self.jobs, "seed": self.seed}
        return whatwhere.label(
            table, table.parent / "out", settings=settings, examples=examples, **options
        ).out

    def outlines(self, out: Path, table: str) -> whatwhere.Metrics:
        return whatwhere.evaluate(out, truth=self.truth(table))

    def train(self, entries: Iterable[Entry], **settings: object) -> whatwhere.Model:
        return whatwhere.train(
            self.table(entries), settings=settings, jobs=self.jobs, seed=self.seed
        )

    def test(self, model: whatwhere.Model | Path, table: str) -> whatwhere.Metrics:
        data = self.data / f"{table}.csv"
        return whatwhere.evaluate(model, data, truth=self.truth(table), jobs=self.jobs)

    def predict(self, model: whatwhere.Model, entries: Iterable[Entry]) -> list[whatwhere.Result]:
        paths = [entry.path for entry in entries]
        return model.predict(paths, jobs=self.jobs, cache=Cache.at().folder)


def first_of_each_class(entries: Iterable[Entry], count: int) -> Iterator[Entry]:
    seen: Counter[object] = Counter()
    for entry in entries:
        seen[entry.labels] += 1
        if seen[entry.labels] <= count:
            yield entry


def _labels_only(model: Path) -> whatwhere.Model:
    """Labels and their scores do not depend on the segmenter, which takes most of the time."""
    return whatwhere.load(model, {"segmenter": "none"})


def _figures(work: str, metrics: whatwhere.Metrics, *names: str) -> Iterator[Row]:
    return ((work, name, metrics[name]) for name in names)


def over_seeds(rows: Callable[[Bench], Iterator[Row]]) -> Callable[[Bench], Iterator[Row]]:
    @wraps(rows)
    def averaged(bench: Bench) -> Iterator[Row]:
        values = defaultdict(list)
        for seed in SEEDS:
            for work, metric, value in rows(replace(bench, seed=seed)):
                values[work, metric].append(value)
        for (work, metric), own in values.items():
            yield work, metric, f"{np.mean(own):.1f} ({min(own):.1f}–{max(own):.1f})"

    return averaged


def caltech(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("caltech101/train30"))
    metrics = bench.outlines(out, "caltech101")
    yield from _figures("label Caltech-101 train30", metrics, "corloc", "mask_iou")
    metrics = bench.test(_labels_only(out / "model.whatwhere"), "caltech101/test30")
    yield from _figures("Caltech-101 train30 → test30", metrics, "accuracy_per_picture", "ece")


def few(bench: Bench) -> Iterator[Row]:
    """A quick stand-in for ``caltech``."""
    out = bench.label(first_of_each_class(bench.entries("caltech101/train30"), 6))
    metrics = bench.outlines(out, "caltech101")
    yield from _figures("label Caltech-101, six a class", metrics, "corloc", "mask_iou")


def voc(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("voc07/trainval"))
    metrics = bench.outlines(out, "voc07")
    yield from _figures("label VOC07 trainval", metrics, "corloc", "miou")
    yield from _trust("label VOC07 trainval", out, bench.truth("voc07"))
    for name in ALONE:
        yield f"{name} among all classes", "corloc", metrics.per_class[name]["corloc"]
    model = bench.train(bench.entries("voc07/train"))
    yield from _figures("VOC07 train → val", bench.test(model, "voc07/val"), "map", "ap50")
    metrics = _onnx_metrics(bench, model, "voc07/val")
    yield from _figures("VOC07 train → val, by the ONNX file", metrics, "map", "f1")


def _onnx_metrics(bench: Bench, model: whatwhere.Model, table: str) -> whatwhere.Metrics:
    whatwhere.export_onnx(model, path := bench.scratch / "model.onnx")
    session = start_session(path.read_bytes())
    scorer = Scorer(classes := model.classes, read_truth(bench.truth(table)))
    for entry in bench.entries(table):
        picture = read_picture(entry.path)
        size = picture.width, picture.height
        scores, boxes, box_scores, labels, *_ = session.run(None, {"image": picture.pixels})
        corners = np.rint(boxes).clip(0, size * 2)
        objects = tuple(
            Object(classes[label], float(score), Mask.from_box(Box(*box), *size))
            for box, score, label in zip(
                corners.astype(int).tolist(), box_scores, labels, strict=True
            )
        )
        result = Result(
            entry.name, *size, (), dict(zip(classes, scores.tolist(), strict=True)), objects
        )
        scorer.add(result, entry.labels, path=entry.path)
    return scorer.metrics()


def _trust(work: str, out: Path, truth_path: Path) -> Iterator[Row]:
    """Whether an object's score is the chance that a true box of its class has an IoU of ½."""
    truth, pairs = read_truth(truth_path), []
    with Store(out) as store:
        for record in store.records():
            true = truth.find(record.entry.name, record.entry.path).objects
            for found in (*record.result.objects, *record.result.doubtful):
                boxes = np.reshape([t.box for t in true if t.label == found.label], (-1, 4))
                overlap = box_ious(np.array([found.box]), boxes).max(initial=0)
                pairs.append((found.score, overlap >= 0.5))
    scores, right = np.array(pairs).T
    yield work, f"objects that are right, of those over {HIGH}", 100 * right[scores > HIGH].mean()
    yield work, f"of those under {LOW}", 100 * right[scores < LOW].mean()
    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int), scores - right)
    yield work, "ECE of objects", 100 * np.abs(gaps).sum() / len(scores)


@over_seeds
def coffee(bench: Bench) -> Iterator[Row]:
    out, work = bench.label(bench.entries("coffee/train")), "label coffee train"
    yield from _figures(work, bench.outlines(out, "coffee"), "corloc", "mask_iou", "ap50")
    yield from _trust(work, out, bench.truth("coffee"))


@over_seeds
def traps(bench: Bench) -> Iterator[Row]:
    metrics = bench.outlines(bench.label(bench.entries("traps/train")), "traps")
    yield "label traps train, class animal", "corloc", metrics.per_class["animal"]["corloc"]


@over_seeds
def steel(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("steel/train"))
    yield from _figures("label steel train", bench.outlines(out, "steel"), "corloc")


@over_seeds
def tiles(bench: Bench) -> Iterator[Row]:
    out = bench.label(bench.entries("tiles/train"))
    yield from _figures("label tiles train", bench.outlines(out, "tiles"), "corloc30", "mask_iou")
    metrics = bench.test(_labels_only(out / "model.whatwhere"), "tiles/test")
    yield from _figures("Tiles train → test", metrics, "auroc", "auroc_unusual")


@over_seeds
def alone(bench: Bench) -> Iterator[Row]:
    """One class and no negatives. The row ``voc`` has the same among all twenty."""
    entries = bench.entries("voc07/trainval")
    for name in ALONE:
        own = [replace(e, labels=frozenset({name})) for e in entries if name in e.labels]
        corloc = bench.outlines(bench.label(own), "voc07").per_class[name]["corloc"]
        yield f"label VOC07's {name} alone", "corloc", corloc


def strangers(bench: Bench) -> Iterator[Row]:
    """Cluttered photos of other things, before a model that had no negatives."""
    train, val = (bench.entries(f"voc07/{name}") for name in ("train", "val"))
    known = [replace(e, labels=e.labels & {*FAMILIAR}) for e in train if e.labels & {*FAMILIAR}]
    results = bench.predict(bench.train(known, segmenter="none"), val)
    work, pairs = f"VOC07's {', '.join(FAMILIAR)} → val", list(zip(val, results, strict=True))
    others = [not r.labels for e, r in pairs if not e.labels & {*FAMILIAR}]
    kept = [bool(e.labels & {*r.labels}) for e, r in pairs if e.labels & {*FAMILIAR}]
    yield work, "pictures of other things that get no label", 100 * np.mean(others)
    yield work, "pictures of these that get a right one", 100 * np.mean(kept)


def unseen(bench: Bench) -> Iterator[Row]:
    train, test, areas = bench.entries("tiles/train"), bench.entries("tiles/test"), []
    for kind in sorted({label for entry in train for label in entry.labels}):
        model = bench.train((e for e in train if kind not in e.labels), segmenter="none")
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
    model = bench.train(bench.entries("caltech101/four-train"), segmenter="none")
    known = {*model.classes, "Faces_easy"}
    rest = [e for e in bench.entries("caltech101/test30") if not e.labels & known]
    refused = [not result.labels for result in bench.predict(model, rest)]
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
    with Store(bench.label(entries, segmenter="none")) as store:
        top = {suspect.index for suspect in store.suspects[: len(wrong)]}
    yield "5% of train30's labels swapped", "among the top", 100 * len(top & {*wrong}) / len(wrong)


@over_seeds
def close(bench: Bench) -> Iterator[Row]:
    for names in CLOSE_CLASSES:
        out = bench.label(e for e in bench.entries("caltech101/train30") if e.labels <= {*names})
        metrics = bench.outlines(out, "caltech101")
        yield from _figures(f"label only {', '.join(names)}", metrics, "corloc", "mask_iou")


def plates(bench: Bench) -> Iterator[Row]:
    folders = [bench.scratch / name for name in ("plates", "new plates")]
    write_plates(folders[0], per_class=8, negatives=8)
    write_plates(folders[1], per_class=8, negatives=8, seed=1)
    for tokens in (600, PLATE_TOKENS):
        model = whatwhere.train(
            folders[0] / "labels.csv", settings={"tokens": tokens}, jobs=bench.jobs
        )
        metrics = whatwhere.evaluate(
            model, folders[1] / "labels.csv", truth=folders[1] / "truth.json", jobs=bench.jobs
        )
        work = f"A 20-pixel flaw in new 12-megapixel plates, tokens={tokens}"
        yield from _figures(work, metrics, "auroc", "corloc30", "mask_iou")


def closer(bench: Bench) -> Iterator[Row]:
    """What three times the tokens earn, by the tokens that a label's largest true box has."""
    truth = read_truth(bench.truth("voc07"))
    for tokens in (COARSE_TOKENS, 3 * COARSE_TOKENS):
        out = bench.label(bench.entries("voc07/train"), tokens=tokens)
        shares, right = np.array(list(_sizes_and_hits(out, truth))).T
        for low, high in pairwise(SIZES):
            own = right[(low <= shares * COARSE_TOKENS) & (shares * COARSE_TOKENS < high)]
            work = f"VOC07's {len(own)} labels of {low} to {high} tokens in {COARSE_TOKENS}"
            yield f"{work}, with tokens={tokens}", "corloc", 100 * own.mean()


def _sizes_and_hits(out: Path, truth: Truth) -> Iterator[tuple[float, bool]]:
    """For each label: its largest box's share of the picture, and if its best object is right."""
    with Store(out) as store:
        for entry, result in ((record.entry, record.result) for record in store.records()):
            true = truth.find(entry.name, entry.path).objects
            for label in entry.labels:
                boxes = np.array([one.box for one in true if one.label == label])
                best = np.reshape([o.box for o in result.objects if o.label == label][:1], (-1, 4))
                share = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).max() / result.width
                yield share / result.height, box_ious(best, boxes).max(initial=0) >= 0.5


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    row.__name__: row for row in (caltech, voc, coffee, traps, tiles, steel, alone, strangers)
} | {row.__name__: row for row in (few, unseen, five, others, swapped, close, plates, closer)}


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
