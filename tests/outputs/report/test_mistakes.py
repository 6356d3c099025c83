import numpy as np
import pytest

from whatwhere.model.decision import DecisionRule
from whatwhere.model.operating_point import at_threshold
from whatwhere.outputs.report.mistakes import (
    MOST_CONFUSED,
    NONE,
    calibration,
    confusion,
    highest_thresholds,
    tradeoff,
)


def test_confusion_counts_swaps_misses_and_false_alarms():
    given = np.array([[1, 0], [1, 0], [1, 1], [0, 0], [0, 0]], bool)
    answers = np.array([[1, 0], [0, 1], [1, 0], [1, 0], [0, 0]], bool)
    table = confusion(["cat", "dog"], given, answers)
    assert table.names == ["cat", "dog", NONE]
    assert table.counts.tolist() == [[2, 1, 0], [0, 0, 1], [1, 0, 1]]


def test_of_many_classes_the_most_confused_are_shown():
    truth = np.repeat(np.arange(60), 5)
    answers = truth.copy()
    answers[truth == 41], answers[0] = 17, 30
    rows = np.eye(60, dtype=bool)
    table = confusion(list(map(str, range(60))), rows[truth], rows[answers])
    assert len(rows) > MOST_CONFUSED
    assert (table.names, table.whole) == (["41", "17", "0", "30"], False)
    assert table.counts[0].tolist() == [0, 5, 0, 0]


def test_honest_probabilities_lie_on_the_diagonal():
    rng = np.random.default_rng(0)
    probabilities = rng.random((20_000, 1))
    bins = calibration(rng.random((20_000, 1)) < probabilities, probabilities)
    assert sum(found.answers for found in bins) == 20_000
    assert [b.right for b in bins] == pytest.approx([b.confidence for b in bins], abs=0.04)


def test_with_several_labels_a_picture_every_class_is_calibrated():
    given, probabilities = np.array([[True, False]]), np.array([[0.95, 0.75]])
    assert calibration(given, probabilities) == [(0.95, 1, 1)]
    assert calibration(given, probabilities, exclusive=False) == [(0.75, 0, 1), (0.95, 1, 1)]


@pytest.mark.parametrize("exclusive", [False, True])
def test_the_tradeoff_is_what_the_rule_would_answer_at_each_threshold(exclusive):
    rng = np.random.default_rng(0)
    given, probabilities = rng.random((200, 4)) < 0.3, rng.dirichlet([1, 1, 1, 1, 2], 200)[:, :4]
    probabilities, rule = probabilities.round(2), DecisionRule(exclusive, np.full(4, 0.5))
    reach = highest_thresholds(probabilities, rule.decide(probabilities), rule)
    for point in tradeoff(given, reach):
        answers = at_threshold(rule, point.threshold).decide(probabilities)
        assert point.missed == ((given & ~answers).sum(), given.sum())
        good = answers[~given.any(axis=1)]
        assert point.false_alarms == (good.any(axis=1).sum(), len(good))


def test_without_negatives_false_alarms_are_of_all_pictures():
    [point, *_] = tradeoff(np.eye(2, dtype=bool), np.array([[0.9, 0.1], [0, 0.9]]))
    assert point.false_alarms == (1, 2)


def test_no_threshold_gives_a_label_to_a_picture_that_was_refused():
    probabilities, answered = np.array([[0.9, 0.1]] * 2), np.array([[1, 0], [0, 0]], bool)
    reach = highest_thresholds(probabilities, answered, DecisionRule(True, np.full(2, 0.5)))
    assert reach.tolist() == [[0.9, 0.1], [0, 0]]
