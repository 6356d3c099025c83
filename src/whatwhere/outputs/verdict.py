"""The answer to "can I use these outlines?", in the words that the terminal and the report share.

Commands stand between backticks.
"""

import math
import os
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from whatwhere.model.held_out import STRANGERS
from whatwhere.outputs.assessment import FEWEST_CHECKED, Assessment
from whatwhere.outputs.audit.measurement import Measurement
from whatwhere.outputs.findings import (
    FAIR,
    LABELS,
    MISSED,
    RIGHT,
    Finding,
    Tone,
    on_labels,
    on_misses,
    on_objects,
    with_limits,
)
from whatwhere.outputs.survey import Survey
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

UNUSUAL = 0.95
"""The score from which a picture is counted as unusual. One good picture in twenty reaches it."""

_FAULTS = {
    (RIGHT, Tone.POOR): "Most of the objects found are wrong.",
    (MISSED, Tone.POOR): "Most of the true objects are missed.",
    (LABELS, Tone.POOR): "On new pictures, the model's labels are mostly wrong or missing.",
    (RIGHT, Tone.FAIR): "Many of the objects found are wrong.",
    (MISSED, Tone.FAIR): "Many of the true objects are missed.",
    (LABELS, Tone.FAIR): "On new pictures, the model's labels are often wrong or missing.",
}


@dataclass(frozen=True)
class JobVerdict:
    """What a user should know first.

    Attributes:
        evidence: More figures, and where they come from.
        cautions: What cannot be relied on.
        advice: What to do next.
        findings: The tone is that of the weakest.
        alarming: The results are of no use, so even a quiet job says so.
    """

    tone: Tone
    headline: str
    evidence: tuple[str, ...]
    cautions: tuple[str, ...]
    advice: str
    findings: tuple[Finding, ...] = ()
    alarming: bool = False

    def __str__(self) -> str:
        lines = *map(str, self.findings), *self.evidence, *self.cautions
        return "\n".join([self.headline, *lines, f"Next: {self.advice}"])

    def tell(self, progress: Progress) -> None:
        """Say it, or warn of it."""
        (progress.warn if self.alarming else progress.say)(str(self))

    def repeat_if_bad(self, progress: Progress) -> None:
        """Warn of the headline, and of the findings that it rests on."""
        if self.tone is Tone.POOR:
            reasons = [str(each) for each in self.findings if each.tone is Tone.POOR]
            progress.warn("\n".join([f"The verdict on these results: {self.headline}", *reasons]))


class _Reading(NamedTuple):
    tone: Tone
    headline: str
    advice: str


def verdict_on(assessment: Assessment, out: Path) -> JobVerdict:
    """Judge a job whose folder is ``out``."""
    if not assessment.survey.job.classes:
        return _without_classes(assessment.survey, out)
    findings = on_labels(assessment), on_objects(assessment), on_misses(assessment)
    alarming = assessment.learned_nothing and not _has_fair_objects(assessment, *findings[1:])
    if alarming:
        reading = _nothing_learned(assessment.survey)
    else:
        reading = _weakest(assessment, *findings, typed(out))
    evidence = tuple(_evidence(assessment))
    cautions = () if alarming else tuple(_cautions(assessment))
    tone, headline, advice = reading
    return JobVerdict(tone, headline, evidence, cautions, advice, findings, alarming)


