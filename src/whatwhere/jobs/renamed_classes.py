"""Keeps a review's decisions with their classes when the data's classes get other names."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from whatwhere.data import Dataset
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.run import Run
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.class_names import Renaming, added_classes
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.origin import read_origin, renaming_of
from whatwhere.outputs.records import Job
from whatwhere.outputs.store import Store
from whatwhere.runtime.wording import counted

_Labels = Mapping[str, frozenset[str]]


def follow_renamed_classes(
    dataset: Dataset, contents: Sequence[str], others: Collection[str], out: Path, run: Run
) -> None:
    """Rename in the decisions each class whose pictures the data now has under another name.

    Args:
        contents: The digest of each picture's file.
        others: The classes of the examples.

    Raises:
        WhatwhereError: Decisions name a class that has left the data, and where to is not clear.
    """
    decisions = Decisions(out)
    corrections, changes = decisions.corrections(), decisions.class_changes()
    named = {label for decision in corrections.values() for label in decision.labels}
    named |= Checks(out).classes()
    names = Renaming.of(dataset.classes, changes)
    if not (gone := named - set(names.labels(dataset.classes))):
        return
    job, then = _earlier_labels(out)
    if origin := read_origin(out):
        earlier = origin.data_classes or ()
        gone &= set(renaming_of(out, earlier, changes).labels(earlier))
    else:
        gone -= gone if job and job.kind != "label" else set(added_classes(changes))
    if not gone:
        return
    pairs = zip(contents, map(names.entry, dataset.entries), strict=True)
    now = {content: entry.given or frozenset() for content, entry in pairs}
    for old in sorted(gone):
        decided = [d for content, d in corrections.items() if old in d.labels and content in now]
        if new := _new_name(old, then, now, corrections.keys()):
            decisions.name_class(new, old)
            run.note(f"The class {old} is now {new}, and the review's decisions follow it.")
        elif decided and old not in Renaming.of(others, changes).labels(others):
            raise WhatwhereError(
                f"The data no longer has the class {old}, and the review gave it to "
                f"{counted(len(decided), 'picture')}, such as {decided[0].picture}. Nothing was "
                f"replaced. In `whatwhere review {out}`, rename the class or relabel those "
                "pictures. Or put the class back, or give -o another folder."
            )


def _earlier_labels(out: Path) -> tuple[Job | None, _Labels]:
    """The job in ``out``, if it can be read, and its pictures' labels by content."""
    with suppress(WhatwhereError), Store(out) as store:
        names = renaming_of(out, store.job.classes, Decisions(out).class_changes())
        given = ((record.digest, names.entry(record.entry).given) for record in store.records())
        return store.job, {content: labels for content, labels in given if labels}
    return None, {}


def _new_name(old: str, then: _Labels, now: _Labels, decided: Collection[str]) -> str | None:
    """The one label that most of a class's pictures have gained, and none has another instead.

    A decided picture may have had a reviewer's label, so only a class that is new speaks there.
    """
    known = frozenset().union(*then.values())
    gains = [
        now[content] - (known if content in decided else labels)
        for content, labels in then.items()
        if old in labels and content in now
    ]
    gained = [gain for gain in gains if gain]
    common = frozenset.intersection(*gained) if 2 * len(gained) > len(gains) else frozenset()
    return min(common) if len(common) == 1 else None
