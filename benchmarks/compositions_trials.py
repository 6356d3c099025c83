"""The protocol of Ommer and Buhmann on Caltech-101: splits, and one method on one split."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from whatwhere.arrays import Arrays, Bools, Ints
from whatwhere.data import read_dataset
from whatwhere.data.pictures import read_picture
from whatwhere.data.targets import Targets
from whatwhere.methods.compositions.bag import Bag, BagSettings
from whatwhere.methods.compositions.binding import Binder
from whatwhere.methods.compositions.parameters import CompositionsParameters, Prototypes
from whatwhere.methods.compositions.shape_model import coupled_posterior
from whatwhere.methods.method import AnyMethod, TrainingSet
from whatwhere.methods.registry import make_method
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest

MOST_TO_TRAIN = 50
FEWEST_TO_TEST = 10


@dataclass(frozen=True)
class Caltech(Sequence[Arrays]):
    """Pictures and their class numbers. Indexing gives a picture's parts, from the cache."""

    paths: list[Path]
    labels: Ints
    classes: tuple[str, ...]
    method: AnyMethod = field(default_factory=lambda: Bag(BagSettings()))

    @classmethod
    def read(cls, data: Path) -> "Caltech":
        dataset = read_dataset(data / "caltech101" / "pictures")
        classes, entries = dataset.classes, sorted(dataset.entries, key=lambda entry: entry.name)
        labels = np.array([classes.index(min(entry.labels)) for entry in entries])
        return cls([entry.path.resolve() for entry in entries], labels, classes)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Arrays:
        method, path = self.method, self.paths[index]
        key = digest(method.describe_key(), str(path), path.stat().st_mtime_ns)
        rng = np.random.default_rng(0)
        return Cache.at().fetch(
            "benchmark", key, lambda: method.describe(read_picture(path, method.max_pixels), rng)
        )

    def count_parts(self, index: int) -> int:
        return len(self[index]["levels"])

    def subset(self, chosen: Bools) -> "Caltech":
        paths = [self.paths[index] for index in np.flatnonzero(chosen)]
        return replace(self, paths=paths, labels=self.labels[chosen])

    def of_every(self, step: int) -> "Caltech":
        """Every Nth class."""
        few = self.subset(self.labels % step == 0)
        return replace(few, labels=few.labels // step, classes=self.classes[::step])

    def split(self, number: int) -> tuple["Caltech", "Caltech"]:
        """Up to 50 random pictures of a class to train on, and all the rest, at least 10."""
        rng, trains = np.random.default_rng(number), np.zeros(len(self), bool)
        for label in range(len(self.classes)):
            pictures = rng.permutation(np.flatnonzero(self.labels == label))
            trains[pictures[: min(MOST_TO_TRAIN, len(pictures) - FEWEST_TO_TEST)]] = True
        return self.subset(trains), self.subset(~trains)


def run_trial(
    caltech: Caltech, split: int, name: str, settings: Mapping[str, object], unselected: bool
) -> Arrays:
    """Train on one split and test, on one core.

    Args:
        unselected: Also test the same model with every candidate kept, and with as many random
            ones as are relevant. It is for the default, whose training does not select.
    """
    method, rng = make_method(name, settings), np.random.default_rng(split)
    train, test = replace(caltech, method=method).split(split)
    started = time.process_time()
    with one_thread():
        codebook = method.fit_codebook(train, rng, 1)
        signatures = [method.encode(parts, codebook, rng) for parts in train]
        targets = Targets.all_known(np.eye(len(train.classes), dtype=bool)[train.labels])
        one_fold = np.zeros(len(train), int)
        parameters = method.learn(TrainingSet(signatures, targets, one_fold), rng).parameters
        signatures = [method.encode(parts, codebook, rng) for parts in test]
        trial = {
            "truth": test.labels,
            "predicted": np.array(
                [method.score(s, parameters).logits.argmax() for s in signatures]
            ),
            "seconds": np.array(time.process_time() - started),
        }
        if unselected:
            trial |= _without_selection(method.binder, signatures, parameters, rng)
        if name == "compositions":
            trial |= _survey(method.binder, signatures, parameters.clusters)
    return trial


def _without_selection(
    binder: Binder,
    signatures: list[Arrays],
    parameters: CompositionsParameters,
    rng: np.random.Generator,
) -> Arrays:
    keeps_all, answers = Binder(replace(binder.settings, relevant=1)), []
    for one in signatures:
        _, log_bag, log_each = keeps_all.bind(one, parameters)
        drawn = rng.permutation(log_each)[: len(binder.select(one, parameters.clusters)[0])]
        answers.append([coupled_posterior(log_bag, kept).argmax() for kept in (log_each, drawn)])
    return dict(zip(("unselected", "by_chance"), np.array(answers).T.copy(), strict=True))


def _survey(binder: Binder, signatures: list[Arrays], clusters: Prototypes) -> Arrays:
    """Every relevant composition of the test pictures, with its box as shares of the picture."""
    found = []
    for picture, one in enumerate(signatures):
        kept, prototypes = binder.select(one, clusters)
        gaps = np.square(binder.appearances(one)[kept] - clusters.prototypes[prototypes]).sum(1)
        members = np.unpackbits(one["members"][kept], axis=1, count=len(one["parts"])).view(bool)
        places = one["parts"] / one["size"]
        for group, prototype, gap in zip(members, prototypes, gaps, strict=True):
            inside = places[group]
            found.append([picture, prototype, gap, len(inside), *inside.min(0), *inside.max(0)])
    table = np.array(found, np.float32)
    return {
        "pictures": table[:, 0].astype(int),
        "ranks": clusters.ranks[table[:, 1].astype(int)],
        "gaps": table[:, 2],
        "sizes": table[:, 3],
        "boxes": table[:, 4:],
    }
