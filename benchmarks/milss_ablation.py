"""Stable cuts against single cuts: ten Caltech classes, five folds and 200 stumps.

The scores are the held-out ones of `label`. The vocabulary, which uses no labels, sees all folds.
The classifier of the whole picture is off, since it reads no cuts.
"""

import tempfile
from pathlib import Path

import whatwhere
from benchmarks.harness import arguments, print_table
from benchmarks.milss_four import print_confusion

RUNS = {
    "one cut, q = 4": ({"min_segments": 4, "max_segments": 4, "perturbations": 0}, 58.3),
    "one cut, q = 6": ({"min_segments": 6, "max_segments": 6, "perturbations": 0}, 61.8),
    "five cuts, no search": ({"perturbations": 0}, None),
    "five stable cuts": ({}, 71.0),
}


def main() -> None:
    options = arguments(__doc__).parse_args()
    folder, rows = options.data / "caltech101", []
    for name, (cuts, paper) in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch:
            out, settings = Path(scratch) / "out", cuts | {"stumps": 200, "whole_picture": 0}
            whatwhere.label(
                folder / "ten.csv", out, method="milss", settings=settings, jobs=options.jobs
            )
            metrics = whatwhere.evaluate(out)
        rows.append([name, metrics["accuracy"], paper])
    print_table(["Regions", "Accuracy", "Paper, on Landmarks"], rows)
    print_confusion(metrics)


if __name__ == "__main__":
    main()
