import json
from pathlib import Path

import numpy as np
import pytest
from colours import COLOURS, QUICK, Colours, write_colours

import whatwhere
from whatwhere.model.decision import DecisionRule
from whatwhere.model.operating_point import at_threshold, limit_for_false_alarms, limit_for_recall

STORED = Path(__file__).parents[1] / "stored"


def faint(count, seed):
    """Bad parts from faint to plain red, and good ones with a faint stain."""
    rng = np.random.default_rng(seed)
    reds = [(rng.uniform(10, 90), "red") for _ in range(count)]
    stains = [(rng.uniform(0, 30), "") for _ in range(count)]
    return [((round(130 + 1.0 * r), *[round(130 - r)] * 2), label) for r, label in reds + stains]


@pytest.fixture
def table(colours, tmp_path):
    return write_colours(tmp_path / "data", faint(40, 0))


@pytest.fixture
def new(tmp_path):
    return write_colours(tmp_path / "new", faint(39, 1), seed=1000)


def counts(model, table):
    """The bad parts with no label, and the good ones with one."""
    labelled = [bool(result.labels) for result in model.predict(table, jobs=1)]
    return labelled[:39].count(False), labelled[39:].count(True)


@pytest.mark.parametrize("count", [19, 39, 200])
def test_the_limits_keep_their_promise_on_new_scores(count):
    draws = np.random.default_rng(0).random((2000, count))
    alarms = 1 - np.mean([limit_for_false_alarms(scores, 0.1) for scores in draws])
    misses = np.mean([limit_for_recall(scores, 0.9) for scores in draws])
    assert (alarms, misses) == pytest.approx((0.1, 0.1), abs=0.005)


def test_a_threshold_above_a_half_is_not_undone_by_the_best_class():
    rule, probabilities = DecisionRule(True, np.full(2, 0.5)), np.array([[0.4, 0.3], [0.7, 0.1]])
    assert at_threshold(rule, 0.5).decide(probabilities).any(axis=1).tolist() == [True, True]
    assert not at_threshold(rule, 0.8).decide(probabilities).any()


def test_tuning_by_the_record_is_training_with_that_recall(table, colours, tmp_path, cli):
    whatwhere.train(table, tmp_path / "plain", **QUICK)
    trained = whatwhere.train(table, recall=0.95, **QUICK)
    colours.clear()
    done = cli("tune", tmp_path / "plain", "-o", tmp_path / "tuned", "--recall", 0.95, "--json")
    said, tuned = json.loads(done.out), whatwhere.load(tmp_path / "tuned").predictor.rule
    assert (colours, said["held_out"], said["pictures"]) == ([], True, 80)
    assert tuned.thresholds == pytest.approx(trained.predictor.rule.thresholds)
    missed = said["errors"]["missed:red"]
    assert missed["before"] > missed["after"] == 1
    assert missed["interval"] == pytest.approx([0.44, 12.88], abs=0.01)


@pytest.mark.parametrize(
    ("aim", "place", "expected"),
    [({"recall": 0.95}, 0, 1), ({"false_alarms": 0.025}, 1, 0), ({"false_alarms": 0.5}, 1, 19)],
)
def test_the_figures_are_what_the_saved_model_answers(aim, place, expected, table, new, tmp_path):
    model = whatwhere.train(table, **QUICK)
    tuning = whatwhere.tune(model, new, tmp_path / "tuned", jobs=1, **aim).tuning
    after = counts(whatwhere.load(tmp_path / "tuned"), new)
    assert after[place] == expected != counts(model, new)[place]
    for errors, made in ((tuning.before, counts(model, new)), (tuning.after, after)):
        assert (errors["missed:red"].part, errors["good_failed"].part) == made
    results = whatwhere.load(tmp_path / "tuned").predict(new, jobs=1)
    passed = [result.decision == "pass" for result in results]
    assert tuning.after["bad_passed"] == (sum(passed[:39]), 39)
    assert tuning.after["good_not_passed"] == (39 - sum(passed[39:]), 39)
    assert "95% interval" in str(tuning)


def test_tuning_again_forgets_the_earlier_aim(table):
    model = whatwhere.train(table, **QUICK)
    rules = [
        whatwhere.tune(start, recall=0.9).predictor.rule
        for start in (model, whatwhere.tune(model, false_alarms=0))
    ]
    assert rules[0] == rules[1]


def test_training_pictures_give_way_to_the_record_and_too_few_are_named(table):
    tuning = whatwhere.tune(whatwhere.train(table, **QUICK), table, recall=0.99, jobs=1).tuning
    assert tuning.held_out
    assert "Learned from, so left out: 80 pictures." in tuning.notes
    assert "red (40). It takes 99" in tuning.notes[-1]


def test_a_model_of_good_pictures_moves_its_limit_on_unusual(colours, new, tmp_path, monkeypatch):
    monkeypatch.setattr(Colours, "check_labels", lambda *_: None)
    good = write_colours(tmp_path / "good", faint(40, 0)[40:])
    model = whatwhere.train(good, **QUICK)

    def held(model):
        decisions = [result.decision for result in model.predict(new, jobs=1)]
        assert set(decisions) == {"pass", "hold"}
        return decisions[:39].count("hold"), decisions[39:].count("hold")

    whatwhere.tune(model, out=tmp_path / "loose", false_alarms=0.5)
    assert held(model)[1] < 8 < 12 < held(whatwhere.load(tmp_path / "loose"))[1] < 28
    assert held(whatwhere.tune(model, new, recall=0.95, jobs=1))[0] == 38
    with pytest.raises(whatwhere.WhatwhereError, match="Give DATA"):
        whatwhere.tune(model, recall=0.9)


def test_a_model_with_no_record_needs_data(tmp_path, cli):
    old = STORED / "format-4/bag.whatwhere"
    done = cli("tune", old, "-o", tmp_path / "tuned", "--recall", 0.9)
    assert (done.code, "tune MODEL DATA" in done.err) == (1, True)
    assert not (tmp_path / "tuned").exists()
    data = old.with_name("labels.csv")
    done = cli("tune", old, data, "-o", tmp_path / "tuned", "--false-alarms", 0.5, "-j1")
    tuned = whatwhere.load(tmp_path / "tuned").predictor
    assert (tuned.rule.thresholds.max() < 0.5, tuned.exemplars) == (True, ())
    assert "no record of its training pictures" in done.out
    assert "no crops" in done.out


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ([], 2, "either"),
        (["--recall", 0.9, "--false-alarms", 0.1], 2, "either"),
        (["--recall", 95], 2, "share"),
        (["--false-alarms", 5], 2, "share"),
        (["--false-alarms", 0.1], 1, "negative pictures"),
    ],
)
def test_an_aim_that_cannot_be_met_is_refused(options, code, said, colours, tmp_path, cli):
    table = write_colours(tmp_path / "data", [(colour, colour) for colour in COLOURS] * 6)
    whatwhere.train(table, tmp_path / "model", **QUICK)
    done = cli("tune", tmp_path / "model", "-o", tmp_path / "tuned", *options)
    assert (done.code, said in done.err) == (code, True)


def test_good_pictures_are_never_taken_for_a_new_defect(table, tmp_path):
    folders = write_colours(tmp_path / "new", [("red", "red"), ("", "fine")] * 3, seed=1000)
    model = whatwhere.train(table, **QUICK)
    with pytest.raises(whatwhere.WhatwhereError, match="--background"):
        whatwhere.tune(model, folders, recall=0.9, jobs=1)
    assert (
        whatwhere.tune(model, folders, recall=0.9, background="fine", jobs=1).tuning.pictures == 6
    )
