"""What each step of ``deep`` earns, beside what a user might try instead, on training tables.

The baselines see the same tokens, are told each picture's labels, and give one box a label.
"""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.linalg import eigh
from sklearn.linear_model import LogisticRegression

import whatwhere
from benchmarks.deep import Bench, first_of_each_class
from benchmarks.harness import arguments, print_table
from whatwhere.data import Entry
from whatwhere.data.annotated import read_truth
from whatwhere.evaluation.scorer import Scorer
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.extractor import Extractor
from whatwhere.methods.registry import make_method
from whatwhere.results import Mask, Object, Result
from whatwhere.runtime.cache import Cache

SETS = {
    "caltech101/train30": ("corloc", "mask_iou"),
    "voc07/train": ("corloc", "miou"),
    "tiles/train": ("corloc30", "mask_iou"),
    "coffee/train": ("corloc", "mask_iou"),
    "steel/train": ("corloc",),
}
CALTECH_PICTURES_A_CLASS = 4
STEPS = ("novelty", "salience", "self_training", "teaching", "int8")
VARIANTS = {"unsharpened": {"segmenter": "none"}, "maps": {"segmenter": "none", "teaching": False}}

ACTIVATION_SHARE = 0.6
"""Of an activation map's range, from which a token is the object."""

TOKENCUT_THRESHOLD = 0.2
"""Wang et al. (2022): tokens with a higher cosine are joined."""

Maps = Callable[[Description, str], np.ndarray]
"""From a picture and a class to (tokens,) values, positive on the object."""


def whole_picture(entries: Sequence[Entry], read: Callable[[Entry], Description]) -> Maps:
    return lambda description, label: np.ones(len(description.tokens))


def activation_maps(entries: Sequence[Entry], read: Callable[[Entry], Description]) -> Maps:
    """Zhou et al. (2016): a linear classifier of the mean token, applied to every token."""
    means = np.stack([read(entry).tokens.mean(axis=0) for entry in entries])
    centre, weights = means.mean(axis=0), {}
    for label in {label for entry in entries for label in entry.labels}:
        probe = LogisticRegression(C=10, class_weight="balanced")
        weights[label] = probe.fit(means - centre, [label in e.labels for e in entries]).coef_[0]

    def activation(description: Description, label: str) -> np.ndarray:
        values = (description.tokens - centre) @ weights[label]
        return values - values.min() - ACTIVATION_SHARE * np.ptp(values)

    return activation


def tokencut(entries: Sequence[Entry], read: Callable[[Entry], Description]) -> Maps:
    """One two-way cut; the side with the eigenvector's largest magnitude is the object."""

    def bipartition(description: Description, label: str) -> np.ndarray:
        tokens = description.tokens
        affinity = np.where(tokens @ tokens.T > TOKENCUT_THRESHOLD, 1, 1e-5).astype(np.float32)
        roots = np.sqrt(affinity.sum(axis=1))
        second = (len(roots) - 2,) * 2
        vector = eigh(affinity / roots / roots[:, None], subset_by_index=second)[1][:, 0] / roots
        return (vector - vector.mean()) * np.sign(vector[np.abs(vector).argmax()])

    return bipartition


BASELINES = {"picture": whole_picture, "cam": activation_maps, "tokencut": tokencut}


def score_baseline(name: str, entries: Sequence[Entry], truth: Path) -> whatwhere.Metrics:
    extractor = Extractor(make_method("deep"))
    cached = CachedExtractor.of(extractor, Cache.at())
    maps = BASELINES[name](
        entries, lambda entry: Description(*cached.signatures([extractor.read(entry.path)]))
    )
    scorer = Scorer(sorted({label for e in entries for label in e.labels}), read_truth(truth))
    for entry in entries:
        picture = extractor.read(entry.path)
        description, size = (
            Description(*cached.signatures([picture])),
            (picture.width, picture.height),
        )
        objects = []
        for label in entry.labels:
            values = maps(description, label).reshape(description.grid).astype(np.float32)
            inside = cv2.resize(values, size) > 0
            count, pieces = cv2.connectedComponents(inside.view(np.uint8))
            areas = np.bincount(pieces[inside], minlength=count)
            objects += [
                Object(label, areas[piece] / areas.max(), Mask.from_array(pieces == piece))
                for piece in np.argsort(-areas)[: min(count - 1, 5)]
            ]
        objects.sort(key=lambda found: -found.score)
        result = Result(entry.name, *size, (), {}, tuple(objects))
        scorer.add(result, entry.labels, path=entry.path)
    return scorer.metrics()


def row(bench: Bench, variant: str, tables: Sequence[str]) -> list[str]:
    settings = {variant: False} if variant in STEPS else VARIANTS.get(variant, {})
    cells = [" ".join(f"{k}={v}".lower() for k, v in settings.items()) or variant]
    for table in tables:
        entries = bench.entries(table)
        if table.startswith("caltech"):
            entries = tuple(first_of_each_class(entries, CALTECH_PICTURES_A_CLASS))
        if variant == "novelty" and all(entry.labels for entry in entries):
            cells.append("no negatives")
            continue
        if variant in BASELINES:
            metrics = score_baseline(variant, entries, bench.truth(table))
        else:
            out = bench.label(entries, **settings)
            metrics = bench.outlines(out, table)
        cells.append(" / ".join(f"{metrics[name]:.1f}" for name in SETS[table]))
    return cells


def main() -> None:
    variants = (*BASELINES, "deep", *VARIANTS, *STEPS)
    parser = arguments(__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(variants))
    parser.add_argument("--tables", nargs="+", choices=SETS, default=list(SETS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data.resolve(), Path(scratch), options.jobs)
        header = ["", *(f"{table}: {' / '.join(SETS[table])}" for table in options.tables)]
        print_table(header, (row(bench, name, options.tables) for name in options.rows or variants))


if __name__ == "__main__":
    main()
