"""The answer to "can I use these outlines?", in the words that the terminal and the report share.

Commands stand between backticks.
"""

import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from whatwhere.model.held_out import STRANGERS
from whatwhere.outputs.assessment import FEWEST_CHECKED, Assessment, Counts, Share
from whatwhere.outputs.survey import Survey
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

# The shares that must be right, and that must be found, for a verdict of good and of fair.
GOOD, FAIR = (0.8, 0.7), (0.5, 0.3)

UNUSUAL = 0.95
"""The score from which a picture is counted as unusual. One good picture in twenty reaches it."""


class Tone(StrEnum):
    """How well the job went."""

    GOOD = "good"
    FAIR = "fair"
    POOR = "poor"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class JobVerdict:
    """What a user should know first.

    Attributes:
        evidence: The figures behind the headline, and where they come from.
        cautions: What cannot be relied on.
        advice: What to do next.
        alarming: The results are of no use, so even a quiet job says so.
    """

    tone: Tone
    headline: str
    evidence: tuple[str, ...]
    cautions: tuple[str, ...]
    advice: str
    alarming: bool = False

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.evidence, *self.cautions, f"Next: {self.advice}"])

    def tell(self, progress: Progress) -> None:
        """Say it, or warn of it."""
        (progress.warn if self.alarming else progress.say)(str(self))


class _Reading(NamedTuple):
    tone: Tone
    headline: str
    advice: str


def verdict_on(survey: Survey, assessment: Assessment, out: Path) -> JobVerdict:
    """Judge a job whose folder is ``out``."""
    folder = typed(out)
    if not survey.job.classes:
        return _without_classes(survey, out)
    total = assessment.total
    measured = max(total.found, total.true) >= FEWEST_CHECKED
    # Examples can teach outlines where the labels alone teach nothing.
    alarming = assessment.learned_nothing and not (measured and _tone(total) is not Tone.POOR)
    if alarming:
        reading = _nothing_learned(survey)
    elif not total.unchecked and (total.vouched or not measured):
        reading = _nothing_to_judge(survey, total, folder)
    elif measured or assessment.probable:
        reading = _graded(survey, total, folder, measured=measured)
    else:
        reading = _Reading(
            Tone.UNKNOWN,
            "It is not known yet how many of the outlines are right.",
            f"look through the report's galleries, or check some pictures with {_review(folder)}. "
            f"After that, `whatwhere report {folder}` measures how many were right.",
        )
    evidence = tuple(_evidence(assessment, alarming=alarming))
    cautions = () if alarming else tuple(_cautions(survey, assessment))
    return JobVerdict(reading.tone, reading.headline, evidence, cautions, reading.advice, alarming)


