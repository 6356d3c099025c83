"""From a data set to a model: describe, encode, learn, and then calibrate on held-out folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from whatwhere.arrays import Arrays, Ints
from whatwhere.data import Dataset, Entry
from whatwhere.data.ignore import ignored_area
from whatwhere.data.splits import GroupedSplitter
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs.extraction import CachedExtractor, source_digest
from whatwhere.jobs.forecast import summary, tell_shrinkage
from whatwhere.jobs.indexing import CachedSignatures, IndexedPicture, describe_all, encode_all
from whatwhere.jobs.run import Run
from whatwhere.methods.extractor import LEARN, Extractor
from whatwhere.methods.method import TrainingSet
from whatwhere.methods.registry import make_method
from whatwhere.methods.settings import Kind, of_kind
from whatwhere.model.exemplars import Exemplar, choose_pictures, cut_exemplars
from whatwhere.model.held_out import HeldOut, pack_scores
from whatwhere.model.predictor import Predictor
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.records import Tally
from whatwhere.results import Mask
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest, digest_arrays, nest, under
from whatwhere.runtime.wording import counted, listed


@dataclass(frozen=True)
class TrainingConfig:
    """How to learn: the user's options, checked."""

    extractor: Extractor
    recall: float | None

    @classmethod
    def of(
        cls,
        method: str,
        settings: Mapping[str, object] | None,
        seed: int,
        ignore: AnyPath | None,
        recall: float | None,
    ) -> Self:
        if recall is not None and not 0 < recall <= 1:
            raise UsageError(f"--recall is a share above 0 and up to 1, like 0.99, not {recall}.")
        extractor = Extractor(make_method(method, settings), int(seed), ignored_area(ignore))
        return cls(extractor, recall)


class Training(NamedTuple):
    """A model, the pictures that could be read, with a reviewer's labels, and their scores.

    Attributes:
        checked: By class, how the corrected pictures were outlined while they were held out.
    """

    predictor: Predictor
    pictures: Sequence[IndexedPicture]
    held_out: HeldOut
    checked: Mapping[str, Tally]


def learn(
    dataset: Dataset,
    config: TrainingConfig,
    run: Run,
    corrections: Mapping[str, Decision] | None = None,
    *,
    describe_unlabelled: bool = True,
) -> Training:
    """Train on the labelled and negative pictures. A reviewer's ``corrections`` overrule them."""
    corrections = corrections or {}
    for note in (summary(dataset.entries), *dataset.notes):
        run.note(note)
    if not corrections:
        _check_learnable(dataset.entries)
    cached = CachedExtractor.of(config.extractor, run.cache)
    tell_shrinkage(config.extractor, dataset.entries, run)
    entries = [e for e in dataset.entries if describe_unlabelled or e.labels is not None]
    pictures = _reviewed(describe_all(cached, entries, run), corrections, run)

    classes = _check_learnable([picture.entry for picture in pictures])
    if lost := sorted(set(dataset.classes) - set(classes)):
        run.progress.warn(f"No picture is left of, so nothing is learned of: {listed(lost)}.")
    targets = Targets.of([picture.entry.labels for picture in pictures], classes)
    known = [picture for picture in pictures if picture.entry.labels is not None]
    cached = encode_all(cached, known, run)
    training = TrainingSet(
        signatures=CachedSignatures(cached, pictures),
        targets=targets,
        folds=_folds(known, targets, cached.extractor, run),
        corrections=_outlines(pictures, classes, corrections),
        workers=run.workers,
        progress=run.progress,
    )
    fitted = _fit(cached, pictures, training, run)

    held_out, method = HeldOut.of(under("held_out/", fitted), training), cached.extractor.method
    for note in held_out.findings(classes, config.recall):
        run.note(note)
    predictor = Predictor(
        extractor=cached.extractor,
        classes=classes,
        describe_key=method.describe_key(),
        parameters=method.parameters_type.from_arrays(under("parameters/", fitted)),
        calibration=held_out.calibration,
        rule=held_out.rule(config.recall),
        negative_anomaly_scores=held_out.negative_anomaly_scores(),
    )
    clearest = sorted(choose_pictures(held_out.probabilities, targets.matrix).items())
    tasks = [(pictures[index].entry, labels) for index, labels in clearest]
    cuts = run.map(partial(_exemplars, predictor, cached), tasks, "Keeping exemplars", light=True)
    exemplars = tuple(exemplar for own in cuts for exemplar in own)
    return Training(replace(predictor, exemplars=exemplars), pictures, held_out, {})


