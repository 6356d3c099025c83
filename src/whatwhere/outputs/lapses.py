"""Decisions that hold for none of a job's pictures. They stay in the log, and may hold again."""

from pathlib import Path
from typing import NamedTuple

from whatwhere.outputs.checks import Checks
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.store import Store
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

LAPSED = "lapsed.csv"
CHECKED = "objects checked"

OVERRULED = "its label or example was changed after the review"
CHANGED = "its pixels have changed"
RESAVED = "its file has changed, and the review kept no record of its pixels"
GONE = "it is not among the pictures that were read"

_WARNINGS = {
    OVERRULED: "whose label or example was changed later",
    CHANGED: "whose pixels have changed",
    RESAVED: "whose file has changed",
    GONE: "that this job has not read",
}


class Lapse(NamedTuple):
    """A row of the file."""

    picture: str
    review: str
    reason: str


def lapses(store: Store, decisions: Decisions) -> list[Lapse]:
    """In the order of the review. A picture that has been decided again is not among them."""
    latest, checked = decisions.latest(), Checks(decisions.path.parent).pictures()
    if not (latest or checked):
        return []
    names = {record.entry.name: record.digest for record in store.records()}
    here = {latest[key].decision.revision: name for name, key in names.items() if key in latest}
    found, pixels = {}, decisions.pixels()
    for content, logged in latest.items():
        revision, verdict = logged.decision.revision, logged.decision.verdict.value
        name = store.discretion.text(store.discretion.name(logged.decision.picture))
        if revision not in here and names.get(name) not in latest:
            changed = CHANGED if content in pixels else RESAVED
            found[revision] = Lapse(name, verdict, changed if name in names else GONE)
        elif revision in here and logged.overruled:
            found[revision] = Lapse(here[revision], verdict, OVERRULED)
    # A file and its later twins were checked under one name.
    held = {checked[key] for key in checked.keys() & {*names.values(), *latest}}
    unheld = {
        store.discretion.text(store.discretion.name(name)): CHANGED if key in pixels else RESAVED
        for key, name in checked.items()
        if name not in held
    }
    return [found[revision] for revision in sorted(found)] + [
        Lapse(name, CHECKED, changed if name in names else GONE)
        for name, changed in unheld.items()
        if names.get(name) not in latest
    ]


def tell_lapses(out: Path, progress: Progress) -> None:
    """Warn of each kind, by name."""
    with Store(out) as store:
        found = lapses(store, Decisions(out))
    for reason, words in _WARNINGS.items():
        if names := [lapse.picture for lapse in found if lapse.reason == reason]:
            progress.warn(
                f"The review no longer holds for {counted(len(names), 'picture')} {words}: "
                f"{listed(names, 5)}. See {out / LAPSED}."
            )
