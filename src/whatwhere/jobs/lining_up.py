"""One answer for each picture or clip that was given, in its place, whether or not it was read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import get_args

from whatwhere.data import DataOptions, Dataset, Entry
from whatwhere.data.bursts import clip_name
from whatwhere.data.dataset import Frame, Location, file_of
from whatwhere.jobs.gathering import gather
from whatwhere.jobs.run import Run
from whatwhere.outputs.bursts import clarity
from whatwhere.results import Disposition, Result, Unreadable


def gather_in_place(dataset: Dataset, options: DataOptions, run: Run) -> Dataset:
    """As ``gather``, but what it skips stays among the entries, with its reason in ``skipped``."""
    known = len(run.skipped)
    gathered = gather(dataset, options, run)
    reasons = {each.picture: each.reason for each in run.skipped[known:]}
    entries, rest = list[Entry](), iter(gathered.entries)
    for given in dataset.entries:
        entries.append(given if given.name in reasons else next(rest))
        while _more_follow(entries[-1].path):
            entries.append(next(rest))
    entries += [Entry(name, dataset.root / name, None) for name, _ in dataset.skipped]
    return replace(gathered, entries=tuple(entries), skipped=tuple(reasons.items()))


def one_for_each(
    answers: Iterable[tuple[Location | None, Result | Unreadable]],
) -> Iterator[Result | Unreadable]:
    """The answers for pictures as they are, and for each clip that of its best frame."""
    best: Result | Unreadable | None = None
    for source, answer in answers:
        if source is not None and isinstance(answer, Result) and answer.path is None:
            answer = replace(answer, path=str(file_of(source).absolute()))
        if isinstance(source, Frame):
            answer = replace(answer, picture=clip_name(answer.picture))
        if isinstance(best, Result):
            clearest = max(best, answer, key=clarity) if isinstance(answer, Result) else best
            answer = replace(clearest, decision=_gravest(best, answer))
        elif best and isinstance(answer, Result):
            answer = replace(answer, decision=_gravest(best, answer))
        best = answer if _more_follow(source) else None
        if best is None:
            yield answer


def _gravest(*frames: Result | Unreadable) -> Disposition | None:
    """A clip passes only if all its frames do."""
    decisions = filter(None, (frame.decision for frame in frames))
    return max(decisions, key=get_args(Disposition).index, default=None)


def _more_follow(source: Location | None) -> bool:
    return isinstance(source, Frame) and not source.last
