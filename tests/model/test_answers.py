from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from whatwhere.data.targets import Targets
from whatwhere.methods.method import Scores
from whatwhere.model.answers import Answers, bags_of
from whatwhere.model.held_out import HeldOut, pack_scores


def answers(rng, each, signal, classes=3):
    given = np.eye(classes, dtype=bool).repeat(each, axis=0)
    return Answers(given, given, rng.normal(size=given.shape) + np.multiply(signal, given))


def test_the_aurocs_are_scikit_learns():
    some = answers(np.random.default_rng(0), 20, 1)
    tied = Answers(some.given, some.given, some.probabilities.round())
    assert tied._aurocs[0] == pytest.approx(
        roc_auc_score(tied.given, tied.probabilities, average=None)
    )


@pytest.mark.parametrize("each", [6, 30, 200])
def test_noise_is_nearly_always_called_nothing_and_a_clear_signal_never(each):
    rng = np.random.default_rng(0)
    assert sum(answers(rng, each, 0).learned_nothing for _ in range(100)) >= 96
    assert not any(answers(rng, each, 2.5).learned_nothing for _ in range(100))


def test_one_class_can_fail_alone_and_too_few_pictures_fail_none():
    rng = np.random.default_rng(0)
    partly = answers(rng, 30, [3, 0, 3])
    assert (partly.unlearned.tolist(), partly.learned_nothing) == ([False, True, False], False)
    for few in (answers(rng, 2, -3, classes=2), answers(rng, 30, 0, classes=1)):
        assert not few.learned_nothing and not few.unlearned.any()


def test_a_burst_is_one_row_that_shows_what_any_of_its_pictures_shows():
    given, answered = np.array([[1], [0], [1]], bool), np.array([[0], [0], [1]], bool)
    pooled = Answers.of(given, answered, np.array([[0.1], [0.2], [0.7]]), bags_of(["a", None, "a"]))
    assert (len(pooled), pooled.exact, pooled.probabilities.tolist()) == (2, 1, [[0.7], [0.2]])


def held_out(matrix, logits):
    training = SimpleNamespace(targets=Targets.all_known(matrix), folds=np.arange(len(matrix)) % 5)
    scores = [Scores(row, 0.0, float(at)) for at, row in enumerate(logits)]
    return HeldOut.of(pack_scores(scores, matrix.shape[1]), training)


@pytest.mark.parametrize("classes", [(), ("cat",)])
def test_labels_that_are_all_alike_get_no_figures(classes):
    alike = held_out(np.ones((10, len(classes)), bool), np.zeros((10, len(classes))))
    warning = "With no negative pictures, the model may give a label to a picture of anything."
    assert list(alike.findings(classes, None)) == [warning] * len(classes)
    assert not alike.targets.matrix.any()
    assert len(alike.negative_anomaly_scores()) == (0 if classes else 10)


def test_the_findings_count_a_burst_once():
    matrix = np.array([[True]] * 20 + [[False]] * 10)
    seen = held_out(matrix, np.array([[9.0], [-9.0]] * 10 + [[-9.0]] * 10))
    bursts = [f"burst {at // 2}" for at in range(20)] + [None] * 10
    [finding] = seen.findings(["cat"], None, bursts)
    assert "of 20 pictures or bursts" in finding
