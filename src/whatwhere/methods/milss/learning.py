"""Pictures as bags of segments: one MILBoost for each class, and its decision."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit, logsumexp

from whatwhere.algorithms.milboost.binning import Binned
from whatwhere.algorithms.milboost.boosting import Schedule, boost_classes
from whatwhere.algorithms.milboost.descent import Bags
from whatwhere.algorithms.milboost.predictor import Stumps
from whatwhere.algorithms.noisy_or import bag_logits, bag_offsets
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.methods.method import Scores, TrainingSet
from whatwhere.methods.milss.location import corrected_shares
from whatwhere.methods.milss.outlines import overlaps
from whatwhere.runtime.wording import counted

BINS = 64
MOST_BYTES = 2**30
"""Of binned signatures: about 10,000 pictures at the default settings."""
HELD_OUT_WORK = 100_000
"""Pictures × classes × folds. Past it fewer folds are held out, but always one."""
NEAR_BEST = 0.75
"""A segment may be the object if its IoU with a corrected outline is this share of the best."""


def bounded_sample(training: TrainingSet, rng: np.random.Generator) -> list[int]:
    """The pictures to learn from: the corrected ones, and as many others as fit."""
    known: list[int] = np.flatnonzero(training.targets.known).tolist()
    room = max(2, MOST_BYTES // training.signatures[known[0]]["counts"].size)
    if len(known) <= room:
        return known
    training.progress.say(f"Learning from {counted(room, 'picture')}, spread over the classes.")
    sample = training.targets.balanced_sample(room - len(training.corrections), rng)
    return sorted({*sample.tolist(), *training.corrections})


def boost(
    training: TrainingSet, pictures: Sequence[int], schedule: Schedule, rng: np.random.Generator
) -> tuple[Stumps, dict[int, Floats]]:
    """The model, and by picture the (segments, classes) logits of a model that never saw it."""
    offsets = bag_offsets(len(training.signatures[picture]["counts"]) for picture in pictures)
    binned = Binned.of(lambda bag: training.signatures[pictures[bag]]["counts"], offsets, BINS, rng)
    positives = _positive_instances(training, pictures, offsets)
    folds = training.folds[list(pictures)]

    def fit(used: Bools) -> tuple[Stumps, Floats]:
        classes = [Bags(offsets, used.astype(np.float64), row) for row in positives]
        jobs = training.workers.jobs
        return boost_classes(binned, classes, schedule, rng, jobs, training.progress)

    held_out = {}
    affordable = max(1, HELD_OUT_WORK // (len(pictures) * len(positives)))
    for fold in np.unique(folds)[:affordable]:
        if (folds != fold).any():
            _, logits = fit(folds != fold)
            for bag in np.flatnonzero(folds == fold).tolist():
                held_out[pictures[bag]] = logits[offsets[bag] : offsets[bag + 1]].copy()
    return fit(np.ones(len(pictures), np.bool_))[0], held_out


def decide(logits: Floats, exclusive: bool) -> Scores:
    """A picture's scores from its (segments, classes) logits.

    Where every picture has exactly one class, it is the log of eq. 9's sum of probabilities.
    Otherwise each class answers for itself, by its Noisy-OR (eq. 3).
    """
    present = bag_logits(logits, bag_offsets([len(logits)]))[0]
    scores = logsumexp(log_expit(logits), axis=0) if exclusive else present
    return Scores(scores, ood_score=-float(present[scores.argmax()]))


def _positive_instances(training: TrainingSet, pictures: Sequence[int], offsets: Ints) -> Bools:
    """(classes, segments): any segment of a positive picture, or those that fit its correction."""
    positives = np.repeat(training.targets.matrix[list(pictures)].T, np.diff(offsets), axis=1)
    for bag, picture in enumerate(pictures):
        if picture in training.corrections:
            signatures = training.signatures[picture]
            for label, shares in corrected_shares(training, picture, signatures["nodes"]).items():
                ious = overlaps(signatures["segments"], shares, signatures["areas"])
                positives[label, offsets[bag] : offsets[bag + 1]] &= ious >= NEAR_BEST * ious.max()
    return np.ascontiguousarray(positives)
