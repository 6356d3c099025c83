"""A paper's method as published and by default, and each change between them, on four classes.

It trains on `four-train` and scores `four-test`, as it is or pasted off centre. As in the papers,
every picture gets its best class, and no folds are held out to calibrate. A picture that is named
wrongly is a miss in CorLoc, except in the column that is given the label.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import arguments, print_table
from benchmarks.pasted import paste
from whatwhere import Mask, Object, Result
from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.objectness import Layout
from whatwhere.algorithms.figure_ground.outlines import local_level, peaks, smoothed_scores
from whatwhere.arrays import Arrays, Bools
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.pictures import Picture
from whatwhere.data.targets import Targets
from whatwhere.evaluation.metrics import Metrics
from whatwhere.evaluation.scorer import Scorer
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.methods.extractor import CODEBOOK, LEARN, Extractor, identify
from whatwhere.methods.method import AnyMethod, Parameters, TrainingSet
from whatwhere.methods.registry import make_method
from whatwhere.methods.settings import Kind, of_kind
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.parallel import Workers, one_thread, usable_cores

CLASSES = ("Faces", "Leopards", "Motorbikes", "airplanes")
PUBLISHED = {"published": True}
SAMPLED = {"learning_rate": 0.1, "feature_share": 0.1, "search_instances": 256}
RUNS = {
    "milss": {
        "published": [PUBLISHED],
        "sampled": [PUBLISHED | SAMPLED],
        "default": [{"whole_picture": 0, "location": "segments"}, {"location": "votes"}, {}],
    },
    "compositions": {"published": [PUBLISHED], "default": [{}]},
}


class Pictures(NamedTuple):
    entries: Sequence[Entry]
    truth: Truth


class Trainer:
    """Trains a method on some pictures. Settings that differ only in inference share a model."""

    def __init__(
        self, method: AnyMethod, entries: Sequence[Entry], jobs: int, seed: int = 0
    ) -> None:
        cached = CachedExtractor.of(extractor := Extractor(method, seed), Cache.at())
        pictures = [extractor.read(entry.path) for entry in entries]
        described = cached.signatures(sorted(pictures, key=identify))
        codebook = method.fit_codebook(described, extractor.rng(CODEBOOK), jobs)
        self.cached, self._models = cached.with_codebook(codebook), {}
        labels = [entry.labels for entry in entries]
        targets = Targets.of(labels, sorted(frozenset().union(*labels)))
        one_fold = np.zeros(len(entries), int)
        signatures = self.cached.signatures(pictures)
        self.training = TrainingSet(signatures, targets, one_fold, workers=Workers(jobs))

    def parameters(self, method: AnyMethod) -> Parameters:
        if (key := str(of_kind(method.settings, Kind.TRAINING))) not in self._models:
            rng = self.cached.extractor.rng(LEARN)
            self._models[key] = method.learn(self.training, rng).parameters
        return self._models[key]

    def encoded(self, entries: Sequence[Entry]) -> Iterator[tuple[Entry, Picture, Arrays]]:
        for entry in entries:
            picture = self.cached.extractor.read(entry.path)
            yield entry, picture, self.cached.signatures([picture])[0]


def result(entry: Entry, picture: Picture, label: str, masks: Sequence[Bools]) -> Result:
    size = picture.width, picture.height
    objects = tuple(Object(label, 1.0, Mask.from_array(mask).scaled(*size)) for mask in masks)
    scores = {name: float(name == label) for name in CLASSES}
    return Result(entry.name, *size, (label,), scores, objects)


def score(trainer: Trainer, method: AnyMethod, test: Pictures) -> list[Metrics]:
    """Blind, and given the label."""
    scorers, parameters = (
        [Scorer(CLASSES, test.truth) for _ in range(2)],
        trainer.parameters(method),
    )
    for entry, picture, signatures in trainer.encoded(test.entries):
        inference = method.infer(picture, signatures, parameters)
        labels = int(inference.scores().logits.argmax()), CLASSES.index(min(entry.labels))
        masks = {c: [o.inside for o in inference.outlines([c])] for c in set(labels)}
        for scorer, label in zip(scorers, labels, strict=True):
            scorer.add(result(entry, picture, CLASSES[label], masks[label]), entry.labels)
    return [scorer.metrics() for scorer in scorers]


def objectness_alone(trainer: Trainer, test: Pictures) -> list[Metrics]:
    """Given the label: outlined at the fixed level, and at the local one."""
    scorers = [Scorer(CLASSES, test.truth) for _ in range(2)]
    for entry, picture, signatures in trainer.encoded(test.entries):
        nodes, layout = signatures["nodes"], Layout.of(signatures)
        heights = smoothed_scores(layout, layout.objectness[:, None])[:, 0]
        local = local_level(layout, heights, superpixels.centres(nodes))
        found = peaks(layout, heights, 1), peaks(layout, heights, 1, local)
        for scorer, [(region, _)] in zip(scorers, found, strict=True):
            scorer.add(result(entry, picture, min(entry.labels), [region[nodes]]), entry.labels)
    return [scorer.metrics() for scorer in scorers]


def figure(seeds: Sequence[Metrics], metric: str) -> str | None:
    """The mean, and with several seeds their range."""
    values = [metrics.overall.get(metric) for metrics in seeds]
    if None in values:
        return None
    spread = f" [{min(values):.1f}–{max(values):.1f}]" if len(values) > 1 else ""
    return f"{np.mean(values):.1f}{spread}"


def by_class(seeds: Sequence[Metrics], metric: str) -> str:
    means = (np.mean([metrics.per_class[label][metric] for metrics in seeds]) for label in CLASSES)
    return f"{figure(seeds, metric)} ({', '.join(f'{mean:.1f}' for mean in means)})"


def rows(
    name: str,
    runs: Sequence[Mapping[str, object]],
    train: Pictures,
    test: Pictures,
    jobs: int,
    seeds: int,
) -> Iterator[list[object]]:
    scored = []
    for seed in range(seeds):
        trainer = Trainer(make_method(name, runs[0]), train.entries, jobs, seed)
        scored.append([score(trainer, make_method(name, settings), test) for settings in runs])
    for settings, by_seed in zip(runs, zip(*scored, strict=True), strict=True):
        blind, told = zip(*by_seed, strict=True)
        title = " ".join([name, *(f"{k}={v}".lower() for k, v in settings.items())])
        figures = by_class(blind, "accuracy"), by_class(blind, "corloc"), figure(told, "corloc")
        yield [f"`{title}`", *figures, figure(blind, "box_iou"), figure(blind, "mask_iou")]
    if name == "milss" and not runs[0].get("published"):
        for level, told in zip(("fixed", "local"), objectness_alone(trainer, test), strict=True):
            figures = by_class([told], "corloc"), *map(told.overall.get, ("box_iou", "mask_iou"))
            yield [f"objectness alone, {level} level", None, None, *figures]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("method", choices=RUNS)
    parser.add_argument("--only", choices=RUNS["milss"])
    parser.add_argument("--pasted", choices=["test", "both"], help="which tables are pasted")
    parser.add_argument("--every", type=int, default=1, help="test every Nth picture")
    parser.add_argument("--seeds", type=int, default=1, help="each redoes every random step")
    parser.add_argument("--same-cuts", action="store_true", help="seeds share the slowest step")
    options = parser.parse_args()
    if options.same_cuts:
        type(make_method(options.method, {})).describes_at_random = False
    truth = read_truth(options.data / "caltech101" / "truth.json")
    with tempfile.TemporaryDirectory() as scratch, one_thread():

        def pictures(part: str) -> Pictures:
            table = options.data / "caltech101" / f"four-{part}.csv"
            entries = read_dataset(table).entries[:: options.every if part == "test" else 1]
            if options.pasted not in (part, "both"):
                return Pictures(entries, truth)
            backgrounds = options.data / "caltech4" / f"faces-{part}.csv"
            return Pictures(*paste(entries, truth, backgrounds, Path(scratch) / part))

        sets, jobs = (pictures("train"), pictures("test")), options.jobs or usable_cores()
        chosen = (r for kind, r in RUNS[options.method].items() if options.only in (None, kind))
        print(f"In brackets: {', '.join(CLASSES)}.\n")
        print_table(
            ["Settings", "Accuracy", "CorLoc", "… given the label", "Box IoU", "Mask IoU"],
            (
                row
                for runs in chosen
                for row in rows(options.method, runs, *sets, jobs, options.seeds)
            ),
        )


if __name__ == "__main__":
    main()
