import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whatwhere.model.decision import (
    DecisionRule,
    doubt,
    fit_rule,
    quantiles,
    share_below,
    upper_limit,
)


def test_a_picture_torn_between_classes_gets_the_best_unless_it_is_none_or_strange():
    rule = DecisionRule(True, np.full(3, 0.5), ood_limit=1)
    probabilities = np.array([[0.3, 0.4, 0.2], [0.1, 0.2, 0.1], [0.9, 0.1, 0]])
    given = rule.decide(probabilities, np.array([0, 0, 2]))
    assert given.tolist() == [[False, True, False], [False] * 3, [False] * 3]


def test_recall_holds_on_new_pictures():
    rng, targets = np.random.default_rng(0), np.ones((99, 1), bool)
    options = {"exclusive": False, "negatives": True, "recall": 0.95}
    rules = [fit_rule(rng.random((99, 1)), np.zeros(99), targets, **options) for _ in range(300)]
    assert 0.948 <= np.mean([1 - rule.thresholds[0] for rule in rules]) <= 0.965


@pytest.mark.parametrize("count", [10, 30, 500])
def test_the_limit_keeps_its_share_of_new_values(count):
    rng = np.random.default_rng(0)
    limits = np.array([upper_limit(rng.exponential(size=count), 0.98) for _ in range(400)])
    assert np.mean(1 - np.exp(-limits)) == pytest.approx(0.98, abs=0.005)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=20), st.integers(-99, 99))
def test_shares_rise_strictly_between_0_and_1(values, value):
    ordered = quantiles(np.array(values))
    assert 0 < share_below(value, ordered) < share_below(value + 1, ordered) < 1


def test_quantiles_are_bounded_and_keep_the_shares():
    ordered = quantiles(np.random.default_rng(0).random(50_000))
    assert len(ordered) == 1000
    assert share_below(0.9, ordered) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("given", "exclusive", "against"),
    [([1, 0], True, 0.9), ([0, 0], True, 0.8), ([0, 1], True, 0.3), ([1, 1], False, 0.9)],
)
def test_doubt_is_the_chance_against_the_given_labels(given, exclusive, against):
    suggested, score = doubt(np.array([0.1, 0.7]), np.array(given, bool), exclusive=exclusive)
    assert (suggested.tolist(), score) == ([False, True], pytest.approx(against))
