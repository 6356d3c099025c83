"""Pictures as bags of segments: one MILBoost for each class, and its decision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from whatwhere.algorithms.figure_ground.outlines import overlaps
from whatwhere.algorithms.milboost.binning import Binned
from whatwhere.algorithms.milboost.boosting import boost_classes
from whatwhere.algorithms.milboost.descent import Bags
from whatwhere.algorithms.milboost.predictor import Stumps
from whatwhere.algorithms.noisy_or import bag_logits, bag_offsets
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.methods.method import Scores, TrainingSet
from whatwhere.methods.milss.location import corrected_shares
from whatwhere.methods.milss.settings import MilssSettings
from whatwhere.methods.milss.whole_picture import PictureClassifier, histogram
from whatwhere.runtime.wording import counted

BINS = 64
MOST_BYTES = 2**30
"""Of binned signatures: about 10,000 pictures at the default settings."""
HELD_OUT_WORK = 100_000
"""Pictures × classes × folds. Past it fewer folds are held out, but always one."""
NEAR_BEST = 0.75
"""A segment may be the object if its IoU with a corrected outline is this share of the best."""


class Classifiers(NamedTuple):
    """What says which classes a picture shows.

    Attributes:
        exclusive: Every training picture had exactly one class.
    """

    stumps: Stumps
    whole: PictureClassifier | None
    exclusive: bool

    def decide(self, logits: Floats, histogram: Floats, settings: MilssSettings) -> Scores:
        """A picture's scores from its (segments, classes) logits and its ``histogram``.

        Where every picture has exactly one class, the segments give the log of eq. 9's sum of
        probabilities. Otherwise each class answers for itself, by its Noisy-OR (eq. 3).
        """
        present = bag_logits(logits, bag_offsets([len(logits)]))[0]
        scores = logsumexp(log_expit(logits), axis=0) if self.exclusive else present
        if self.whole is not None:
            opinion = settings.whole_picture * self.whole.scores(histogram)
            scores, present = scores + opinion, present + opinion
        # The paper names a class for every picture, however unlike it.
        return Scores(scores, 0.0 if settings.published else -float(present[scores.argmax()]))


def bounded_sample(training: TrainingSet, rng: np.random.Generator) -> list[int]:
    """The pictures to learn from: the corrected ones, and as many others as fit."""
    known: list[int] = np.flatnonzero(training.targets.known).tolist()
    room = max(2, MOST_BYTES // training.signatures[known[0]]["counts"].size)
    if len(known) <= room:
        return known
    training.progress.say(f"Learning from {counted(room, 'picture')}, spread over the classes.")
    sample = training.targets.balanced_sample(room - len(training.corrections), rng)
    return sorted({*sample.tolist(), *training.corrections})


def learn_classes(
    training: TrainingSet,
    pictures: Sequence[int],
    settings: MilssSettings,
    rng: np.random.Generator,
) -> tuple[Classifiers, dict[int, Scores]]:
    """The classifiers, and by picture the scores of ones that never saw it."""
    offsets = bag_offsets(len(training.signatures[picture]["counts"]) for picture in pictures)
    binned = Binned.of(lambda bag: training.signatures[pictures[bag]]["counts"], offsets, BINS, rng)
    positives = _positive_instances(training, pictures, offsets)
    histograms = np.array([histogram(training.signatures[picture]) for picture in pictures])
    targets, folds = training.targets.matrix[list(pictures)], training.folds[list(pictures)]
    exclusive = training.targets.exclusive and not training.targets.negative.any()

    def fit(used: Bools) -> tuple[Classifiers, Floats]:
        classes = [Bags(offsets, used.astype(np.float64), row) for row in positives]
        stumps, logits = boost_classes(
            binned, classes, settings.schedule(), rng, training.workers.jobs, training.progress
        )
        whole = None
        if settings.whole_picture:
            whole = PictureClassifier.fit(histograms[used], targets[used])
        return Classifiers(stumps, whole, exclusive), logits

    held_out = {}
    affordable = max(1, HELD_OUT_WORK // (len(pictures) * len(positives)))
    for fold in np.unique(folds)[:affordable]:
        if (folds != fold).any():
            classifiers, logits = fit(folds != fold)
            for bag in np.flatnonzero(folds == fold).tolist():
                own = logits[offsets[bag] : offsets[bag + 1]]
                held_out[pictures[bag]] = classifiers.decide(own, histograms[bag], settings)
    return fit(np.ones(len(pictures), np.bool_))[0], held_out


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
