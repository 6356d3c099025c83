"""Do stable cuts classify better than others? The paper's ablation, on cluttered photographs.

It has the published cuts and words, five folds and 200 stumps as in the paper, and the default's
quicker boosting. The vocabulary, which uses no labels, sees all folds. A lead is that of the stable
cuts on the same pictures, with its 95% interval from drawing the pictures anew.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.four_classes import PUBLISHED, SAMPLED, Trainer
from benchmarks.harness import arguments, print_table
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.data import Entry, read_dataset
from whatwhere.methods.milss import learning
from whatwhere.methods.registry import make_method
from whatwhere.runtime.parallel import one_thread, usable_cores

STABLE = "five stable cuts"
RUNS = {
    STABLE: {},
    "five cuts, no search": {"perturbations": 0},
    "one cut, q = 4": {"min_segments": 4, "max_segments": 4, "perturbations": 0},
    "one cut, q = 6": {"min_segments": 6, "max_segments": 6, "perturbations": 0},
}
FOLDS = 5
DRAWS = 1000


def held_out(entries: Sequence[Entry], cuts: Mapping[str, int], jobs: int) -> tuple[Bools, Floats]:
    """The (pictures, classes) truth, and the logits of models that never saw the picture."""
    method = make_method("milss", PUBLISHED | SAMPLED | {"stumps": 200, **cuts})
    rng, pictures = np.random.default_rng(0), range(len(entries))
    folds = rng.permutation(len(entries)) % FOLDS
    training = replace(Trainer(method, entries, jobs).training, folds=folds)
    with patch.object(learning, "HELD_OUT_WORK", FOLDS * training.targets.matrix.size):
        _, scores = learning.learn_classes(training, pictures, method.settings, rng)
    return training.targets.matrix, np.array([scores[picture].logits for picture in pictures])


def figures(truth: Bools, logits: Floats, drawn: Ints) -> Floats:
    """In percent: mAP, and the share of pictures whose best class is one of their labels."""
    truth, logits = truth[drawn], logits[drawn]
    hits = np.take_along_axis(truth, np.argsort(-logits, axis=0), axis=0)[:, truth.any(axis=0)]
    precisions = hits.cumsum(axis=0) / np.arange(1, len(hits) + 1)[:, None]
    named = truth[np.arange(len(truth)), logits.argmax(axis=1)]
    return 100 * np.array([precisions.mean(axis=0, where=hits).mean(), named.mean()])


def rows(entries: Sequence[Entry], jobs: int) -> Iterator[list[object]]:
    count, measured = len(entries), {}
    draws = [np.arange(count), *np.random.default_rng(0).integers(count, size=(DRAWS, count))]
    for name, cuts in RUNS.items():
        answers = held_out(entries, cuts, jobs)
        measured[name] = np.array([figures(*answers, drawn) for drawn in draws])
        cells: list[object] = [name]
        for value, leads in zip(
            measured[name][0], (measured[STABLE] - measured[name]).T, strict=True
        ):
            lead = f"{leads[0]:+.1f} ± {1.96 * leads[1:].std():.1f}"
            cells += [value, None if name == STABLE else lead]
        yield cells


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--table", default="voc07/trainval.csv", help="or caltech101/ten.csv")
    parser.add_argument("--every", type=int, default=1, help="take every Nth picture")
    options = parser.parse_args()
    entries = read_dataset(options.data / options.table).entries[:: options.every]
    with one_thread():
        print_table(
            ["Regions", "mAP", "Lead of the stable cuts", "Best class is right", "Lead"],
            rows(entries, options.jobs or usable_cores()),
        )


if __name__ == "__main__":
    main()
