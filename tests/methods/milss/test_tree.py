import numpy as np
from sklearn.cluster import KMeans

from whatwhere.methods.milss.vocabulary_tree import count_words, fit_tree, leaves, word_count


def path(tree, descriptor):
    """The words from the root's child down to the leaf."""
    node = 0
    while node < len(tree):
        nearest = np.linalg.norm(tree[node] - descriptor.astype(float), axis=1).argmin()
        node = node * tree.shape[1] + 1 + nearest
        yield node - 1


def test_leaves_and_counts_match_a_walk_down_the_tree():
    rng = np.random.default_rng(0)
    descriptors = rng.integers(256, size=(600, 128), dtype=np.uint8)
    tree = fit_tree(descriptors, 4, 3, rng)
    paths = np.array([list(path(tree, descriptor)) for descriptor in descriptors])
    found = leaves(tree, descriptors)
    np.testing.assert_array_equal(found, paths[:, -1])
    expected = [np.bincount(bag, minlength=word_count(4, 3)) for bag in paths.reshape(3, -1)]
    np.testing.assert_array_equal(count_words(tree, found.reshape(3, -1)), expected)


def test_one_level_is_nearly_as_tight_as_scikit_learns_k_means():
    rng = np.random.default_rng(0)
    descriptors = rng.integers(256, size=(3000, 4), dtype=np.uint8)
    tree = fit_tree(descriptors, 17, 1, rng)
    inertia = ((tree[0, leaves(tree, descriptors)] - descriptors.astype(float)) ** 2).sum()
    assert inertia < 1.1 * KMeans(17, random_state=0).fit(descriptors).inertia_


def test_fewer_descriptors_than_words_each_get_their_own():
    descriptors = np.repeat(np.eye(5, 8, dtype=np.uint8) * 255, 3, axis=0)
    tree = fit_tree(descriptors, 17, 3, np.random.default_rng(0))
    centres = tree.reshape(-1, 8)
    assert len(centres) == word_count(17, 3) == 17 + 289 + 4913
    np.testing.assert_array_equal(centres[leaves(tree, descriptors)], descriptors)


def test_threads_do_not_change_the_tree():
    descriptors = np.random.default_rng(0).integers(256, size=(601, 128), dtype=np.uint8)
    alone, shared = (fit_tree(descriptors, 4, 3, np.random.default_rng(1), n) for n in (1, 3))
    np.testing.assert_array_equal(shared, alone)
