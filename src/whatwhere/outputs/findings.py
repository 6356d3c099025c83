"""The three questions that a verdict rests on, each with its answer in words."""

import math
from enum import StrEnum
from typing import NamedTuple

from whatwhere.outputs.assessment import Assessment
from whatwhere.outputs.audit.measurement import Interval, Measurement
from whatwhere.runtime.wording import counted, listed

GOOD, FAIR = 0.8, 0.5
"""The shares that must be right, or found, for each tone."""

LABELS = "Are the labels right on new pictures?"
RIGHT = "Are the objects right?"
MISSED = "Are any missed?"


class Tone(StrEnum):
    """How well something went."""

    GOOD = "good"
    FAIR = "fair"
    POOR = "poor"
    UNKNOWN = "unknown"

    @classmethod
    def of(cls, share: float) -> "Tone":
        if math.isnan(share):
            return cls.UNKNOWN
        percent = round(share, 2)
        return cls.GOOD if percent >= GOOD else cls.FAIR if percent >= FAIR else cls.POOR


class Finding(NamedTuple):
    """A question, and what is known of it."""

    question: str
    tone: Tone
    answer: str

    def __str__(self) -> str:
        return f"{self.question} {self.answer}"


def on_labels(assessment: Assessment) -> Finding:
    """By the lesser of the pictures with exactly their labels, and the labels that are found."""
    record, survey = assessment.record, assessment.survey
    if record is None:
        why = "The model keeps no record of that. `whatwhere evaluate` measures it."
        if survey.job.kind == "label":
            alike = len(survey.job.classes) == 1 and not survey.has_negatives
            why = "Every picture has the same label." if alike else "Too few could be held out."
        return Finding(LABELS, Tone.UNKNOWN, f"Not known. {why}")
    given, found, pictures = sum(record.given), sum(record.found), record.pictures
    tone = Tone.of(min(record.exact / pictures, found / given if given else 1))
    tried = counted(pictures, "picture")
    if survey.bursts and survey.answers:
        tried = counted(pictures, "picture or burst", "pictures or bursts")
    where = "that it had not learned from" if survey.answers else "held out in its training"
    their = "its" if pictures == 1 else "their"
    answer = f"Of {tried} {where}, {record.exact / pictures:.0%} got exactly {their} labels"
    answer += f", and {found / given:.0%} of the labels were found." if given else "."
    if record.like_chance:
        return Finding(LABELS, Tone.POOR, f"{answer} That is no better than chance.")
    if (at := record.weakest) is not None:
        false = record.answered[at] - record.found[at]
        answer += (
            f" The weakest class is {survey.job.classes[at]}: {record.found[at]:,} of "
            f"{record.given[at]:,} found, with {counted(false, 'false alarm')}."
        )
    return Finding(LABELS, tone, answer)


def on_objects(assessment: Assessment) -> Finding:
    """By their precision."""
    total, measured = assessment.total, assessment.measured
    if assessment.all_reviewed:
        return Finding(RIGHT, Tone.GOOD, "You drew or checked them all.")
    if not total.unchecked:
        return Finding(RIGHT, Tone.UNKNOWN, f"No {'other ' * bool(total.vouched)}object was found.")
    own = counted(total.unchecked, "unchecked object" if total.vouched else "object")
    if measured and not math.isnan(measured.total.precision.value):
        return _measured(RIGHT, measured, 0, "of the objects found are right", "are wrong")
    answer = f"Not known. The model found {own}"
    if assessment.survey.job.calibrated and on_labels(assessment).tone is not Tone.POOR:
        answer += (
            f", and its own scores suggest that {total.estimate:.0%} are right. That is an "
            "estimate, and can be far too high"
        )
    return Finding(RIGHT, Tone.UNKNOWN, f"{answer}.")


def on_misses(assessment: Assessment) -> Finding:
    """By their recall."""
    total, measured = assessment.total, assessment.measured
    if assessment.all_reviewed:
        return Finding(MISSED, Tone.GOOD, "You have looked at every picture.")
    if measured and math.isnan(measured.total.recall.value):
        return Finding(MISSED, Tone.UNKNOWN, "No true object was seen, found or missed.")
    if measured:
        return _measured(MISSED, measured, 1, "of the true objects are found", "are missed")
    answer = "Not known."
    if total.unoutlined:
        labels = counted(total.labels, "label")
        answer = f"Not known how many. For {total.unoutlined:,} of {labels}, nothing was found."
    return Finding(MISSED, Tone.UNKNOWN, answer)


def with_limits(interval: Interval, unit: str = "%") -> str:
    """As in "70% (62% to 78%)"."""
    if math.isnan(interval.value):
        return "–"
    value, low, high = (f"{100 * share:.0f}{unit}" for share in interval)
    return value if low == high else f"{value} ({low} to {high})"


def _measured(question: str, measured: Measurement, figure: int, good: str, bad: str) -> Finding:
    """A rare class hardly moves the share of all objects, so one that surely fails is named."""
    share = measured.total[figure]
    tone, answer = Tone.of(share.value), f"Measured: {with_limits(share)} {good}."
    failing = [label for label, own in measured.classes.items() if own[figure].high < FAIR]
    if failing and tone is not Tone.POOR:
        return Finding(question, Tone.FAIR, f"{answer} But most of {listed(failing, 5)} {bad}.")
    return Finding(question, tone, answer)
