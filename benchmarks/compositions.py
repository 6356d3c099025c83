"""The tables and figures of Ommer and Buhmann (2006) on Caltech-101 with its background class.

Each trial is kept in --out, so a run that was stopped goes on where it was. Delete that folder
to measure again after a change to the code.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import loky
import numpy as np
from safetensors.numpy import load_file

from benchmarks import compositions_figures as figures
from benchmarks.compositions_trials import Caltech, run_trial
from benchmarks.harness import arguments, print_table
from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.methods.registry import make_method
from whatwhere.runtime.atomic import write_bytes
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.tensors import to_bytes


class Row(NamedTuple):
    method: str
    settings: Mapping[str, object]
    splits: int = 5
    paper: float | None = None


SWEEP = {25: None, 50: None, 100: 33.3, 250: None, 1000: 38.4}
PUBLISHED = {"published": True}
ROWS = {
    **{
        f"bag-{k}": Row("bag", PUBLISHED | {"words": k}, 5 if paper else 1, paper)
        for k, paper in SWEEP.items()
    },
    "bag": Row("bag", {}),
    "published": Row("compositions", PUBLISHED, paper=53.6),
    "published-two-scales": Row("compositions", PUBLISHED | {"scales": 2}, paper=57.8),
    "published-unselected": Row("compositions", PUBLISHED | {"relevant": 1}),
    "published-exact": Row("compositions", PUBLISHED | {"landmarks": 1500}, 1),
    "compositions": Row("compositions", {}),
    "two-scales": Row("compositions", {"scales": 2}),
    "two-scales-at-corners": Row("compositions", {"scales": 2, "grid": False}, 1),
    "no-shape": Row("compositions", {"shape": False}, 1),
    "two-layers": Row("compositions", {"layers": 2}, 1),
    "similarity": Row("compositions", {"similarity": True}, 1),
    "continuity": Row("compositions", {"continuity": True}, 1),
}
ON_REQUEST = ("published-exact",)
"""Slow: its time grows with the square of the classes, so give it ``--every 6``."""
ALSO_UNSELECTED = ("compositions",)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/compositions"))
    usual = [row for row in ROWS if row not in ON_REQUEST]
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=usual)
    parser.add_argument("--splits", type=int, help="for every row, in place of its own number")
    parser.add_argument("--every", type=int, default=1, help="a trial on every Nth class")
    options = parser.parse_args()
    caltech = Caltech.read(options.data).of_every(options.every)
    out, jobs = options.out / f"{len(caltech.classes)}-classes", options.jobs or usable_cores()
    files = {
        row: [out / f"{row}-{n}.trial" for n in range(options.splits or ROWS[row].splits)]
        for row in options.rows
    }
    missing = [(row, n, f) for row in files for n, f in enumerate(files[row]) if not f.exists()]
    if missing:
        # Describes every picture once, so that no trial's time includes it.
        methods = (make_method(ROWS[row].method, ROWS[row].settings) for row, _, _ in missing)
        for method in {str(method.describe_key()): method for method in methods}.values():
            sum(Workers(jobs).map(replace(caltech, method=method).count_parts, range(len(caltech))))
        with loky.ProcessPoolExecutor(jobs) as pool:
            for job in [pool.submit(_keep_trial, caltech, *trial) for trial in missing]:
                job.result()
    trials = {row: [load_file(file) for file in files[row]] for row in files}
    header = ["Method and settings", "Splits", "Paper", "Accuracy", "Split 0", "Per picture"]
    if options.every > 1:
        print("The paper's figures are for all classes, and do not compare with these.\n")
    print_table([*header, "CPU seconds a split"], _lines(trials))
    for name in "published", "compositions":
        if name in trials:
            _print_classes(name, trials[name], caltech.classes)
    _draw(trials, caltech, out)


def confusions(trials: list[Arrays], answers: str = "predicted") -> Floats:
    """(trials, true class, answer) in percent of the true class."""
    counts = np.stack([_count(trial["truth"], trial[answers]) for trial in trials])
    return 100 * counts / counts.sum(axis=2, keepdims=True)


def accuracies(trials: list[Arrays], answers: str = "predicted") -> Floats:
    """(trials,) in percent, averaged over the classes."""
    return confusions(trials, answers).diagonal(axis1=1, axis2=2).mean(axis=1)


def _count(truth: Ints, answers: Ints) -> Ints:
    classes = truth.max() + 1
    return np.bincount(truth * classes + answers, minlength=classes**2).reshape(classes, classes)


def _keep_trial(caltech: Caltech, name: str, split: int, file: Path) -> None:
    row = ROWS[name]
    trial = run_trial(caltech, split, row.method, row.settings, name in ALSO_UNSELECTED)
    write_bytes(file, to_bytes(trial))


def _lines(trials: Mapping[str, list[Arrays]]) -> Iterator[list[object]]:
    for name, done in trials.items():
        row, seconds = ROWS[name], round(np.mean([trial["seconds"] for trial in done]))
        title = " ".join([row.method, *(f"{k}={v}".lower() for k, v in row.settings.items())])
        variants = [("predicted", f"`{title}`", row.paper, seconds)]
        if name in ALSO_UNSELECTED:
            variants.append(("unselected", "… keeping all, as `relevant=1`", None, None))
            variants.append(("by_chance", "… keeping as many, by chance", None, None))
        for answers, title, paper, cost in variants:
            by_class = accuracies(done, answers)
            by_picture = np.array([100 * np.mean(t[answers] == t["truth"]) for t in done])
            measured = [_spread(by_class), by_class[0], _spread(by_picture)]
            yield [title, len(done), paper, *measured, cost]


def _spread(values: Floats) -> str:
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def _print_classes(name: str, trials: list[Arrays], classes: tuple[str, ...]) -> None:
    table = confusions(trials).mean(axis=0)
    ranked = [f"{classes[c]} {table[c, c]:.0f}" for c in np.argsort(-table.diagonal())]
    mutual = np.triu(table + table.T, 1) / 2
    pairs = zip(*np.unravel_index(np.argsort(-mutual, axis=None)[:5], mutual.shape), strict=True)
    confused = [f"{classes[a]} and {classes[b]} {mutual[a, b]:.0f}" for a, b in pairs]
    sizes = np.concatenate([trial["sizes"] for trial in trials])
    kept = len(sizes) / sum(len(trial["truth"]) for trial in trials)
    paper_confused = "water lily and lotus, ketch and schooner, lobster and crayfish"
    print_table(
        [name, "Paper", "Measured"],
        [
            ["Best classes", "car, dollar bill, accordion", ", ".join(ranked[:6])],
            ["Worst classes", "octopus, wildcat, ant", ", ".join(ranked[:-7:-1])],
            ["Main confusions, mean of both ways", paper_confused, ", ".join(confused)],
            ["Parts a composition", 57, round(sizes.mean())],
            ["Compositions kept of a picture's 30", None, kept],
        ],
    )


def _draw(trials: Mapping[str, list[Arrays]], caltech: Caltech, out: Path) -> None:
    sweep = {k: accuracies(trials[f"bag-{k}"]) for k in SWEEP if f"bag-{k}" in trials}
    if sweep:
        figures.codebook_sweep(sweep, SWEEP, out / "codebook-sweep.png")
    for name in {"bag-100", "published", "compositions"} & set(trials):
        table = confusions(trials[name]).mean(axis=0)
        figures.confusion_table(table, caltech.classes, name, out / f"confusions-{name}.png")
    for name in {"published", "compositions"} & set(trials):
        first = trials[name][0]
        figures.parts_per_composition(first["sizes"], out / f"parts-{name}.png")
        figures.gallery(first, caltech.split(0)[1], out / f"gallery-{name}.png")
    print(f"The figures are in {out}.")


if __name__ == "__main__":
    main()
