"""``unusual`` from good pictures alone: whether it means what it says, and what it tells apart.

A test table has few good pictures, from fewer places. So the scale is checked on five folds of all
the set's good pictures, each under a model that saw none of its groups.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

import whatwhere
from benchmarks.harness import arguments, print_table, write_table
from whatwhere.arrays import Floats
from whatwhere.data import Entry, read_dataset
from whatwhere.runtime.cache import Cache

SETS = ("pitting", "coffee", "tiles")


def unusual(good: Sequence[Entry], new: Sequence[Entry], jobs: int | None) -> Floats:
    with tempfile.TemporaryDirectory() as scratch:
        model = whatwhere.train(write_table(Path(scratch, "good.csv"), good), jobs=jobs)
    answers = model.predict([entry.path for entry in new], jobs=jobs, cache=Cache.at().folder)
    return np.array([answer.unusual.score for answer in answers])


def rows(data: Path, names: Sequence[str], jobs: int | None) -> Iterator[tuple]:
    for name in names:
        train, test = (read_dataset(data / name / f"{n}.csv").entries for n in ("train", "test"))
        scores = unusual([entry for entry in train if not entry.labels], test, jobs)
        auroc = roc_auc_score([bool(entry.labels) for entry in test], scores)
        good = [entry for entry in (*train, *test) if not entry.labels]
        folds = GroupKFold().split(good, groups=[entry.group or entry.name for entry in good])
        parts = ([[good[index] for index in side] for side in fold] for fold in folds)
        held = np.concatenate([unusual(seen, new, jobs) for seen, new in parts])
        yield name, len(good), 100 * np.median(held), 100 * np.mean(held > 0.9), 100 * auroc


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", default=SETS)
    given = parser.parse_args()
    columns = ("Set", "Good pictures", "Their median", "Over 0.9", "AUROC on `test`")
    print_table(columns, rows(given.data, given.sets, given.jobs))


if __name__ == "__main__":
    main()
