"""From pictures that have been described to the ``TrainingSet`` that a method learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from whatwhere.arrays import Arrays, Ints
from whatwhere.data.near_duplicates import near_duplicates
from whatwhere.data.splits import GroupedSplitter, connected_groups, with_copies
from whatwhere.data.targets import Targets
from whatwhere.jobs.extraction import CachedExtractor, source_digest
from whatwhere.jobs.file_records import STAGE
from whatwhere.jobs.indexing import CachedSignatures, DecodedPictures, IndexedPicture
from whatwhere.jobs.run import Run
from whatwhere.methods.method import TrainingSet
from whatwhere.outputs.decisions import Decision
from whatwhere.results import Object
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest, digest_arrays


def reviewed(
    pictures: Sequence[IndexedPicture], corrections: Mapping[str, Decision]
) -> list[IndexedPicture]:
    """The pictures, with the labels that a person gave in place of their own."""

    def relabelled(picture: IndexedPicture) -> IndexedPicture:
        if (decision := corrections.get(picture.file.content)) is None:
            return picture
        entry = replace(picture.entry, labels=frozenset(decision.labels), burst_labels=None)
        return picture._replace(entry=entry)

    return list(map(relabelled, pictures))


def training_set(
    cached: CachedExtractor,
    pictures: Sequence[IndexedPicture],
    corrections: Mapping[str, Decision],
    run: Run,
) -> TrainingSet:
    """Its classes are those that some picture shows."""
    targets, classes = Targets.with_classes([picture.entry.labels for picture in pictures])
    decisions = (corrections.get(picture.file.content) for picture in pictures)
    return TrainingSet(
        signatures=CachedSignatures(cached, pictures),
        targets=targets,
        folds=_folds(pictures, targets, cached.extractor.rng("folds"), run),
        examples={index: one.objects for index, one in enumerate(decisions) if one and one.objects},
        workers=run.workers,
        progress=run.progress,
        classes=classes,
        pictures=DecodedPictures(cached, pictures),
    )


def training_key(
    cached: CachedExtractor, pictures: Sequence[IndexedPicture], training: TrainingSet
) -> str:
    """The digest of all that learning depends on.

    Unlabelled pictures, and settings that only shape answers, have no part in it.
    """
    targets = training.targets
    known = np.flatnonzero(targets.known).tolist()
    return digest(
        learner_key(cached, training.classes),
        [pictures[index].file.identity for index in known],
        digest_arrays({"targets": targets.matrix[known], "folds": training.folds[known]}),
        {pictures[i].file.identity: example_key(own) for i, own in training.examples.items()},
    )


def learner_key(cached: CachedExtractor, classes: Sequence[str]) -> str:
    """The same, but for the pictures."""
    method, features = cached.extractor.method, cached.encoding or cached.describing
    return digest(
        source_digest(), method.name, method.learn_key(), cached.extractor.seed, classes, features
    )


def example_key(objects: Sequence[Object]) -> str:
    return digest([(one.label, one.box, one.mask.counts) for one in objects])


def _folds(
    pictures: Sequence[IndexedPicture], targets: Targets, rng: np.random.Generator, run: Run
) -> Ints:
    known = [picture for picture in pictures if picture.entry.labels is not None]
    given = connected_groups(
        [picture.entry.group for picture in known],
        [picture.entry.burst for picture in known],
        [picture.file.identity for picture in known],
    )
    groups = with_copies(given, _copies(known, run))
    splitter = GroupedSplitter(targets[targets.known], groups)
    if not splitter.groups.any() and len(known) > 1:
        run.progress.warn(
            "All pictures are of one group, or copies of each other, so the held-out folds must "
            "part them. Probabilities may be too sure of pictures from elsewhere."
        )
        splitter = replace(splitter, groups=np.arange(len(known)))
    folds = np.full(len(targets), -1)
    folds[targets.known] = splitter.folds(rng)
    return folds


def _copies(pictures: Sequence[IndexedPicture], run: Run) -> Ints:
    """(pictures,) numbers, equal for near-duplicates."""
    names = [picture.entry.name for picture in pictures]

    def find() -> Arrays:
        thumbnails = [picture.file.thumbnail for picture in pictures]
        with one_thread():
            return {"copies": near_duplicates(thumbnails, names, run.progress)}

    key = digest("copies", source_digest(), names, [p.file.identity for p in pictures])
    return run.cache.fetch(STAGE, key, find)["copies"]
