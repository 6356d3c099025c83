"""Our k-means and logistic regression against scikit-learn's, on the data that they get here.

Both sides do the same number of steps on one thread, and the note says what each reached.
Run it as `python -m benchmarks.speed sklearn`.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Ratio, timed
from whatwhere.algorithms.kmeans import nearest, random_points, small_kmeans
from whatwhere.data import read_dataset
from whatwhere.methods.compositions.parts import descriptors
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.linear import GAIN, fit_softmax, logits_of
from whatwhere.methods.deep.maps.self_training import CLASS_PENALTY, CLASS_STEPS
from whatwhere.methods.extractor import Extractor
from whatwhere.methods.registry import make_method
from whatwhere.runtime.parallel import one_thread


def rows(data: Path) -> Iterator[Ratio]:
    entries = read_dataset(data / "caltech101" / "train30.csv").entries[::30]

    def described(method: str) -> list[dict]:
        extractor = Extractor(make_method(method))
        return [extractor.describe([extractor.read(entry.path)])[0] for entry in entries]

    with one_thread(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        parts = np.concatenate([descriptors(one, 0) for one in described("bag")])
        yield _kmeans("NKDA's landmarks", parts, 102, 64, 3)
        yield _softmax([Description(one).tokens for one in described("deep")])


def _kmeans(work: str, points: np.ndarray, sets: int, centres: int, rounds: int) -> Ratio:
    pieces, rng = np.array_split(points, sets), np.random.default_rng(0)
    peer = KMeans(centres, init="random", n_init=1, max_iter=rounds, tol=0, random_state=0)
    fits = (
        lambda x: small_kmeans(x, random_points(x, centres, rng), rounds),
        lambda x: peer.fit(x).cluster_centers_,
    )
    seconds, errors = [], []
    for fit in fits:
        found = fit(pieces[0])
        errors.append(np.square(pieces[0] - found[nearest(pieces[0], found)]).sum(axis=1).mean())
        seconds.append(min(timed(lambda fit=fit: [*map(fit, pieces)]) for _ in range(3)))
    note = f"{sets} × {pieces[0].shape}; mean squared error {errors[0]:.4f} and {errors[1]:.4f}"
    return Ratio(f"k-means for {work}", "`KMeans`", *seconds, note)


def _softmax(pictures: list[np.ndarray]) -> Ratio:
    """Each token learns its picture's class. The peer gets centred features, as ours makes them."""
    tokens, classes = np.concatenate(pictures), len(pictures)
    labels = np.repeat(np.arange(classes), [len(picture) for picture in pictures])
    peer = LogisticRegression(C=1 / (CLASS_PENALTY * len(labels)), max_iter=CLASS_STEPS, tol=0)
    options, logits = {"penalty": CLASS_PENALTY, "steps": CLASS_STEPS}, []

    def ours() -> None:
        model = fit_softmax(tokens, labels, classes, np.ones(len(labels)), **options)
        logits.append(logits_of(tokens, model))

    def theirs() -> None:
        centred = GAIN * (tokens - tokens.mean(axis=0))
        logits.append(peer.fit(centred, labels).decision_function(centred))

    seconds = timed(ours), timed(theirs)
    losses = [-log_softmax(one, axis=1)[np.arange(len(labels)), labels].mean() for one in logits]
    note = f"{tokens.shape}, {classes} classes; loss {losses[0]:.3f} and {losses[1]:.3f}"
    return Ratio("Logistic regression on tokens", "`LogisticRegression`", *seconds, note)
