import numpy as np
import pytest
from scipy.special import expit

from whatwhere.algorithms.noisy_or import bag_logits, bag_loss, bag_offsets, prior_logit

OFFSETS = bag_offsets([1, 4, 2])


def test_bag_probability_is_the_product_of_eq_3():
    logits = np.random.default_rng(0).normal(size=(7, 2))
    bags = np.split(expit(logits), OFFSETS[1:-1])
    expected = [1 - np.prod(1 - bag, axis=0) for bag in bags]
    np.testing.assert_allclose(expit(bag_logits(logits, OFFSETS)), expected)


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    logits, weights = rng.normal(size=(7, 2)), rng.random((3, 1))
    targets = np.array([[True, False], [True, True], [False, False]])

    def loss(at):
        return bag_loss(at, OFFSETS, targets, weights)[0]

    steps = 1e-6 * np.eye(14).reshape(14, 7, 2)
    expected = [(loss(logits + step) - loss(logits - step)) / 2e-6 for step in steps]
    gradient = bag_loss(logits, OFFSETS, targets, weights)[1]
    np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-7)


@pytest.mark.parametrize("logit", [-500.0, 500.0])
def test_a_confident_mistake_still_has_a_gradient(logit):
    logits = np.full(7, logit, np.float32)
    loss, gradient = bag_loss(logits, OFFSETS, np.full(3, logit < 0))
    assert np.isfinite(loss) and np.isfinite(bag_logits(logits, OFFSETS)).all()
    assert (gradient * np.sign(logit) >= 0.249).all()


def test_prior_logit_gives_bags_their_share():
    logits = np.full(20, prior_logit(0.3, 20))
    assert expit(bag_logits(logits, bag_offsets([20]))) == pytest.approx(0.3)
