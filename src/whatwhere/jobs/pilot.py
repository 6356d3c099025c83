"""A trial on a few pictures, which settles how closely a job looks at all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from whatwhere.arrays import Arrays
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


def closer_if_needed(
    extractor: Extractor,
    entries: Sequence[Entry],
    corrections: Mapping[str, Decision],
    pixels: int,
    run: Run,
) -> Extractor | None:
    """An extractor that sees more of so many pixels, or None. The job's seed has no say in it."""
    rng, outlined = np.random.default_rng(0), {d.picture for d in corrections.values() if d.objects}
    entries = sorted(entries, key=lambda entry: entry.name)
    targets, _ = Targets.with_classes([entry.labels for entry in entries])
    examples = [index for index, entry in enumerate(entries) if entry.name in outlined]
    chosen = sorted({*targets.balanced_sample(PICTURES, rng).tolist(), *examples[:EXAMPLES]})
    if not targets.classes and not examples:
        return None
    run.progress.say(f"Sizing the objects of {len(chosen)} pictures.")
    quiet = Run(run.cache, run.workers, _Silent())
    cached = CachedExtractor.of(replace(extractor, seed=0), run.cache)
    pictures = reviewed(describe_all(cached, [entries[i] for i in chosen], quiet), corrections)
    training = training_set(cached, pictures, corrections, quiet)

    def measure() -> Arrays:
        with one_thread():
            return {"sizes": extractor.method.object_sizes(training, rng)}

    key = digest("pilot", training_key(cached, pictures, training))
    sizes = run.cache.fetch(LEARN, key, measure)["sizes"]
    if not (closer := extractor.method.closer(sizes, pixels)):
        return None
    method, why = closer
    run.note(why)
    return replace(extractor, method=method)
