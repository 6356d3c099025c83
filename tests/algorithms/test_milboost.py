import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from whatwhere import MILBoost


def planted(labels, seed=0):
    """Bags of noise. For each of a bag's classes k, instance k is far out along feature k."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(rng.integers(3, 9), 6)) for _ in labels]
    for bag, row in zip(bags, labels, strict=True):
        for k in np.flatnonzero(row):
            bag[k, k] = rng.normal(6)
    return bags


Y = np.arange(80) % 2
X = planted(Y[:, None])


def fitted(bags=X, labels=Y, **settings):
    return MILBoost(100, random_state=0, **settings).fit(bags, labels)


def test_finds_the_instance_that_makes_a_bag_positive():
    model, unseen = fitted(), planted(Y[:, None], seed=1)
    assert model.score(unseen, Y) >= 0.95
    witnesses = [chances.argmax() for chances in model.predict_instance_proba(unseen[1::2])]
    assert np.mean(np.equal(witnesses, 0)) >= 0.95


def test_a_bag_is_the_noisy_or_of_its_instances():
    model = fitted()
    absent = [np.prod(1 - chances) for chances in model.predict_instance_proba(X)]
    expected = np.column_stack([absent, np.subtract(1, absent)])
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-9)


def test_named_classes_are_learned_one_against_all():
    names = np.array(["ant", "bee", "cat"])[np.arange(90) % 3]
    rows = names[:, None] == np.unique(names)
    model, unseen = fitted(planted(rows), names), planted(rows, seed=1)
    chances = model.predict_proba(unseen)
    assert model.score(unseen, names) >= 0.95
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(model.classes_[chances.argmax(axis=1)], model.predict(unseen))


def test_a_bag_may_have_several_classes_or_none():
    rows = np.random.default_rng(0).integers(2, size=(120, 2))
    assert fitted(planted(rows), rows).score(planted(rows, seed=1), rows) >= 0.9


def test_the_model_depends_on_the_seed_and_not_on_threads():
    labels = np.arange(80) % 4
    one, two, other = (
        MILBoost(20, n_jobs=jobs, random_state=seed).fit(X, labels).decision_function(X)
        for jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(
    "form",
    [np.array, np.ndarray.tolist, lambda x: map(csr_array, x), lambda x: x.astype(np.uint8)],
    ids=["3-D array", "lists", "sparse", "bytes"],
)
def test_any_form_of_bags_gives_the_same_model(form):
    bags = np.stack([np.abs(bag[:3]).round() for bag in X])
    expected = fitted(list(bags)).decision_function(bags)
    np.testing.assert_array_equal(fitted(form(bags)).decision_function(form(bags)), expected)


def test_bags_of_weight_zero_do_not_count():
    model = MILBoost(100, random_state=0).fit(X + X, [*Y, *(1 - Y)], np.repeat([1, 0], 80))
    assert model.score(X, Y) == 1


def test_features_that_say_nothing_give_the_prior():
    bags, labels = np.ones((100, 20, 3)), np.arange(100) < 25
    assert fitted(bags, labels).predict_proba(bags)[0, 1] == pytest.approx(0.25, abs=0.01)


def test_long_training_on_separable_bags_stays_finite():
    model = MILBoost(1500, learning_rate=1).fit([[[0.0]], [[1.0], [0.0]]], [0, 1])
    logits = model.decision_function([[[0.0]], [[1.0]]])
    assert np.isfinite(logits).all()
    assert logits[0] < 0 < logits[1]


def test_works_with_scikit_learns_tools():
    search = GridSearchCV(
        MILBoost(random_state=0), {"stumps": [1, 60]}, cv=2, scoring="neg_log_loss"
    )
    best = search.fit(X, Y).best_estimator_
    assert best.stumps == 60
    for twin in pickle.loads(pickle.dumps(best)), clone(best).fit(X, Y):
        np.testing.assert_array_equal(twin.predict_proba(X), best.predict_proba(X))
    with pytest.raises(NotFittedError):
        clone(best).predict(X)


@pytest.mark.parametrize(
    ("bags", "labels", "message"),
    [
        (np.ones((2, 3)), [0, 1], "sequence of bags"),
        ([np.ones((1, 3)), np.ones((0, 3))], [0, 1], "Bag 1 has the shape"),
        ([np.ones((1, 3)), np.ones((1, 4))], [0, 1], "Bag 1 has 4 features, not 3"),
        ([[[0.0]], [[np.nan]]], [0, 1], "Bag 1 holds NaN"),
        ([[[0.0]], [[1e300]]], [0, 1], "beyond float32"),
        ([], [], "no bags"),
        (X, np.zeros(80), "only one class"),
        (X, Y[1:], "each of 80 bags"),
        (X, np.linspace(0, 1, 80), "continuous"),
    ],
)
def test_bad_input_is_named(bags, labels, message):
    with pytest.raises(ValueError, match=message):
        MILBoost().fit(bags, labels)


@pytest.mark.parametrize(
    ("name", "value"),
    [("stumps", 0), ("stumps", 1.5), ("learning_rate", 0), ("bins", 257), ("n_jobs", -3)],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        MILBoost(**{name: value}).fit(X, Y)


def test_prediction_refuses_other_features():
    with pytest.raises(ValueError, match="7 features, not 6"):
        fitted().predict([np.ones((2, 7))])