def typed(path: Path) -> str:
    """A path as it is typed in this system's terminal."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(path)])


def _has_fair_objects(assessment: Assessment, *findings: Finding) -> bool:
    """Examples can teach outlines where the labels alone teach nothing."""
    if assessment.measured or assessment.all_reviewed:
        return all(each.tone is not Tone.POOR for each in findings)
    total = assessment.total
    return total.found >= FEWEST_CHECKED and total.right >= FAIR * total.found


def _weakest(
    assessment: Assessment, labels: Finding, right: Finding, missed: Finding, folder: str
) -> _Reading:
    """What is not known of the objects is weaker than fair. Labels may be beyond checking."""
    tones = [right.tone, missed.tone, Tone.GOOD if labels.tone is Tone.UNKNOWN else labels.tone]
    tone = min(tones, key=[Tone.POOR, Tone.UNKNOWN, Tone.FAIR, Tone.GOOD].index)
    weakest = (right, missed, labels)[tones.index(tone)]
    is_known = assessment.measured or assessment.all_reviewed
    audit = f"measure the objects in a few minutes, with `whatwhere audit {folder}`."
    export = f"`whatwhere export {folder} --format coco`"
    if tone is Tone.GOOD:
        headline = "Most of the objects are right, and few are missed."
        if assessment.all_reviewed:
            headline = "Every outline was drawn or checked by you."
        return _Reading(tone, headline, f"take them with {export}.")
    if tone is Tone.UNKNOWN and not assessment.total.unchecked:
        return _nothing_found(assessment, folder)
    if tone is Tone.UNKNOWN:
        headline = "It is not known yet whether the objects are right, or how many are missed."
        return _Reading(tone, headline, audit)
    learns = assessment.survey.job.kind == "label"
    if weakest is not labels:
        advice = f"correct them with {_review(folder)}{', and press Learn there' * learns}."
        advice = f"do not use them as they are, but {advice}" if tone is Tone.POOR else advice
    else:
        more = "add pictures of the weakest classes, or give a few outlines with `--examples`."
        advice = f"these objects can be taken with {export}." if is_known else audit
        if Tone.FAIR in (right.tone, missed.tone):
            advice = f"correct the objects with {_review(folder)}."
        advice += f" Before you trust the model with new pictures, {more}"
    return _Reading(tone, _FAULTS[weakest.question, tone], advice)


def _nothing_learned(survey: Survey) -> _Reading:
    if survey.job.kind == "label":
        return _Reading(
            Tone.POOR,
            "Nothing was learned from these labels. Do not use the outlines or the model.",
            "check that the labels belong to these pictures, and that the things are large enough "
            "to be seen. If both hold, add pictures, or give a few outlines with `--examples`.",
        )
    if not survey.answers:
        return _Reading(
            Tone.POOR,
            "The model learned nothing from its labels. Do not use these answers.",
            "train it again, with more pictures or with a few outlines as `--examples`.",
        )
    return _Reading(
        Tone.POOR,
        "The model does no better than chance on these pictures.",
        "check that the labels belong to these pictures. If they do, train again with some "
        "pictures like them.",
    )


def _nothing_found(assessment: Assessment, folder: str) -> _Reading:
    if assessment.total.doubtful:
        advice = f"pick the right ones among the doubtful candidates, with {_review(folder)}."
    elif assessment.survey.job.kind == "label":
        advice = f"see whether the things are large enough to be seen, with {_review(folder)}."
    else:
        advice = "if you expected some, look at the near misses in the report."
    other = "other " if assessment.total.vouched else ""
    return _Reading(Tone.UNKNOWN, f"No {other}object was outlined.", advice)


def _evidence(assessment: Assessment) -> Iterator[str]:
    total = assessment.total
    if assessment.measured:
        yield _measurement(assessment, assessment.measured)
    elif assessment.audit_begun and not assessment.all_reviewed:
        yield (
            "The audit does not measure these objects yet. It was left early, or they have changed "
            "since. It will ask only what it has no answer to."
        )
    elif (total.found or total.true) and not assessment.all_reviewed:
        yield (
            f"On the pictures that you drew or checked, the model had {total.right:,} right of "
            f"{counted(total.found, 'object')}, and you had {total.true:,}. Those pictures are no "
            "random sample, so the rest may be far better or worse."
        )
    if total.doubtful:
        yield f"Kept only for the review: {counted(total.doubtful, 'doubtful candidate')}."


def _measurement(assessment: Assessment, measured: Measurement) -> str:
    sentences = []
    if not math.isnan(measured.total.f1.value):
        mean = ", as a mean over the classes," * (len(measured.classes) > 1)
        sentences.append(f"F1{mean} is {with_limits(measured.total.f1, '')}.")
    if weakest := measured.weakest:
        f1 = with_limits(measured.classes[weakest].f1, "")
        sentences.append(f"The weakest objects are those of {weakest}, with {f1}.")
    if not measured.objects + measured.places:
        return " ".join([*sentences, "These figures come from the true boxes."])
    reviewed = (assessment.survey.vouched | assessment.survey.rejected).any()
    sentences.append(
        f"The audit asked about {counted(measured.objects, 'object')} and "
        f"{counted(measured.places, 'place')}, picked at random"
        f"{' from the pictures that you have not reviewed' * bool(reviewed)}. "
        "The limits hold the true figure 19 times in 20."
    )
    if measured.unsure:
        sentences.append(f"It leaves out {measured.unsure:,} more that you could not tell.")
    if not assessment.audit_ended:
        sentences.append("A few more answers would narrow them.")
    return " ".join(sentences)


def _cautions(assessment: Assessment) -> Iterator[str]:
    if assessment.unlearned and not assessment.learned_nothing:
        yield (
            f"The model tells these classes from the rest no better than chance, so do not trust "
            f"their scores: {listed(assessment.unlearned)}."
        )
    if not assessment.survey.has_negatives:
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
