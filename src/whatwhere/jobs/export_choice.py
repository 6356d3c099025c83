"""Which of a job's pictures go into an export, and with which objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from whatwhere.data.dataset import Entry, Frame, file_of
from whatwhere.errors import PictureError
from whatwhere.outputs.bursts import bursts_of
from whatwhere.outputs.checked import checked_labels, with_checks
from whatwhere.outputs.decisions import Decision, Decisions
from whatwhere.outputs.formats.writers import Needs, Writer
from whatwhere.outputs.records import Record
from whatwhere.outputs.same_pixels import is_unchanged
from whatwhere.outputs.whereabouts import digest_of
from whatwhere.results import Result
from whatwhere.runtime.parallel import Workers, usable_cores
from whatwhere.runtime.progress import Progress

MOVED, _CHANGED = LOST = (
    "the file is no longer where the job read it",
    "the file has changed since the job read it",
)
INCOMPLETE = "one of its labels has no object"
_UNFOUND, _TOO_WEAK = "labelled, but no object found", "labelled, but no object reaches --min-score"


@dataclass(frozen=True)
class Choice:
    """A picture as it would be exported.

    Attributes:
        reviewed: A person accepted or corrected it, or gave it as an example.
        obstacle: Why it is left out, if it is.
        copied: The export holds a copy of it.
    """

    result: Result
    entry: Entry
    digest: str
    reviewed: bool
    obstacle: str | None
    copied: bool = False


def choose(
    pictures: Sequence[tuple[Record, Decision | None]],
    writer: Writer,
    min_score: float | None,
    accepted: bool,
) -> list[Choice]:
    """Apply the decisions and the filters."""
    results = [_decided(record, decision, min_score) for record, decision in pictures]
    bursts = bursts_of(zip((record for record, _ in pictures), results, strict=True))
    choices = []
    for (record, decision), result in zip(pictures, results, strict=True):
        entry, labels = record.entry, result.labels
        if entry.burst and entry.burst_labels and not decision:
            # A frame has the labels that it shows, and those that no frame was found to show.
            shown = {found.label for found in (*record.result.objects, *result.objects)}
            labels = tuple(sorted(shown | bursts[entry.burst].not_found))
        scores = {label: score for label, score in result.scores.items() if label in labels}
        kept = replace(result, labels=labels, scores=scores)
        reviewed, obstacle = decision.approved if decision else record.example, None
        if decision and not reviewed and (accepted or not writer.keeps_rejected):
            obstacle = "rejected in review"
        elif accepted and not reviewed:
            obstacle = "not accepted in `whatwhere review`"
        elif writer.needs >= Needs.AN_OBJECT and labels and not result.objects:
            by_score = record.result.objects and not (decision or record.checks)
            obstacle = _TOO_WEAK if by_score else _UNFOUND
        elif writer.needs >= Needs.EVERY_LABEL and without_objects(kept):
            obstacle = INCOMPLETE
        choices.append(Choice(kept, entry, record.digest, reviewed, obstacle))
    return _without_emptied_clips(choices) if writer.joins_frames else choices


def without_objects(result: Result) -> set[str]:
    """The labels that no object has."""
    return set(result.labels) - {found.label for found in result.objects}


def _decided(record: Record, decision: Decision | None, min_score: float | None) -> Result:
    """The result with the decision applied. The labels become the best known, not the model's."""
    entry, result = record.entry, record.result.with_min_score(min_score)
    if entry.labels is not None:
        result = replace(result, labels=tuple(sorted(entry.labels - {*result.dismissed})))
    if decision:
        result = decision.apply(result)
    elif record.checks:
        labels = checked_labels(result.labels, result, record.checks, entry.labels)
        result = replace(with_checks(result, record.checks), labels=labels)
    objects = tuple(found for found in result.objects if found.mask.area)
    return replace(result, objects=objects, doubtful=(), unusual=None)


def _without_emptied_clips(choices: Sequence[Choice]) -> list[Choice]:
    """A clip would pass for empty, if only its empty frames were left."""
    frames = [(c.entry.path.clip, c) for c in choices if isinstance(c.entry.path, Frame)]
    shown = {clip for clip, c in frames if c.result.objects and not c.obstacle}
    why = {clip: c.obstacle for clip, c in frames if c.obstacle and clip not in shown}
    return [replace(c, obstacle=c.obstacle or why.get(file_of(c.entry.path))) for c in choices]


def with_files(
    choices: Sequence[Choice], writer: Writer, decisions: Decisions, progress: Progress
) -> list[Choice]:
    """Settle which pictures are copied, and leave out those that cannot be."""

    def checked(copies: bool) -> list[Choice]:
        done = Workers(usable_cores()).map(
            partial(_with_file, writer, copies, decisions), choices, light=True
        )
        return list(progress.track(done, "Checking pictures", len(choices)))

    if not (writer.copies or writer.unfit):
        return list(choices)
    some = checked(writer.copies)
    return checked(True) if writer.pairs and any(choice.copied for choice in some) else some


def _with_file(writer: Writer, copies: bool, decisions: Decisions, choice: Choice) -> Choice:
    """Outlines must not be paired with a picture that they were not drawn on."""
    path = choice.entry.path
    if choice.obstacle:
        return choice
    if not (copies or isinstance(path, Frame)):
        try:
            if not (writer.unfit and path.is_file() and writer.unfit(path)):
                return choice
        except PictureError:
            return replace(choice, obstacle=_CHANGED)
    if is_unchanged(path, choice.digest, decisions):
        return replace(choice, copied=True)
    return replace(choice, obstacle=_CHANGED if digest_of(path) else MOVED)
