import numpy as np
import pytest
from scipy.special import logit, softmax
from scipy.stats import multivariate_normal

from whatwhere.methods.compositions import shape_model


def test_tempering_starts_from_the_log_and_gives_it_a_floor():
    posteriors = np.array([1, 0.25, 1e-12])
    np.testing.assert_allclose(shape_model.tempered_log(posteriors, 0), np.log(posteriors))
    np.testing.assert_allclose(shape_model.tempered_log(posteriors, 0.5), [0, -1, -2], atol=1e-5)


def test_equation_8_by_hand():
    # 0.9 · 0.5 / 0.8 = 9/16 against 0.1 · 0.5 / 0.2 = 4/16.
    logs = shape_model.coupled_posterior(np.log([0.8, 0.2]), np.log([[0.9, 0.1], [0.5, 0.5]]))
    np.testing.assert_allclose(np.exp(logs), [9 / 13, 4 / 13])


def test_the_terms_give_the_posterior_of_the_whole_network():
    rng = np.random.default_rng(0)
    bag, likelihoods = rng.dirichlet(np.ones(4)), rng.random((6, 4))
    local = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    each = shape_model.given_bag(np.log(bag), np.log(local))
    joint = bag * likelihoods.prod(axis=0)
    coupled = np.exp(shape_model.coupled_posterior(np.log(bag), each))
    np.testing.assert_allclose(coupled, joint / joint.sum())


def test_a_class_that_the_bag_rules_out_gains_nothing_from_it():
    bag = np.log([1 - 1e-7, 1e-7])
    each = shape_model.given_bag(bag, np.log(np.full((30, 2), 0.5)))
    np.testing.assert_allclose(shape_model.coupled_posterior(bag, each), bag, atol=1e-9)


def test_falls_are_those_of_leaving_each_composition_out():
    logs = np.log(softmax(np.random.default_rng(0).normal(size=(6, 3)), axis=1))
    bag, each = logs[0], logs[1:]

    def odds(terms):
        return logit(np.exp(shape_model.coupled_posterior(bag, terms))[1])

    expected = [odds(each) - odds(np.delete(each, j, axis=0)) for j in range(5)]
    np.testing.assert_allclose(shape_model.falls_without_each(bag, each, 1), expected)


def test_the_centre_is_drawn_to_compositions_of_the_likely_class():
    positions, densities = np.array([[0, 0], [100, 40.0]]), np.array([[3, 0], [1, 8.0]])
    centres = [shape_model.object_centre(positions, densities, p) for p in ([1, 0], [0.5, 0.5])]
    np.testing.assert_allclose(centres, [[25, 10], [75, 30]])


def test_densities_are_proportional_to_gaussian_mixtures():
    rng = np.random.default_rng(0)
    rows, prototypes, shares = rng.random((5, 3)), rng.random((4, 3)), rng.random((4, 2))
    windows = np.column_stack([multivariate_normal(p, 0.2).pdf(rows) for p in prototypes])
    ratios = shape_model.parzen_windows(rows, prototypes, 0.2) @ shares / (windows @ shares)
    assert ratios == pytest.approx(ratios[0, 0])
