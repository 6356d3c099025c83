"""The audit's figures against the truth of generated jobs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from auditing import auditor_of, generated, record_of, thing
from scipy.stats import betabinom

from benchmarks.audit import simulate
from whatwhere.evaluation.box_metrics import count_right
from whatwhere.outputs.audit.audit import MOST_OBJECTS, MOST_PLACES, Audit, Sampler
from whatwhere.outputs.audit.comparison import Comparison
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.object_sample import BANDS, Tallied, band_of, draw_right
from whatwhere.outputs.audit.place_sample import LEAST_SIDE, MOST_BOXES
from whatwhere.outputs.audit.questions import Answer, AnswerBook
from whatwhere.outputs.audit.threshold import propose, threshold_questions
from whatwhere.outputs.records import Job
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.runtime.parallel import one_thread


@pytest.fixture(autouse=True)
def alone():
    with one_thread():
        yield


def inventory(records, kind="label"):
    job = Job(kind, "deep", tuple(records[0].result.scores), Path())
    return Inventory(job, (Reviewed.of(record, None) for record in records))


def true_figures(records, truth):
    """Precision and recall over all objects, and F1 as a mean over the classes."""
    counts = {label: np.zeros(3) for label in records[0].result.scores}
    for record, label in ((record, label) for record in records for label in counts):
        sides = record.result.objects, truth[record.digest]
        found, true = ([each for each in side if each.label == label] for side in sides)
        counts[label] += len(found), count_right(found, true), len(true)
    found, right, true = np.array(list(counts.values())).T
    return right.sum() / found.sum(), right.sum() / true.sum(), np.mean(2 * right / (found + true))


def audited(records, truth, seed=0, book=None):
    sampler = Sampler(inventory(records), seed)
    return simulate(sampler, auditor_of(records, truth), book or AnswerBook())[0]


def answer(book, questions, auditor):
    for question in questions:
        book.add(question, auditor.answer(question))


JOBS = {
    "whole pictures are right or wrong together": lambda: generated(
        [{"a": 12}] * 60, lambda picture, _: picture % 3 > 0
    ),
    "crowds of very different sizes, half found": lambda: generated(
        [{"a": int(3 * 1.17**n)} for n in range(30)], 0.85, 0.5
    ),
    "a rare class is bad": lambda: generated(
        [{"a": 10, "b": int(n % 4 == 0)} for n in range(80)], lambda _, k: 0.2 + 0.7 * (k == "a")
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_the_intervals_hold_the_truth(job):
    """At 95%, 16 of 20 or more hold in 997 of 1000 tries. At 60% they do in 5 of 100."""
    records, truth = JOBS[job]()
    pool, auditor, true = (
        inventory(records),
        auditor_of(records, truth),
        true_figures(records, truth),
    )
    audits = [simulate(Sampler(pool, seed), auditor, AnswerBook()) for seed in range(20)]
    value, low, high = np.array([audit.measurement.total for audit, _ in audits]).transpose(2, 0, 1)
    assert (((low <= true) & (true <= high)).sum(axis=0) >= 16).all()
    assert np.abs(value.mean(axis=0) - true).max() < 0.04
    assert np.median(high - low, axis=0).max() <= 0.2
    assert max(needed for _, needed in audits) <= 100


@pytest.mark.slow
def test_crowds_that_were_missed_whole_or_nearly_are_not_overlooked():
    """They are few among the many places of the crowds that were found."""
    found = 1, 0, 1, 0.03
    records, truth = generated([{"a": 100}] * 16, 0.95, lambda picture, _: found[picture % 4])
    true = true_figures(records, truth)[1]
    recalls = [audited(records, truth, seed).measurement.total.recall for seed in range(8)]
    assert sum(low <= true <= high for _, low, high in recalls) >= 7
    assert max(abs(each.value - true) for each in recalls) < 0.1


def test_one_class_with_one_score_has_jeffreyss_interval():
    counts, right, wrong = np.zeros((3, 1, BANDS), int)
    counts[0, 9], right[0, 9], wrong[0, 9] = 500, 42, 18
    draws = draw_right(counts, Tallied(right, wrong, 60), np.random.default_rng(0)).sum(axis=(1, 2))
    exact = 42 + betabinom.ppf([0.025, 0.5, 0.975], 440, 42.5, 18.5)
    assert np.quantile(draws, [0.025, 0.5, 0.975]) == pytest.approx(exact, abs=8)


def test_a_band_begins_at_its_threshold():
    assert band_of(np.arange(BANDS + 1) / BANDS).tolist() == [*range(BANDS), BANDS - 1]


def test_a_small_job_is_asked_about_whole_and_is_then_known_exactly():
    records, truth = generated([{"a": 1, "b": 1}] * 9, 0.6, 0.8)
    measured = audited(records, truth).measurement
    assert np.array(measured.total) == pytest.approx(np.c_[(true_figures(records, truth),) * 3])


def test_nothing_right_and_nothing_wrong_are_within_the_intervals():
    none, every = (audited(*generated([{"a": 20}] * 60, right)).measurement for right in (0, 1))
    assert all(each.low == 0 < each.high < 0.1 for each in none.total)
    assert all(0.85 < each.low < each.high == 1 for each in every.total)


def test_a_crowd_is_searched_in_parts_and_one_that_was_missed_whole_in_halves():
    records, truth = generated([{"a": 300}] * 12, 1, lambda picture, _: picture % 2)
    audit = audited(records, truth)
    assert audit.searched.missed.max() <= 10 and audit.searched.shares.min() <= 1 / 32
    assert audit.measurement.total.recall.low < 0.5 < audit.measurement.total.recall.high
    assert audit.tallied.asked <= MOST_OBJECTS and audit.searched.asked <= MOST_PLACES
    for turn in range(len(audit.sampler.places)):
        (x0, y0, x1, y1), boxes = (
            (question := audit.sampler.places.question(turn)).place,
            question.boxes,
        )
        inside = sum(x0 <= b.x0 + 6 < x1 and y0 <= b.y0 + 6 < y1 for _, b in boxes)
        assert inside <= MOST_BOXES or max(x1 - x0, y1 - y0) < 2 * LEAST_SIDE


def test_a_negative_picture_is_searched_only_if_the_model_called_it_so():
    records, _ = generated([{"a": 1}, {}, {}], 1)
    assert [len(Sampler(inventory(records, kind)).places) for kind in ("label", "predict")] == [
        1,
        3,
    ]


def test_answers_of_cannot_tell_measure_nothing():
    sampler, book = Sampler(inventory(generated([{"a": 1}] * 50, 1)[0])), AnswerBook()
    while questions := (audit := Audit(sampler, book)).next_round():
        for question in questions:
            book.add(question, Answer(None))
    assert len(book) == 100 and audit.measurement is None


@pytest.fixture(scope="module")
def two_models():
    """The second has mended the wrong objects of every other picture."""
    records, truth = generated([{"a": 2, "b": 1}] * 120, 0.6)

    def mended(record):
        true = {(*each.box[1::2], each.box.x0 // 20): each for each in truth[record.digest]}
        own = record.result.objects
        objects = (replace(true[(*o.box[1::2], o.box.x0 // 20)], score=o.score) for o in own)
        return replace(record, result=replace(record.result, objects=tuple(objects)))

    return records, [mended(one) if n % 2 else one for n, one in enumerate(records)], truth


def test_answers_on_objects_that_stayed_are_kept_but_measure_nothing_alone(two_models):
    earlier, later, truth = two_models
    book = audited(earlier, truth).book
    assert Audit(Sampler(inventory(later)), book).measurement is None
    before, afresh = len(book), audited(later, truth)
    resumed, fresh = audited(later, truth, book=book), AnswerBook()
    # Old answers may carry it past the end of a round, so a fresh audit is taken just as far.
    sampler, auditor = resumed.sampler, auditor_of(later, truth)
    answer(fresh, sampler.objects.open_questions(fresh, resumed.tallied.asked), auditor)
    answer(fresh, sampler.places.open_questions(fresh, resumed.searched.asked), auditor)
    assert resumed.measurement == Audit(sampler, fresh).measurement
    assert len(book) - before < 0.5 * len(afresh.book)
    assert Audit(Sampler(inventory(earlier)), book).measurement is not None


def test_two_models_are_compared_by_what_came_and_went(two_models):
    earlier, later, truth = two_models
    for old, new in ((earlier, later), (later, earlier), (later, later)):
        audit, comparison = audited(new, truth), Comparison(inventory(new), inventory(old))
        assert (comparison.gains(audit) is None) == (old is not new)
        auditors = auditor_of(new, truth), auditor_of(old, truth)
        for sample, auditor in zip((comparison.came, comparison.went), auditors, strict=True):
            answer(audit.book, sample.open_questions(audit.book, 30), auditor)
        true = np.subtract(true_figures(new, truth), true_figures(old, truth))
        gains = comparison.gains(audit)
        for (value, low, high), gain in zip(gains, true, strict=True):
            assert low - 0.005 <= gain <= high + 0.005 and np.sign(value) == np.sign(gain)
        # Recall and F1 also carry the audit's doubt of how many true objects there are.
        assert gains.precision.margin < 0.03
        for gain, alone in zip(gains, audit.measurement.total, strict=True):
            assert gain.margin < alone.margin / 2
        assert comparison.stayed + len(comparison.came) == 360


@pytest.mark.parametrize(("decided", "best"), [(0.1, 0.5), (0.8, 0.5), (0.5, None)])
def test_a_threshold_is_proposed_only_where_it_gains(decided, best):
    """Objects are right from a score of ½, and wrong below it."""
    rng, records, truth = np.random.default_rng(0), [], {}
    for number in range(100):
        true = [thing("a", cell, rng.uniform(0.5, 1)) for cell in range(2)]
        false = [thing("a", cell, rng.uniform(0.1, 0.5)) for cell in (40, 50)]
        record = record_of(number, ["a"], true, true + false)
        records.append(replace(record, result=record.result.with_min_score(decided)))
        truth[record.digest] = true
    audit = audited(records, truth)
    if decided > 0.5:
        assert propose(audit) is None
    answer(audit.book, threshold_questions(audit), auditor_of(records, truth))
    proposal = propose(audit)
    assert (proposal and proposal.min_score) == (best and pytest.approx(best, abs=0.11))
