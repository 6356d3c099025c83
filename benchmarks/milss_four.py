"""MILSS on four Caltech classes: the cost of `label`, then accuracy and location on new pictures.

The model is blind to the test labels, so a picture that it names wrongly is also a miss in CorLoc.
`benchmarks.four_classes` has the published method, and objectness alone.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import whatwhere
from benchmarks.four_classes import CLASSES
from benchmarks.harness import arguments, print_table
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.data.pictures import read_picture
from whatwhere.evaluation.metrics import TITLES, Metrics
from whatwhere.evaluation.scorer import Scorer

PAPER_ACCURACY = {"Faces": 98.6, "Leopards": 92.7, "Motorbikes": 97.1, "airplanes": 97.7}
PAPER_LOCATION = {"Faces": 90.2, "Leopards": 89.1, "Motorbikes": 85.9, "airplanes": 93.2}


def watch(*command: object) -> tuple[float, float]:
    """A command's seconds, and the peak resident gigabytes of all its processes."""
    started, peak = time.perf_counter(), 0
    job = psutil.Popen([sys.executable, "-m", "whatwhere", *map(str, command)])
    while job.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [job, *job.children(recursive=True)]))
        time.sleep(0.1)
    if job.returncode:
        raise SystemExit(job.returncode)
    return time.perf_counter() - started, peak / 1e9


def without_learning(table: Path, truth: Path) -> dict[str, Metrics]:
    """Outlines that use no label, each given the true one."""
    known = read_truth(truth)
    names = ("a centred box, ¾ of each side", "the whole picture")
    scorers = [Scorer(CLASSES, known) for _ in names]
    for entry in read_dataset(table).entries:
        picture = read_picture(entry.path)
        masks = [whatwhere.Mask.from_box(whatwhere.Box(m, m, 8 - m, 8 - m), 8, 8) for m in (1, 0)]
        size = picture.width, picture.height
        for scorer, mask in zip(scorers, masks, strict=True):
            found = whatwhere.Object(min(entry.labels), 1.0, mask.scaled(*size))
            scorer.add(whatwhere.Result(entry.name, *size, (), {}, (found,)), entry.labels)
    return {name: scorer.metrics() for name, scorer in zip(names, scorers, strict=True)}


def rows(runs: dict[str, Metrics], metric: str) -> list[list[object]]:
    return [
        [name, *(run.per_class[label][metric] for label in CLASSES), run[metric]]
        for name, run in runs.items()
    ]


def print_confusion(metrics: Metrics) -> None:
    names = list(metrics.confusion)
    counts = ([true, *(metrics.confusion[true].get(c, 0) for c in names)] for true in names)
    print_table(["True \\ answered", *names], counts)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the results and the cache")
    options = parser.parse_args()
    train, test, truth = (
        options.data / "caltech101" / name
        for name in ("four-train.csv", "four-test.csv", "truth.json")
    )
    with tempfile.TemporaryDirectory() as scratch:
        out, cache = ((options.keep or Path(scratch)) / name for name in ("out", "cache"))
        cores = ["--jobs", options.jobs] if options.jobs else []
        seconds, peak = watch("label", train, "-o", out, "--method=milss", "--cache", cache, *cores)
        job = whatwhere.evaluate(out, truth=truth)
        cost = [job.pictures, round(seconds), f"{peak:.2f}", job["corloc"], job["mask_iou"]]
        print_table(["`label`: pictures", "Seconds", "Peak GB", "CorLoc", "Mask IoU"], [cost])

        run = {"truth": truth, "jobs": options.jobs, "cache": cache}
        runs = {"defaults": whatwhere.evaluate(out / "model.whatwhere", test, **run)}
    plain = without_learning(test, truth)

    paper = ["the paper", *PAPER_ACCURACY.values(), 96.5]
    print_table(["Accuracy", *CLASSES, "Mean"], [*rows(runs, "accuracy"), paper])
    print_confusion(runs["defaults"])
    paper = ["the paper's location figure", *PAPER_LOCATION.values(), 89.6]
    print_table(["CorLoc", *CLASSES, "Mean"], [*rows(runs | plain, "corloc"), paper])
    for metric in "box_iou", "mask_box_iou", "mask_iou":
        print_table([TITLES[metric], *CLASSES, "Mean"], rows(runs | plain, metric))


if __name__ == "__main__":
    main()
