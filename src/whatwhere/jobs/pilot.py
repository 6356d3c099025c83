"""A trial on a few pictures, which settles how closely a job looks at all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.data import Entry
from whatwhere.data.targets import Targets
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.indexing import describe_all
from whatwhere.jobs.run import Run
from whatwhere.jobs.training_set import reviewed, training_key, training_set
from whatwhere.methods.extractor import LEARN, Extractor
from whatwhere.outputs.decisions import Decision
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.tensors import digest

PICTURES, EXAMPLES = 120, 30


class _Silent(Progress):
    """The job itself warns of pictures that cannot be read, and of anything else that it meets."""

    def warn(self, message: str) -> None:
        pass


def rescaled(
    extractor: Extractor,
    entries: Sequence[Entry],
    corrections: Mapping[str, Decision],
    pixels: int,
    run: Run,
) -> Extractor | None:
    """An extractor that better suits the objects, or None. The job's seed has no say in it."""
    outlined = {one.picture for one in corrections.values() if one.objects}
    entries, labelled = sorted(entries, key=lambda entry: entry.name), list[Entry]()
    examples = [entry for entry in entries if entry.name in outlined][:EXAMPLES]
    # The labels are sized without the review, so that learning from it finds them in the cache.
    if any(entry.labels and entry.name not in outlined for entry in entries):
        targets, _ = Targets.with_classes([entry.labels for entry in entries])
        labelled = [entries[i] for i in targets.balanced_sample(PICTURES, np.random.default_rng(0))]
    if not (labelled or examples):
        return None
    run.progress.say("Sizing the objects of some pictures.")
    quiet = Run(run.cache, run.workers, _Silent())
    cached = CachedExtractor.of(replace(extractor, seed=0), run.cache)
    sizes = _sizes(cached, labelled, {}, quiet), _sizes(cached, examples, corrections, quiet)
    if not (suited := extractor.method.for_sizes(*sizes, pixels)):
        return None
    method, why = suited
    run.note(why)
    return replace(extractor, method=method)


def _sizes(
    cached: CachedExtractor, entries: Sequence[Entry], corrections: Mapping[str, Decision], run: Run
) -> Floats:
    if not entries:
        return np.zeros(0)
    pictures = reviewed(describe_all(cached, entries, run), corrections)
    training = training_set(cached, pictures, corrections, run)
    if not (training.examples if corrections else training.classes):
        return np.zeros(0)

    def measure() -> Arrays:
        with one_thread():
            rng = np.random.default_rng(0)
            return {"sizes": cached.extractor.method.object_sizes(training, rng)}

    key = digest("pilot", training_key(cached, pictures, training))
    return run.cache.fetch(LEARN, key, measure)["sizes"]
