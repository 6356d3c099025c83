"""MILBoost with its defaults on the five classic data sets: three rounds of 10-fold accuracy."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from benchmarks.harness import arguments, print_table
from whatwhere import MILBoost

SETS = ("musk1", "musk2", "elephant", "fox", "tiger")
ROUNDS = 3


def accuracies(path: Path, jobs: int | None) -> np.ndarray:
    """In percent, one for each round. Rows of the file are ``bag,label,features...``."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    bags = [table[table[:, 0] == bag] for bag in np.unique(table[:, 0])]
    features, labels = [bag[:, 2:] for bag in bags], [int(bag[:, 1].max()) for bag in bags]
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=ROUNDS, random_state=0)
    scores = cross_val_score(
        MILBoost(random_state=0), features, labels, cv=folds, n_jobs=jobs or -1
    )
    return 100 * scores.reshape(ROUNDS, -1).mean(axis=1)


def main() -> None:
    options = arguments(__doc__).parse_args()
    scores = [accuracies(options.data / "mil" / f"{name}.csv.gz", options.jobs) for name in SETS]
    cells = [f"{own.mean():.1f} ± {own.std():.1f}" for own in (*scores, np.mean(scores, axis=0))]
    print_table([*SETS, "Mean"], [cells])


if __name__ == "__main__":
    main()
