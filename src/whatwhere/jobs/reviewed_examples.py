"""``--examples OUT``: the pictures that a person approved in another job join the data."""

from dataclasses import replace
from pathlib import Path

from whatwhere.data import Dataset, Entry
from whatwhere.data.bursts import AT
from whatwhere.data.dataset import Frame, file_of
from whatwhere.data.labels import check_classes
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.decisions import Decision, Decisions
from whatwhere.outputs.reviewed import RenamedStore
from whatwhere.outputs.same_pixels import is_unchanged
from whatwhere.outputs.whereabouts import digest_of
from whatwhere.runtime.paths import is_absolute, path_from, plain
from whatwhere.runtime.wording import counted, listed


def with_reviewed(out: Path, dataset: Dataset) -> tuple[Dataset, dict[str, Decision]]:
    """The data with those pictures, and the decisions on them by the digests of their files."""
    decisions = Decisions(out)
    approved = decisions.corrections()
    with RenamedStore(out) as store:
        records = [record for record in store.records() if record.digest in approved]
    if not records:
        raise WhatwhereError(
            f"no picture there has been accepted or corrected. Run `whatwhere review {out}` first."
        )
    entries, examples, lost, partial = list(dataset.entries), {}, [], []
    places = {_place(entry): at for at, entry in enumerate(entries)}
    for record in records:
        entry, decision = record.entry, approved[record.digest]
        if not is_unchanged(entry.path, record.digest, decisions):
            lost.append(entry.name)
        elif set(record.result.dismissed).difference(decision.labels):
            # Its defect was hidden from the reviewer, and would be learned as good.
            partial.append(entry.name)
        else:
            if (at := places.setdefault(_place(entry), len(entries))) == len(entries):
                entries.append(_joining(entry, out, dataset))
            entries[at] = replace(entries[at], labels=frozenset(decision.labels), burst_labels=None)
            examples[digest_of(entry.path)] = replace(decision, picture=entries[at].name)
    if 2 * len(lost) >= len(records):
        raise WhatwhereError(
            f"its reviewed pictures have moved or changed: {listed(lost, 3)}. If they have moved, "
            f"run `whatwhere relink {out} FOLDER`."
        )

    shown = {label: each.picture for each in examples.values() for label in each.labels}
    check_classes("its classes", dict.fromkeys(dataset.classes, "a label of the data") | shown)
    notes = [f"Examples: {counted(len(examples), 'reviewed picture')} from {out.resolve().name}."]
    if new := sorted(shown.keys() - set(dataset.classes)):
        notes.append(f"Classes that only the examples have: {listed(new)}.")
    here = {approved[record.digest].revision for record in records}
    lost += sorted({each.picture for each in approved.values() if each.revision not in here})
    for why, names in (("Moved or changed", lost), ("With an object outside --size", partial)):
        if names:
            notes.append(f"{why}, so not taken as examples: {listed(names, 3)}.")
    return replace(dataset, entries=tuple(entries), notes=(*dataset.notes, *notes)), examples


def _place(entry: Entry) -> tuple[str, int | None]:
    return plain(file_of(entry.path)), entry.path.pts if isinstance(entry.path, Frame) else None


def _joining(entry: Entry, out: Path, dataset: Dataset) -> Entry:
    """Named as the data would name it, so that it takes the name of no other picture."""
    file, absolute = file_of(entry.path), is_absolute(dataset.entries[0].name)
    name = plain(file) if absolute else path_from(dataset.root, file)
    if isinstance(entry.path, Frame):
        return replace(entry, name=name + AT + entry.name.rpartition(AT)[2], burst=name)
    return replace(entry, name=name, burst=entry.burst and f"{out.resolve().name}/{entry.burst}")
