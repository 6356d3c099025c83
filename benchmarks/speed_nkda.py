"""NKDA against scikit-learn's SVC with probabilities, on compositions of 102 classes.

Both fit the same 20,000 rows and give probabilities for 5,000 rows of other pictures, on one
thread. NKDA has its defaults. The SVC has the best of nine settings on training pictures.
"""

import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.svm import SVC

from benchmarks.compositions_trials import Caltech
from benchmarks.harness import Ratio, arguments, print_table
from whatwhere.algorithms.nkda import NKDA
from whatwhere.arrays import Floats, Ints
from whatwhere.methods.compositions.pipeline import Compositions, CompositionsSettings
from whatwhere.runtime.parallel import one_thread

TRAINING_ROWS = 20_000
TEST_ROWS = 5_000
PICTURES_PER_CLASS = 20
SVC_GAMMA = 1.0
SVC_PENALTY = 1.0


def rows(data: Path) -> list[Ratio]:
    """The row of the speed table."""
    with one_thread():
        (X, y), test = composition_rows(Caltech.read(data))
        NKDA().fit(X[:500], y[:500]).predict(X[:5])
        ours, our_accuracy = _race(NKDA(random_state=0), X, y, *test)
        with warnings.catch_warnings():
            # The peer's ``probability`` option is deprecated from scikit-learn 1.9.
            warnings.simplefilter("ignore", FutureWarning)
            gamma = SVC_GAMMA / float(X.var(axis=0).sum())
            peer = SVC(C=SVC_PENALTY, gamma=gamma, probability=True, random_state=0)
            theirs, their_accuracy = _race(peer, X, y, *test)
    work = f"`NKDA`, 102 classes: fit {len(X):,} rows, predict {TEST_ROWS:,}"
    note = f"accuracy {our_accuracy:.1f} against {their_accuracy:.1f}"
    return [Ratio(work, "`SVC(probability=True)`", ours, theirs, note, "CPU s")]


def composition_rows(caltech: Caltech) -> list[tuple[Floats, Ints]]:
    """Compositions g_j with their classes: some of the training pictures, some of the test ones."""
    method, rng = Compositions(CompositionsSettings()), np.random.default_rng(0)
    halves = [half.subset(_ranks(half.labels) < PICTURES_PER_CLASS) for half in caltech.split(0)]
    codebook, found = method.fit_codebook(halves[0], rng, 1), []
    for half, count in zip(halves, (TRAINING_ROWS, TEST_ROWS), strict=True):
        each = [method.encode(parts, codebook, rng)["compositions"] for parts in half]
        labels = np.repeat(half.labels, [len(compositions) for compositions in each])
        chosen = rng.permutation(len(labels))[:count]
        found.append((np.concatenate(each)[chosen], labels[chosen]))
    return found


def _ranks(labels: Ints) -> Ints:
    """Each picture's place in its class, from sorted labels."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)


def _race(
    classifier: ClassifierMixin, X: Floats, y: Ints, test: Floats, truth: Ints
) -> tuple[float, float]:
    started = time.process_time()
    best = classifier.fit(X, y).predict_proba(test).argmax(axis=1)
    return time.process_time() - started, 100 * float(np.mean(classifier.classes_[best] == truth))


if __name__ == "__main__":
    print_table(
        ["Work", "Against", "Our CPU seconds", "Theirs", "Times faster", "Note"],
        [
            [r.work, r.against, r.ours, r.theirs, r.theirs / r.ours, r.note]
            for r in rows(arguments(__doc__).parse_args().data)
        ],
    )
