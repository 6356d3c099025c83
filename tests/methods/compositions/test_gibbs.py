import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from whatwhere.algorithms.kmeans import kmeans, nearest, small_kmeans
from whatwhere.methods.compositions.gibbs import fit_words, gibbs, mixtures


def test_assignments_are_equation_1():
    rng = np.random.default_rng(0)
    parts, words = rng.random((50, 40), np.float32), rng.random((7, 40), np.float32)
    expected = softmax(-cdist(parts, words, "sqeuclidean") / 0.3, axis=1)
    np.testing.assert_allclose(gibbs(parts, words, 0.3), expected, atol=1e-4)


def test_the_temperature_follows_the_scale_of_the_descriptors():
    parts = np.random.default_rng(0).random((300, 5), np.float32)
    small, large = (
        gibbs(parts * k, *fit_words(parts * k, 8, 0.25, np.random.default_rng(1))) for k in (1, 16)
    )
    np.testing.assert_allclose(small, large, atol=1e-4)


def test_a_group_is_the_root_of_the_mean_of_its_parts_in_each_codebook():
    assignments = [np.array([[1, 0], [0.5, 0.5]]), np.array([[0.2, 0.8]])]
    members = np.array([[True, True, True], [False, True, False]])
    expected = [[0.75, 0.25, 0.2, 0.8], [0.5, 0.5, 0, 0]]
    np.testing.assert_allclose(mixtures(members, assignments) ** 2, expected)


@pytest.mark.parametrize("fit", [kmeans, small_kmeans])
def test_centres_settle_on_the_means_of_their_nearest_points(fit):
    points = np.random.default_rng(0).random((1500, 2))
    centres = fit(points, points[:5], rounds=100)
    owners = cdist(points, centres).argmin(axis=1)
    assert (nearest(points, centres) == owners).all()
    np.testing.assert_allclose(centres, [points[owners == k].mean(axis=0) for k in range(5)])


def test_equal_points_make_one_word():
    parts = np.ones((20, 3), np.float32)
    words, temperature = fit_words(parts, 100, 0.25, np.random.default_rng(0))
    assert gibbs(parts, words, temperature).tolist() == [[1]] * 20
