"""A method's learning, behind the cache, so that an interrupted job resumes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from whatwhere.arrays import Arrays, Ints
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.indexing import IndexedPicture
from whatwhere.jobs.run import Run
from whatwhere.jobs.training_set import learner_key, training_key
from whatwhere.jobs.warm_start import Checkpoint
from whatwhere.methods.extractor import LEARN, Extractor
from whatwhere.methods.method import Fit, Parameters, TrainingSet
from whatwhere.model.held_out import HeldOut, pack_scores
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest, digest_arrays, nest, under

WARM = (
    "Little has changed, so this went on from the earlier model. To learn from nothing, add "
    "--set warm_start=false."
)


class Fitted(NamedTuple):
    """``checked`` is (classes, 3): each a ``Tally`` of the examples that were held out."""

    parameters: Parameters
    held_out: HeldOut
    checked: Ints


def fit(
    cached: CachedExtractor,
    pictures: Sequence[IndexedPicture],
    training: TrainingSet,
    earlier: Parameters | None,
    run: Run,
) -> Fitted:
    """From nothing or, if little has changed, from where the ``earlier`` parameters came from."""
    key, learner = training_key(cached, pictures, training), learner_key(cached, training.classes)
    checkpoint = None
    if earlier and not run.cache.has(LEARN, key):
        checkpoint = Checkpoint.behind(earlier, learner, run.cache)
    if checkpoint and (start := checkpoint.start(pictures, training)):
        key = digest(key, digest_arrays(checkpoint.arrays))
        training = replace(training, warm_start=start)
    arrays = run.cache.fetch(LEARN, key, lambda: _learned(cached.extractor, training, run))
    parameters = cached.extractor.method.parameters_type.from_arrays(under("parameters/", arrays))
    if checkpoint and training.warm_start:
        run.note(WARM)
        checkpoint.keep(parameters, learner, run.cache)
    elif left := under("checkpoint/", arrays):
        Checkpoint.of(left, pictures, training).keep(parameters, learner, run.cache)
    return Fitted(parameters, HeldOut.of(under("held_out/", arrays), training), arrays["checked"])


def _learned(extractor: Extractor, training: TrainingSet, run: Run) -> Arrays:
    run.progress.say("Learning.")
    with one_thread():
        fitted = extractor.method.learn(training, extractor.rng(LEARN))
    known = np.flatnonzero(training.targets.known).tolist()
    scores = pack_scores([fitted.out_of_fold.get(i) for i in known], training.targets.classes)
    return {
        **nest("parameters/", fitted.parameters.to_arrays()),
        **nest("held_out/", scores),
        **nest("checkpoint/", fitted.checkpoint),
        "checked": _tallies(fitted, training),
    }


def _tallies(fitted: Fit[Any], training: TrainingSet) -> Ints:
    tallies = np.zeros((len(training.classes), 3), int)
    for checked in fitted.checked:
        tallies[checked.label, :2] += np.array([1, checked.right]) * checked.found
    for index in fitted.checked_examples:
        for one in training.examples[index]:
            tallies[training.classes.index(one.label), 2] += 1
    return tallies