def _check_learnable(entries: Sequence[Entry]) -> tuple[str, ...]:
    """The classes, sorted, if each has pictures that show it and pictures that do not."""
    known = {entry.labels for entry in entries if entry.labels is not None}
    if not any(known):
        raise WhatwhereError(
            "No picture has a label, so there is nothing to learn. Put pictures in one subfolder "
            "for each class, or name their classes in the table's column labels."
        )
    if everywhere := sorted(frozenset.intersection(*known)):
        raise WhatwhereError(
            f"Every picture shows {listed(everywhere)}, so nothing tells it from the rest of a "
            "picture. Add a second class, or negative pictures without it: in a folder that "
            "--background names, or in the table with an empty label."
        )
    return tuple(sorted(frozenset().union(*known)))


def _reviewed(
    pictures: list[IndexedPicture], corrections: Mapping[str, Decision], run: Run
) -> list[IndexedPicture]:
    def relabelled(picture: IndexedPicture) -> IndexedPicture:
        if (decision := corrections.get(picture.file.content)) is None:
            return picture
        entry = replace(picture.entry, labels=frozenset(decision.labels), burst_labels=None)
        return picture._replace(entry=entry)

    if count := sum(picture.file.content in corrections for picture in pictures):
        run.note(f"Learning from the review of {counted(count, 'picture')}.")
    return list(map(relabelled, pictures))


def _folds(
    known: Sequence[IndexedPicture], targets: Targets, extractor: Extractor, run: Run
) -> Ints:
    splitter = GroupedSplitter.of(
        targets[targets.known],
        [picture.file.fingerprint for picture in known],
        [picture.entry.group for picture in known],
        [picture.entry.burst for picture in known],
        [picture.file.identity for picture in known],
    )
    if not splitter.groups.any():
        run.progress.warn(
            "All pictures are of one group, or copies of each other, so the held-out folds must "
            "part them. Probabilities may be too sure of pictures from elsewhere."
        )
        splitter = replace(splitter, groups=np.arange(len(known)))
    folds = np.full(len(targets), -1)
    folds[targets.known] = splitter.folds(extractor.rng("folds"))
    return folds


def _outlines(
    pictures: Sequence[IndexedPicture], classes: Sequence[str], decisions: Mapping[str, Decision]
) -> dict[int, dict[int, Mask]]:
    return {
        index: {classes.index(label): mask for label, mask in decision.outlines().items()}
        for index, picture in enumerate(pictures)
        if (decision := decisions.get(picture.file.content)) and decision.objects
    }


def _fit(
    cached: CachedExtractor, pictures: Sequence[IndexedPicture], training: TrainingSet, run: Run
) -> Arrays:
    """The parameters and the out-of-fold scores, cached so that an interrupted job resumes.

    Unlabelled pictures and inference settings have no part in the key.
    """
    method, targets = cached.extractor.method, training.targets
    known = np.flatnonzero(targets.known).tolist()

    def fit() -> Arrays:
        run.progress.say("Learning.")
        with one_thread():
            fitted = method.learn(training, cached.extractor.rng(LEARN))
        scores = pack_scores([fitted.out_of_fold.get(index) for index in known], targets.classes)
        return nest("parameters/", fitted.parameters.to_arrays()) | nest("held_out/", scores)

    key = digest(
        source_digest(),
        method.name,
        of_kind(method.settings, Kind.FEATURE, Kind.TRAINING),
        cached.encoding or cached.describing,
        [pictures[index].file.identity for index in known],
        digest_arrays({"targets": targets.matrix[known], "folds": training.folds[known]}),
        {
            pictures[index].file.identity: {label: mask.counts for label, mask in masks.items()}
            for index, masks in training.corrections.items()
        },
    )
    return run.cache.fetch(LEARN, key, fit)


def _exemplars(
    predictor: Predictor, cached: CachedExtractor, tasks: Sequence[tuple[Entry, list[int]]]
) -> list[list[Exemplar]]:
    """Of each picture, the regions that speak most for some of its classes."""
    classes, found = predictor.classes, []
    for entry, labels in tasks:
        picture, shown = predictor.extractor.read(entry.path), sorted(entry.labels or ())
        inference = predictor.infer(picture, *cached.signatures([picture]))
        regions = inference.regions([classes.index(label) for label in shown])
        cut = partial(cut_exemplars, entry.name, picture.pixels, regions, shown)
        found.append([exemplar for label in labels for exemplar in cut(classes[label])])
    return found
