"""Derive the weights in ``methods/deep/selection.py``, from training tables alone.

They are settings: a few numbers that serve every data set. No job reads a true box. The script
outlines the tables with the present weights, scores every proposal against the truth, and prints
the weights that would have chosen best. ``--without`` leaves a table out.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import whatwhere
from benchmarks.deep import Bench, first_of_each_class
from benchmarks.harness import arguments
from whatwhere.algorithms.boxes import box_ious
from whatwhere.data import Entry
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.methods.deep.selection import LEAST_PURITY, Contest
from whatwhere.model.file import load_model
from whatwhere.runtime.cache import Cache

SETS = {
    "voc07/train": 3.0,
    "caltech101/train30": 3.0,
    "coffee/train": 1.0,
    "tiles/train": 0.8,
    "steel/train": 0.4,
    "traps/train": 0.2,
}
"""Each table's weight, which goes with the number and variety of its objects."""

MAP = ["purity", "peak", "ring", "trimmed", "sprawl", "whole"]
SEGMENTER = ["quality", "part", "agreement", "colour", "segment", "anomaly"]
SELECTORS = {
    "FIRST_ROUND": (False, True, [*MAP, *SEGMENTER, "share", "typicality"]),
    "WITH_VOTES": (True, True, [*MAP, *SEGMENTER, "vote", "mean_vote", "remainder"]),
    "COLOUR_ONLY": (False, False, [*MAP, "share"]),
    "COLOUR_WITH_VOTES": (True, False, [*MAP, "share", "vote"]),
}
"""Whether each follows teaching, whether it has a segmenter, and the cues that it ranks by."""

SCORING = ["log_share", "log_area", "faintness", "texture", "vote", "agreement", "peak", "purity"]
SCORING += ["remainder"]


class Case(NamedTuple):
    """A contest: its cues, (proposals, proposals) rivals, and (proposals, true objects) box IoUs.

    Attributes:
        mask_ious: (proposals,), where the picture has one object of the class and its mask.
    """

    label: int
    cues: dict[str, np.ndarray]
    rivals: np.ndarray
    ious: np.ndarray
    mask_ious: np.ndarray | None


def entries_of(bench: Bench, table: str) -> Sequence[Entry]:
    """Of Caltech-101, eight pictures of every third class."""
    entries = bench.entries(table)
    if not table.startswith("caltech"):
        return entries
    kept = set(sorted({label for entry in entries for label in entry.labels})[::3])
    return list(first_of_each_class((entry for entry in entries if entry.labels <= kept), 8))


def cases(model: Path, entries: Iterable[Entry], truth: Truth, segmenter: bool) -> Iterator[Case]:
    predictor = load_model(model, {} if segmenter else {"segmenter": "none"})
    cached = CachedExtractor.of(predictor.extractor, Cache.at())
    for entry in (entry for entry in entries if entry.labels):
        picture = predictor.extractor.read(entry.path, cached.cache)
        inference = predictor.infer(picture, *cached.signatures([picture]))
        size, true = (picture.width, picture.height), truth.find(entry.name, entry.path)
        outlines = true.read_outlines(*size) if true.read_outlines else {}
        wanted = sorted(map(predictor.classes.index, entry.labels))
        for label, contest in inference.finder(wanted).contests():
            name = predictor.classes[label]
            boxes = [one.box for one in true.objects_at(*size, masks=False) if one.label == name]
            if boxes:
                rivals = np.stack([contest.rivals(n) for n in range(len(contest.boxes))])
                ious = box_ious(contest.boxes * (size * 2), np.array(boxes, float))
                mask = outlines.get(name) if len(boxes) == 1 else None
                yield Case(label, contest.cues, rivals, ious, mask and _mask_ious(contest, mask))


def _mask_ious(contest: Contest, mask: whatwhere.Mask) -> np.ndarray:
    proposed = np.stack([one.inside for one in contest.proposals])
    true = mask.scaled(*proposed.shape[:0:-1]).to_array()
    return (proposed & true).sum(axis=(1, 2)) / (proposed | true).sum(axis=(1, 2))


def weighted(by_table: dict[str, list[Case]]) -> list[tuple[Case, float]]:
    """Within a table, every class counts the same."""
    pairs = []
    for table, own in by_table.items():
        sizes = Counter(case.label for case in own)
        pairs += [(case, SETS[table] / len(sizes) / sizes[case.label]) for case in own]
    return pairs