def typed(path: Path) -> str:
    """A path as it is typed in this system's terminal."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(path)])


def _tone(total: Counts, *, measured: bool = True) -> Tone:
    right = total.precision.value if measured else total.estimate
    found = total.recall.value if measured else total.outlined.value
    for tone, (least_right, least_found) in ((Tone.GOOD, GOOD), (Tone.FAIR, FAIR)):
        if right >= least_right and found >= least_found:
            return tone
    return Tone.POOR


def _graded(survey: Survey, total: Counts, folder: str, *, measured: bool) -> _Reading:
    tone = _tone(total, measured=measured)
    which, are = (
        ("outlines that were checked", "were") if measured else ("outlines", "are probably")
    )
    rest = "were" if measured else "are"
    headlines = {
        Tone.GOOD: f"Most of the {which} {are} right.",
        Tone.FAIR: f"Many of the {which} {are} right, and many {rest} wrong or missing.",
        Tone.POOR: f"Most of the {which} {are} wrong or missing.",
    }
    again = ", and run this job again to learn from them" if survey.job.kind == "label" else ""
    advice = {
        Tone.GOOD: f"take them with `whatwhere export {folder} --format coco`, "
        f"or first check the least sure with {_review(folder)}.",
        Tone.FAIR: f"correct the least sure pictures with {_review(folder)}{again}.",
        Tone.POOR: f"do not use them as they are. Correct a few pictures of each class with "
        f"{_review(folder)}{again}.",
    }
    return _Reading(tone, headlines[tone], advice[tone])


def _nothing_learned(survey: Survey) -> _Reading:
    if survey.job.kind != "label":
        return _Reading(
            Tone.POOR,
            "The model does no better than chance on these pictures.",
            "check that the labels belong to these pictures. If they do, train again with some "
            "pictures like them.",
        )
    return _Reading(
        Tone.POOR,
        "Nothing was learned from these labels. Do not use the outlines or the model.",
        "check that the labels belong to these pictures, and that the things are large enough "
        "to be seen. If both hold, add pictures, or give a few outlines with `--examples`.",
    )


def _nothing_to_judge(survey: Survey, total: Counts, folder: str) -> _Reading:
    if total.vouched and not total.unoutlined:
        advice = f"take them with `whatwhere export {folder} --format coco`."
        return _Reading(Tone.GOOD, "Every outline was drawn or checked by you.", advice)
    if total.doubtful:
        advice = f"pick the right ones among the doubtful candidates, with {_review(folder)}."
    elif survey.job.kind == "label":
        advice = f"see whether the things are large enough to be seen, with {_review(folder)}."
    else:
        advice = "if you expected some, look at the near misses in the report."
    other = "other " if total.vouched else ""
    return _Reading(Tone.UNKNOWN, f"No {other}object was outlined.", advice)


def _evidence(assessment: Assessment, *, alarming: bool) -> Iterator[str]:
    total = assessment.total
    if total.found or total.true:
        yield _measurement(total)
    if alarming:
        yield (
            "On pictures that it had not learned from, the model ranks the right labels no higher "
            "than chance would. So the scores of its outlines mean nothing, however high."
        )
        return
    own, sentences = counted(total.unchecked, "unchecked object" if total.vouched else "object"), []
    if total.unchecked and assessment.probable:
        sentences.append(
            f"Estimated from the model's own scores: of {own}, expect about {total.estimate:.0%} "
            "to be right."
        )
    elif total.unchecked:
        sentences.append(
            f"The model found {own}. Its scores only rank the outlines: a high one does not mean "
            "that an outline is right."
        )
    if total.unoutlined:
        labels = counted(total.labels, "label")
        sentences.append(f"For {total.unoutlined:,} of {labels}, nothing was found.")
    if total.doubtful:
        sentences.append(
            f"Kept only for the review: {counted(total.doubtful, 'doubtful candidate')}."
        )
    if sentences:
        yield " ".join(sentences)


def _measurement(total: Counts) -> str:
    def of(share: Share, whole: str, what: str) -> str:
        (low, high), were = share.interval, "was" if share.part == 1 else "were"
        return f"{share.part:,} of {whole} {were} {what} (so likely {low:.0%} to {high:.0%})"

    right = "the model had found no object"
    if total.found:
        right = of(total.precision, f"the model's {counted(total.found, 'object')}", "right")
    found = "there was nothing to find"
    if total.true:
        found = of(total.recall, f"{total.recall.whole:,} of yours", "found")
    return (
        f"Measured on the pictures that you drew or checked: {right}, and {found}. "
        "If those were the least sure pictures, the rest may be better."
    )


def _cautions(survey: Survey, assessment: Assessment) -> Iterator[str]:
    if assessment.learned_nothing:
        yield "The model is no better than chance at telling which labels a picture has."
    elif assessment.unlearned:
        yield (
            f"The model tells these classes from the rest no better than chance, so do not trust "
            f"their scores: {listed(assessment.unlearned)}."
        )
    if not survey.has_negatives:
        yield STRANGERS


def _without_classes(survey: Survey, out: Path) -> JobVerdict:
    """A model of good pictures alone, which only says how unusual a picture is."""
    is_label_job = survey.job.kind == "label"
    tried = ~(survey.known & is_label_job)
    if not tried.any():
        good = counted(len(survey), "good picture looks", "good pictures look")
        return JobVerdict(
            Tone.UNKNOWN,
            f"The model learned what {good} like.",
            ("It has seen no defect, so it is not known how well it finds them.",),
            (),
            "see in the report whether the most unusual of them are really good, and then try new "
            f"pictures with `whatwhere predict {typed(out / 'model.whatwhere')} PICTURES -o OUT`.",
        )
    count, unusual = int(tried.sum()), int((survey.unusual[tried] >= UNUSUAL).sum())
    which = counted(count, "unlabelled picture" if is_label_job else "picture")
    return JobVerdict(
        Tone.UNKNOWN,
        f"Unusual: {unusual:,} of {which}.",
        (
            f"Each looks less ordinary than {UNUSUAL:.0%} of the good pictures that the model was "
            f"checked on. If all were good, about {round(count * (1 - UNUSUAL)):,} would.",
        ),
        (),
        "look at the most unusual ones in the report, or sort pictures.csv by `unusual`.",
    )


def _review(folder: str) -> str:
    return f"`whatwhere review {folder}`"
