"""A production line: the parts that pass after ``tune``, and how true the defects' areas are.

Each model is learned on its set's ``train`` table, and scored on ``test``. A picture's area is the
sum of its found objects' areas, and only pictures that have a true outline are scored by it.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import whatwhere
from benchmarks.harness import arguments, print_table
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.runtime.cache import Cache

RECALL = 0.95
TOLERANCE = 0.2
TUNED = "pitting"


def passing(entries: Sequence[Entry], results: Sequence[whatwhere.Result]) -> dict[str, float]:
    bad = np.array([bool(entry.labels) for entry in entries])
    decisions = np.array([result.decision for result in results])
    return {
        "bad parts that pass": np.mean(decisions[bad] == "pass"),
        "good parts that pass": np.mean(decisions[~bad] == "pass"),
        "good parts that are held": np.mean(decisions[~bad] == "hold"),
    }


def near_the_truth(results: Sequence[whatwhere.Result], truth: Truth) -> Iterator[bool]:
    for result in results:
        annotated = truth.find(result.picture, Path(result.path))
        objects = annotated.objects_at(result.width, result.height)
        if true := sum(each.mask.area for each in objects if each.mask):
            found = sum(result.size_of(each).area for each in result.objects)
            yield abs(found - true) <= TOLERANCE * true


def figures(
    folder: Path, model: Path, jobs: int | None, min_score: float | None
) -> Iterator[tuple[str, float]]:
    table, options = folder / "test.csv", {"jobs": jobs, "cache": Cache.at().folder}
    if folder.name == TUNED:
        results = whatwhere.tune(model, recall=RECALL).predict(table, **options)
        for name, share in passing(read_dataset(table).entries, results).items():
            yield f"after tune --recall {RECALL}: {name}", share
    results = whatwhere.load(model).predict(table, min_score=min_score, **options)
    near = list(near_the_truth(results, read_truth(folder / "truth.json")))
    yield f"area within {TOLERANCE:.0%} of the truth, of {len(near)} pictures", np.mean(near)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sets", nargs="*", default=[TUNED, "coffee"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--min-score", type=float, help="in place of the model's own decision")
    parser.add_argument("--models", type=Path, help="keeps and reuses SET-SEED.whatwhere")
    options, shares = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            folder = options.data / name
            for seed in range(options.seeds):
                model = Path(options.models or scratch, f"{name}-{seed}.whatwhere")
                if not model.exists():
                    whatwhere.train(folder / "train.csv", model, seed=seed, jobs=options.jobs)
                for work, share in figures(folder, model, options.jobs, options.min_score):
                    shares[name, work].append(100 * float(share))
    rows = ((*key, np.mean(own), min(own), max(own)) for key, own in shares.items())
    print_table(["Set", "Work", "Mean", "Lowest", "Highest"], rows)


if __name__ == "__main__":
    main()
