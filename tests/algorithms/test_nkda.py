from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, log_expit, softmax
from sklearn.datasets import load_digits, make_circles
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from whatwhere.algorithms.nkda import NKDA
from whatwhere.algorithms.nkda.coupling import couple
from whatwhere.algorithms.nkda.discriminants import JITTER, Block, fit_discriminants


@parametrize_with_checks([NKDA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def exact_log_odds(a, b, rows, gamma, alpha):
    """The kernel Fisher discriminant of Mika and others, on the whole kernel matrix."""
    both = np.vstack([a, b])
    ka, kb, k, new = (np.exp(-gamma * cdist(x, both, "sqeuclidean")) for x in (a, b, both, rows))
    within = (np.cov(ka.T, bias=True) + np.cov(kb.T, bias=True)) / 2
    w = np.linalg.solve(within + alpha * (k + JITTER * np.eye(len(k))), ka.mean(0) - kb.mean(0))
    return (new - (ka.mean(0) + kb.mean(0)) / 2) @ w


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 0.02)])
def test_every_pair_is_the_exact_kernel_fisher_discriminant(dtype, tolerance):
    rng = np.random.default_rng(0)
    classes = [rng.normal(100 + shift, 1, (n, 3)) for shift, n in [(0, 20), (0.7, 9), (-1, 14)]]
    rows = rng.normal(100, 1, (25, 3))
    fitted = fit_discriminants(
        [c.astype(dtype) for c in classes], rng, landmarks=20, gamma=1.0, alpha=0.01
    )
    odds, gamma = fitted.log_odds(rows), float(fitted.scale[0]) ** 2
    for a, b in combinations(range(3), 2):
        expected = exact_log_odds(classes[a], classes[b], rows, gamma, 0.01)
        np.testing.assert_allclose(odds[:, a, b], expected, atol=tolerance)
        np.testing.assert_allclose(odds[:, b, a], -expected, atol=tolerance)


def test_blocks_of_features_each_have_their_own_kernel_and_regulariser():
    rng = np.random.default_rng(0)
    a, b, rows = rng.normal(0, 1, (12, 5)), rng.normal(0.5, 1, (9, 5)), rng.normal(0, 1, (7, 5))
    fitted = fit_discriminants(
        [a, b], rng, landmarks=20, gamma=1.0, alpha=0.01, further=[Block(3, 0.2, 0.5)]
    )
    both = np.vstack([a, b])

    def kernels(x):
        parts = (np.split(points * fitted.scale, [3], axis=1) for points in (x, both))
        return [np.exp(-cdist(*pair, "sqeuclidean")) for pair in zip(*parts, strict=True)]

    ka, kb, new = (np.hstack(kernels(x)) for x in (a, b, rows))
    first, second = (k + JITTER * np.eye(len(k)) for k in kernels(both))
    within = (np.cov(ka.T, bias=True) + np.cov(kb.T, bias=True)) / 2
    w = np.linalg.solve(within + block_diag(0.01 * first, 0.5 * second), ka.mean(0) - kb.mean(0))
    expected = (new - (ka.mean(0) + kb.mean(0)) / 2) @ w
    np.testing.assert_allclose(fitted.log_odds(rows)[:, 0, 1], expected, atol=1e-8)


@pytest.mark.parametrize("classes", [1, 2, 5, 102])
def test_coupling_recovers_known_probabilities(classes):
    known = softmax(np.random.default_rng(0).normal(0, 2, (6, classes)), axis=1)
    odds = np.log(known[:, :, None] / known[:, None, :])
    np.testing.assert_allclose(couple(odds), known, rtol=1e-3)


def test_coupling_finds_the_least_divergence_where_pairs_disagree():
    upper = np.triu(np.random.default_rng(0).normal(0, 1.5, (5, 5)), 1)
    odds = upper - upper.T
    best = minimize(lambda z: -(expit(odds) * log_expit(z[:, None] - z)).sum(), np.zeros(5)).x
    np.testing.assert_allclose(couple(odds[None])[0], softmax(best), atol=0.01)
    np.testing.assert_allclose(couple(odds[None], rounds=200)[0], softmax(best), atol=1e-5)


def test_coupling_rules_no_class_out():
    odds = np.array([[[0, 1e6], [-1e6, 0]]], np.float32)
    assert 0 < couple(odds)[0, 1] < 1e-6


def test_few_landmarks_do_about_as_well_as_a_support_vector_machine():
    X, y = load_digits(return_X_y=True)
    ours, peer = (
        model.fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for model in (NKDA(32, random_state=0), SVC(C=10))
    )
    assert ours > peer - 0.01


def test_rings_are_told_apart_alike_on_any_number_of_threads():
    X, y = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    y[(y == 0) & (X[:, 0] > 0)] = 2
    one, three = (NKDA(20, n_jobs=n, random_state=0).fit(X, y) for n in (1, 3))
    assert one.score(X, y) > 0.97
    assert (one.predict_proba(X) == three.predict_proba(X)).all()


@pytest.mark.parametrize(("balanced", "prior"), [(True, 0.5), (False, 0.1)])
def test_probabilities_are_those_of_two_gaussians_under_the_priors(balanced, prior):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [9000, 1000])
    X, places = rng.normal(y - 0.5, 1)[:, None], np.array([-1, 0, 1.0])
    model = NKDA(8, gamma=0.05, balanced=balanced, random_state=0).fit(X, y)
    expected = expit(places + np.log(prior / (1 - prior)))
    np.testing.assert_allclose(model.predict_proba(places[:, None])[:, 1], expected, atol=0.04)


@pytest.mark.parametrize("setting", ["n_landmarks", "gamma", "alpha", "n_jobs"])
def test_a_setting_out_of_range_is_named(setting):
    with pytest.raises(ValueError, match=setting):
        NKDA(**{setting: 0}).fit([[0], [1]], [0, 1])


def test_a_regulariser_lost_in_rounding_is_named():
    X = np.random.default_rng(0).random((100, 1), np.float32)
    with pytest.raises(ValueError, match="alpha"):
        NKDA(alpha=1e-30).fit(X, X[:, 0] > 0.5)