def _lists(
    pairs: Sequence[tuple[Case, float]],
) -> Iterator[tuple[Case, np.ndarray, np.ndarray, float]]:
    """Rivals for one place, with what each is worth: for a picture's best, and for each object."""
    # The true boxes of textures are too rough to choose by.
    for case, weight in (pair for pair in pairs if pair[0].cues["texture"][0] < 0.5):
        right = expit((case.ious - 0.55) / 0.08)
        worth, objects = right.max(axis=1), right.shape[1]
        if case.mask_ious is not None:
            worth = 0.4 * worth + 0.6 * np.clip((case.mask_ious - 0.3) / 0.65, 0, 1)
        yield case, np.arange(len(worth)), worth, weight
        for true in np.flatnonzero(case.ious.max(axis=0) > 0.5) if objects > 1 else ():
            rivals = np.flatnonzero(case.rivals[case.ious[:, true].argmax()])
            yield case, rivals, right[rivals, true], 0.7 * weight / objects**0.7


def fit_ranking(pairs: Sequence[tuple[Case, float]], cues: Sequence[str]) -> dict[str, float]:
    """The weights under which a softmax over each list expects the most worth."""
    owners, members, worths, weights = zip(*_lists(pairs), strict=True)
    rows = (
        np.column_stack([c.cues[cue][m] for cue in cues])
        for c, m in zip(owners, members, strict=True)
    )
    features, worth, weights = np.vstack(list(rows)), np.hstack(worths), weights / np.sum(weights)
    spreads, sizes = np.maximum(features.std(axis=0), 0.1), list(map(len, members))
    features, starts = features / spreads, np.cumsum([0, *sizes[:-1]])

    def loss(fitted: np.ndarray) -> tuple[float, np.ndarray]:
        ranks = features @ fitted
        odds = np.exp(ranks - np.maximum.reduceat(ranks, starts).repeat(sizes))
        shares = odds / np.add.reduceat(odds, starts).repeat(sizes)
        expected = np.add.reduceat(shares * worth, starts)
        by_rank = (
            (weights / (expected + 0.15)).repeat(sizes) * shares * (worth - expected.repeat(sizes))
        )
        value = 5e-4 * fitted @ fitted - weights @ np.log(expected + 0.15)
        return value, 1e-3 * fitted - by_rank @ features

    fitted = minimize(loss, np.zeros(len(cues)), jac=True, method="L-BFGS-B").x / spreads
    return dict(zip(cues, fitted.round(1).tolist(), strict=True))


def chosen(case: Case, ranking: dict[str, float]) -> Iterator[tuple[int, float]]:
    """As ``Contest.apart`` does, with each one's rank."""
    ranks = sum(weight * case.cues[cue] for cue, weight in ranking.items())
    free = np.ones(len(ranks), bool)
    for number in np.argsort(-ranks):
        if free[number]:
            yield number, ranks[number]
            free &= ~case.rivals[number] & (case.cues["purity"] > LEAST_PURITY)


def fit_scoring(by_table: dict[str, list[Case]], ranking: dict[str, float]) -> dict[str, float]:
    """Platt scaling of the rank and a few cues, against a box IoU of ½. Every object counts."""
    pairs = [(case, SETS[table] / len(own)) for table, own in by_table.items() for case in own]
    rows = np.array(
        [
            [case.ious[number].max() >= 0.5, weight, rank, *(case.cues[c][number] for c in SCORING)]
            for case, weight in pairs
            for number, rank in chosen(case, ranking)
        ]
    )
    # A cue that never varies, as with no segmenter, is left to the constant.
    features = rows[:, 2:] * (np.ptp(rows[:, 2:], axis=0) > 0)
    fitted = LogisticRegression(C=1000, max_iter=1000).fit(features, rows[:, 0], rows[:, 1])
    values = np.r_[fitted.coef_[0], fitted.intercept_].round(2).tolist()
    named = zip(["slope", *SCORING, "constant"], values, strict=True)
    return {name: value for name, value in named if value}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--without", choices=SETS, help="a table to leave out")
    options = parser.parse_args()
    found = {name: {} for name in SELECTORS}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.jobs)
        for table in (table for table in SETS if table != options.without):
            entries, truth = entries_of(bench, table), read_truth(bench.truth(table))
            for name, (teaching, segmenter, _) in SELECTORS.items():
                bench.train(entries, teaching=teaching).save(model := bench.scratch / "model")
                found[name][table] = list(cases(model, entries, truth, segmenter))
    for name, (_, _, cues) in SELECTORS.items():
        ranking = fit_ranking(weighted(found[name]), cues)
        print(name, ranking, fit_scoring(found[name], ranking))


if __name__ == "__main__":
    main()
