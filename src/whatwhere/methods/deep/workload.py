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
from whatwhere.segmenters.segmenter import AREA

TIMED = (14, 14)
"""The grid of the pass that is the unit."""

BACKBONE, CUTTING, READING, ANOMALIES = 7e-3, 2e-3, 4e-3, 1.4e-3
"""For each token: the backbone; the cuts; all else that reads it; more with negatives."""

SELECTING = 2.5
"""For each labelled picture that teaches."""

EMBEDDING, PROMPTING, SHARPENING = 9.0, 8.0, 2.0
"""The segmenter at its full area: for each picture; one that teaches; one that is outlined."""

STEP, STEP_THREADS = 1.25, 1.4
"""A step of the detector, and what a second core earns there."""

FIXED = 700.0
"""The pilot, the linear models, starting the workers, and the report."""


def seconds(work: Workload, settings: DeepSettings, backbone: Backbone) -> float:
    """On the wall clock."""
    tokens, targets = math.prod(grid_of(work.typical, settings.tokens, settings.zoom)), work.targets
    labelled = np.count_nonzero(targets.matrix.any(axis=1)) * settings.teaching
    taught = round(labelled * min(lesson.size_of(targets, tokens) / targets.known.sum(), 1))
    outlined = (len(targets) - targets.negative.sum()) * work.outlines
    shown = work.examples * (lesson.views_of_examples(work.examples, tokens) - 1)
    views = shown + taught * (lesson.views_of_labelled(taught, tokens, settings.steps) - 1)
    described = work.fresh * len(targets) * (BACKBONE + CUTTING) + views * BACKBONE
    shared = tokens * (described + len(targets) * (READING + ANOMALIES * targets.negative.any()))
    shared += SELECTING * taught
    if settings.segmenter != NONE:
        new = work.fresh * (EMBEDDING * max(taught, outlined) + PROMPTING * taught)
        shared += (new + SHARPENING * outlined) * settings.segmenter_side**2 / AREA
    steps = rounds.steps_for(taught + shown, settings.steps) * bool(taught)
    each = STEP * (1 + rounds.HALVES * (4 if work.examples else 2)) * min(tokens / CROP**2 + 0.1, 1)
    passes = shared / work.cores + steps * each / min(work.cores, STEP_THREADS) + FIXED
    return float(passes * min(_timed(backbone) for _ in range(5)))


def _timed(backbone: Backbone) -> float:
    pixels, started = np.zeros((14 * TIMED[0], 14 * TIMED[1], 3), np.uint8), time.perf_counter()
    backbone([pixels], [TIMED])
    return time.perf_counter() - started
