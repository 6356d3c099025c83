"""A burst's label holds for some of its frames. Before learning, a job finds out for which."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.data.splits import connected_groups
from whatwhere.data.targets import Targets
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.indexing import IndexedPicture
from whatwhere.jobs.run import Run
from whatwhere.jobs.training_set import training_key
from whatwhere.methods.extractor import LEARN
from whatwhere.methods.method import TrainingSet
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest
from whatwhere.runtime.wording import counted, listed

SHOWN = 0.4
"""A frame keeps a label with this share of the probability of its burst's best frame."""


def narrowed(
    pictures: Sequence[IndexedPicture], training: TrainingSet, cached: CachedExtractor, run: Run
) -> Sequence[IndexedPicture]:
    """The pictures, each frame with only those of its burst's labels that it shows."""
    entries, targets = [picture.entry for picture in pictures], training.targets
    bags = connected_groups([e.burst if e.burst_labels else None for e in entries])
    if not (shared := np.bincount(bags)[bags] > 1).any():
        return pictures
    if everywhere := [c for c, on in zip(training.classes, targets.everywhere, strict=True) if on]:
        run.progress.warn(
            f"Every burst shows {listed(everywhere)}, so nothing tells which frames do, and all "
            "keep the label. Add some empty bursts or pictures as negatives."
        )
    logits = np.zeros(targets.matrix.shape, np.float32)
    logits[targets.known] = _frame_logits(pictures, training, bags, cached, run)
    probabilities: Floats = expit(logits.astype(float))
    best = np.zeros((bags.max() + 1, targets.classes))
    np.maximum.at(best, bags, probabilities)
    kept = Targets.all_known(
        targets.matrix & ((probabilities >= SHOWN * best[bags]) | targets.everywhere)
    )
    empty = int((kept.negative & shared).sum())
    run.note(
        f"Of {counted(int(shared.sum()), 'frame')} in labelled bursts, "
        f"{counted(empty, 'seems empty, and gets', 'seem empty, and get')} no object."
    )

    def narrow(index: int) -> IndexedPicture:
        labels = frozenset(training.classes[label] for label in kept.labels(index))
        return pictures[index]._replace(entry=replace(entries[index], labels=labels))

    return [narrow(index) if shared[index] else one for index, one in enumerate(pictures)]


def _frame_logits(
    pictures: Sequence[IndexedPicture],
    training: TrainingSet,
    bags: Ints,
    cached: CachedExtractor,
    run: Run,
) -> Floats:
    """(known pictures, classes), from the cache if the same was learned before."""
    extractor, known = cached.extractor, training.targets.known

    def fit() -> Arrays:
        with one_thread():
            logits = extractor.method.frame_logits(training, bags, extractor.rng("frames"))
        return {"logits": logits[known]}

    key = digest("frames", training_key(cached, pictures, training), bags[known].tolist())
    return run.cache.fetch(LEARN, key, fit)["logits"]
