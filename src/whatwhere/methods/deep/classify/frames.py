"""Which frames of a burst show its label: a Noisy-OR over the segments of all its frames."""

import numpy as np

from whatwhere.algorithms.noisy_or import bag_logits, bag_offsets
from whatwhere.arrays import Floats, Ints
from whatwhere.methods.deep.classify.pictures import SEGMENT_PENALTY
from whatwhere.methods.deep.features.reader import Reader
from whatwhere.methods.deep.linear import fit_noisy_or, logits_of
from whatwhere.methods.method import TrainingSet

MOST_FRAMES, MOST_OF_A_BAG = 2000, 24
"""The model learns from about so many frames, evenly spaced within a long burst."""

STEPS = 40


def frame_logits(training: TrainingSet, bags: Ints, rng: np.random.Generator) -> Floats:
    """See ``Method.frame_logits``."""
    reader, known = Reader(training, None), np.flatnonzero(training.targets.known)
    ordered = known[np.argsort(bags[known], kind="stable")]
    members = np.split(ordered, np.flatnonzero(np.diff(bags[ordered])) + 1)
    members = [frames[:: len(frames) // (MOST_OF_A_BAG + 1) + 1] for frames in members]
    targets = training.targets[[int(frames[0]) for frames in members]]
    sample = targets.balanced_sample(round(MOST_FRAMES / np.mean(list(map(len, members)))), rng)

    def segments(frames: Ints) -> Floats:
        return np.vstack([reader.description(i).signatures for i in frames], dtype=np.float16)

    instances = list(reader.map(segments, [members[bag] for bag in sample], "Reading bursts"))
    model = fit_noisy_or(instances, targets.matrix[sample], penalty=SEGMENT_PENALTY, steps=STEPS)

    def score(index: int) -> Floats:
        own = logits_of(reader.description(index).signatures, model)
        return np.asarray(bag_logits(own, bag_offsets([len(own)]))[0])

    logits = np.zeros(training.targets.matrix.shape, np.float32)
    logits[known] = list(reader.map(score, known.tolist(), "Scoring frames"))
    return logits
