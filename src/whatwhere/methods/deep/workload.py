"""What a job will cost, in passes of the backbone, which are timed on the machine that runs it."""

import math
import time

import numpy as np

from whatwhere.methods.deep.detector import lesson, rounds
from whatwhere.methods.deep.detector.samples import CROP
from whatwhere.methods.deep.features.description import grid_of
from whatwhere.methods.deep.features.views import Backbone
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Workload
from whatwhere.segmenters.loading import NONE

TIMED = (14, 14)
"""The grid of the pass that is the unit."""

DESCRIBING, READING, ANOMALIES = 8.5e-3, 1.6e-3, 1.4e-3
"""For each token: the backbone and the cuts; all else that reads it; more with negatives."""

SELECTING, EMBEDDING, PROMPTING = 2.5, 7.0, 6.0
"""For each labelled picture."""

STEP, STEP_THREADS, STARTING = 1.1, 1.6, 200.0
"""A step of the detector, what a second core earns there, and starting the job's workers."""


def seconds(work: Workload, settings: DeepSettings, backbone: Backbone) -> float:
    """On the wall clock."""
    tokens, targets = math.prod(grid_of(work.typical, settings.tokens, settings.zoom)), work.targets
    labelled = np.count_nonzero(targets.matrix.any(axis=1))
    taught = labelled * min(lesson.size_of(targets, tokens) / targets.known.sum(), 1)
    outlined = (len(targets) - targets.negative.sum()) * work.outlines
    reading = READING + ANOMALIES * targets.negative.any()
    views = work.examples * (lesson.views_of_examples(work.examples, tokens) - 1)
    shared = tokens * ((work.fresh * len(targets) + views) * DESCRIBING + len(targets) * reading)
    shared += SELECTING * taught
    if settings.segmenter != NONE:
        shared += work.fresh * (EMBEDDING * max(taught, outlined) + PROMPTING * taught)
    steps = rounds.steps_for(round(taught) + views, settings.steps) * bool(
        labelled and settings.teaching
    )
    each = STEP * (1 + rounds.HALVES * (4 if work.examples else 2)) * min(tokens / CROP**2 + 0.1, 1)
    passes = shared / work.cores + steps * each / min(work.cores, STEP_THREADS) + STARTING
    return float(passes * min(_timed(backbone) for _ in range(3)))


def _timed(backbone: Backbone) -> float:
    pixels, started = np.zeros((14 * TIMED[0], 14 * TIMED[1], 3), np.uint8), time.perf_counter()
    backbone([pixels], [TIMED])
    return time.perf_counter() - started
