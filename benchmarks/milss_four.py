"""MILSS on four Caltech classes: the cost of `label`, then accuracy and location on new pictures.

The model is blind to the test labels, so a picture that it names wrongly is also a miss in CorLoc.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import whatwhere
from benchmarks.harness import arguments, print_table
from whatwhere.algorithms.figure_ground.objectness import Layout
from whatwhere.algorithms.figure_ground.outlines import peaks, smoothed_scores
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.evaluation.metrics import TITLES, Metrics
from whatwhere.evaluation.scorer import Scorer
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.runtime.cache import Cache

PAPER_ACCURACY = {"Faces": 98.6, "Leopards": 92.7, "Motorbikes": 97.1, "airplanes": 97.7}
PAPER_LOCATION = {"Faces": 90.2, "Leopards": 89.1, "Motorbikes": 85.9, "airplanes": 93.2}
CLASSES = tuple(PAPER_ACCURACY)
PUBLISHED = {"learning_rate": 1, "feature_share": 1, "location": "segments"}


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


def without_learning(cached: CachedExtractor, table: Path, truth: Path) -> dict[str, Metrics]:
    """Outlines that use no label, each given the true one."""
    known = read_truth(truth)
    names = ("objectness alone", "a centred box, ¾ of each side", "the whole picture")
    scorers = [Scorer(CLASSES, known) for _ in names]
    for entry in read_dataset(table).entries:
        [signatures] = cached.signatures([picture := cached.extractor.read(entry.path)])
        layout = Layout(*(signatures[name] for name in Layout._fields))
        [(region, _)] = peaks(
            layout, smoothed_scores(layout, layout.objectness[:, None])[:, 0], most=1
        )
        masks = [whatwhere.Mask.from_array(region[signatures["nodes"]])]
        masks += [whatwhere.Mask.from_box(whatwhere.Box(m, m, 8 - m, 8 - m), 8, 8) for m in (1, 0)]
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

        run = {"jobs": options.jobs, "cache": cache}
        model = whatwhere.load(out / "model.whatwhere")
        models = {
            "defaults": model,
            "`location=segments`": whatwhere.load(
                out / "model.whatwhere", {"location": "segments"}
            ),
            "that, with whole steps and all features": whatwhere.train(
                train, method="milss", settings=PUBLISHED, **run
            ),
        }
        runs = {name: whatwhere.evaluate(m, test, truth=truth, **run) for name, m in models.items()}
        cached = CachedExtractor.of(model.predictor.extractor, Cache.at(cache))
        plain = without_learning(cached, test, truth)

    paper = ["the paper", *PAPER_ACCURACY.values(), 96.5]
    print_table(["Accuracy", *CLASSES, "Mean"], [*rows(runs, "accuracy"), paper])
    print_confusion(runs["defaults"])
    paper = ["the paper's location figure", *PAPER_LOCATION.values(), 89.6]
    print_table(["CorLoc", *CLASSES, "Mean"], [*rows(runs | plain, "corloc"), paper])
    for metric in "box_iou", "mask_box_iou", "mask_iou":
        print_table([TITLES[metric], *CLASSES, "Mean"], rows(runs | plain, metric))


if __name__ == "__main__":
    main()
