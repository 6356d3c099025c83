"""Where the review and the data disagree on a picture, the later of the two acts wins.

Each job notes what the data says of the decided pictures. If the next job finds something else
there, the data was changed in between.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from whatwhere.data import Entry
from whatwhere.data.dataset import file_of
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.run import Run
from whatwhere.outputs.decisions import Decision, Decisions, Logged
from whatwhere.outputs.origin import renaming_of
from whatwhere.outputs.stated import statements_in, with_copies
from whatwhere.outputs.statements import Statement
from whatwhere.outputs.store import FILE_NAME, Store
from whatwhere.runtime.wording import counted, listed

CLOCK_SECONDS = 0.5
"""The time of a file may lag by so much."""


def weigh_against_data(
    pictures: Iterable[tuple[str, Entry]],
    examples: Mapping[str, Decision],
    data: Path,
    out: Path,
    run: Run,
) -> None:
    """Overrule the decisions on pictures whose labels or examples have been changed since.

    Args:
        pictures: Each with the digest of its file, and with its classes as they are named now.
        data: The table or folder that they were read from.
    """
    decisions = Decisions(out)
    latest = decisions.latest()
    decided = [(content, entry) for content, entry in pictures if content in latest]
    given = with_copies((content, entry.given) for content, entry in decided)
    stated, overruled, replaced = {}, {}, []
    for content, entry in dict(decided).items():
        logged, example = latest[content], examples.get(content)
        now = Statement.of(given[content], example.objects if example else None)
        then = logged.overruled or logged.statement or now
        agrees = _agrees(logged.decision, now, entry)
        is_new = now.adds_to(then) and bool(example or not then.example)
        if is_new and not agrees and (example or not _came_before(logged, entry, data, out)):
            overruled[content] = then
        elif logged.decision.approved and not agrees:
            replaced.append(entry.name)
        stated[content] = then if now.labels is None else now
    if changed := [key for key in stated if overruled.get(key) != latest[key].overruled]:
        decisions.overrule({k: (latest[k].decision.revision, overruled.get(k)) for k in changed})
    news = {key: each for key, each in stated.items() if each != latest[key].statement}
    decisions.note_statements(news, decisions.class_changes())
    if replaced:
        run.note(
            f"The review has the last word on {counted(len(replaced), 'picture')} of which the "
            f"data says something else: {listed(replaced, 3)}."
        )


@contextmanager
def noting_statements(out: Path) -> Iterator[None]:
    """Note what the job in ``out`` was told of the pictures that have been decided since.

    That is read before the block, which may rename classes, and is written if it ends well.
    """
    decisions = Decisions(out)
    latest = {key: logged for key, logged in decisions.latest().items() if not logged.statement}
    changes, stated = decisions.class_changes(), {}
    with suppress(WhatwhereError), Store(out) as store:
        names = renaming_of(out, store.job.classes, changes)
        records = [names.record(r) for r in store.records() if r.digest in latest] if latest else []
        verdicts = {content: logged.decision.verdict for content, logged in latest.items()}
        stated = statements_in(store, records, verdicts)
    yield
    decisions.note_statements(stated, changes)
    decisions.drop_idle_statements()


def _agrees(decision: Decision, statement: Statement, entry: Entry) -> bool:
    """A picture of a burst need not show all of the burst's labels."""
    if not decision.approved:
        return False
    if entry.burst_labels and statement.example is None:
        return entry.burst_labels.issuperset(decision.labels)
    return not statement.adds_to(Statement.of(decision.labels, decision.objects))


def _came_before(logged: Logged, entry: Entry, data: Path, out: Path) -> bool:
    """Whether a label was last touched after the earlier job, and yet before the decision."""
    with suppress(OSError):
        touched = (data if data.is_file() else file_of(entry.path).parent).stat().st_mtime
        return (out / FILE_NAME).stat().st_mtime < touched < logged.made - CLOCK_SECONDS
    return False
