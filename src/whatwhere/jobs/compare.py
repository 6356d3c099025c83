"""Whether a new model may replace the one in use."""

from pathlib import Path
from typing import Any

from whatwhere.data import DataOptions
from whatwhere.data.options import with_data_options
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.predict import Model, load
from whatwhere.jobs.run import RunOptions
from whatwhere.jobs.trial import answers_for, fair_entries, notes_of, outcomes_of
from whatwhere.model.answers import bags_of
from whatwhere.outputs.comparison import Comparison
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Writes
from whatwhere.runtime.progress import Progress


@with_data_options()
def compare(
    model: Model | AnyPath,
    model2: Model | AnyPath,
    data: AnyPath,
    *,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
    **data_options: Any,
) -> Comparison:
    """What ``model2`` does better and worse than ``model``, in its labels and its decisions.

    Args:
        data: Labelled pictures. Those that either model learned from are left out.

    The other arguments are those of ``train``.
    """
    first, second = ((m if isinstance(m, Model) else load(m)).predictor for m in (model, model2))
    reading = DataOptions(**data_options)
    with RunOptions(strict, jobs, cluster, cache, progress).start(Writes.IF_POSSIBLE) as run:
        second.check_ready()
        if not (entries := fair_entries([first, second], Path(data), reading, run)):
            raise WhatwhereError(
                f"{data}: one model or the other learned from each of these pictures, so they are "
                "no fair test. Give labelled pictures that you keep out of all training."
            )
        before = answers_for(first, entries, run)
        after = answers_for(second, [entry for entry, _ in before], run)
    read = {entry.name for entry, _ in after}
    before = [(entry, result) for entry, result in before if entry.name in read]

    bags = bags_of([entry.burst for entry, _ in after])
    rows = [after[place][0] for place in sorted(set(bags.tolist()))]
    classes, notes = sorted({*first.classes, *second.classes}), notes_of(run)
    if (first.has_negatives or second.has_negatives) and len({bool(e.given) for e in rows}) == 1:
        lacking = "good" if rows[0].given else "bad"
        notes.append(f"No {lacking} picture was compared, so a model could be worse on those.")
    old, new = (outcomes_of(classes, answers).by_burst(bags) for answers in (before, after))
    pictures = [(entry.burst or entry.name, entry.given or frozenset()) for entry in rows]
    return Comparison.of(old, new, pictures, bags_of([entry.group for entry in rows]), notes)
