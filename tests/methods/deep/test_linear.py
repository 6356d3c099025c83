import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from whatwhere.arrays import unit
from whatwhere.data.targets import Targets
from whatwhere.methods.deep import linear
from whatwhere.methods.deep.classify.stacking import fit_weights
from whatwhere.methods.deep.linear import fit_noisy_or, fit_sigmoids, fit_softmax, logits_of

PENALTY = 0.1


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(linear, "ROWS_AT_ONCE", 64)


@pytest.fixture
def blobs():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    return unit(rng.normal(1, 1, (200, 6)) + np.eye(6)[labels]), labels


def peer(rows, **options):
    """Its loss is a sum, and its features are not stretched."""
    return LogisticRegression(C=linear.GAIN**2 / (PENALTY * rows), tol=1e-8, **options)


def test_softmax_matches_scikit_learn(blobs):
    features, labels = blobs
    weights = np.random.default_rng(1).uniform(0.2, 2, 200)
    model = fit_softmax(features, labels, 3, weights, penalty=PENALTY, steps=200)
    expected = peer(weights.sum()).fit(features, labels, weights).predict_proba(features)
    np.testing.assert_allclose(softmax(logits_of(features, model), axis=1), expected, atol=3e-3)


def test_sigmoids_and_bags_of_one_match_scikit_learn(blobs):
    features, labels = blobs
    targets = labels[:, None] == np.arange(3)
    fitted = [peer(200, class_weight="balanced").fit(features, shows) for shows in targets.T]
    expected = np.transpose([one.predict_proba(features)[:, 1] for one in fitted])
    for fit, given in ((fit_sigmoids, features), (fit_noisy_or, list(features[:, None]))):
        model = fit(given, targets, penalty=PENALTY, steps=200)
        np.testing.assert_allclose(expit(logits_of(features, model)), expected, atol=3e-3)


def test_threads_change_no_bit_of_a_fit(blobs):
    options = {"classes": 3, "weights": np.ones(200), "penalty": PENALTY, "steps": 20}
    np.testing.assert_array_equal(*(fit_softmax(*blobs, **options, threads=n) for n in (1, 3)))


def test_noisy_or_finds_the_one_instance_that_makes_a_bag_positive():
    rng = np.random.default_rng(0)
    bags, targets = rng.normal(size=(60, 12, 10)), np.arange(60)[:, None] % 3 == np.arange(2)
    bags[targets[:, 0], 4, 0] += 7
    bags[targets[:, 1], 9, 1] += 7
    model = fit_noisy_or(list(unit(bags)), targets, penalty=1e-3, steps=50)
    best = logits_of(unit(bags), model).argmax(axis=1)
    assert np.mean(best[targets[:, 0], 0] == 4) > 0.9 and np.mean(best[targets[:, 1], 1] == 9) > 0.9


@pytest.mark.parametrize("several_labels", [False, True])
def test_stacking_weighs_the_classifier_that_knows(several_labels):
    rng = np.random.default_rng(0)
    targets = rng.random((400, 3)) < 0.4 if several_labels else np.eye(4, 3)[rng.choice(4, 400)] > 0
    noise = rng.normal(size=(400, 3, 3))
    logits = noise + np.array([0, 2, -2]) * (targets[..., None] - 0.5)
    guesser, knower, liar = fit_weights(logits, Targets.all_known(targets), np.ones(3))
    assert guesser < 0.3 and knower == pytest.approx(2, abs=0.4) and liar == 0
