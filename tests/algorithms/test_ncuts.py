import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles
from sklearn.metrics import adjusted_rand_score

from whatwhere.algorithms.ncuts import DENSE_NODES, cut, embed, re_embed


def planted(sizes, between, seed=0):
    """A graph of noisy cliques, and each node's clique."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    noise = rng.uniform(0.5, 1, (len(truth), len(truth)))
    return np.where(truth[:, None] == truth, 1, between) * (noise + noise.T), truth


@pytest.mark.parametrize("scale", [1, DENSE_NODES // 50], ids=["dense", "lanczos"])
def test_embedding_spans_the_generalised_eigenvectors(scale):
    affinity, _ = planted(scale * np.array([10, 15, 20, 25]), between=0.05)
    degrees = affinity.sum(axis=1)
    _, reference = eigh(np.diag(degrees) - affinity, np.diag(degrees))
    found = embed(affinity, 4) / np.sqrt(degrees)[:, None]
    for columns in range(1, 5):
        assert subspace_angles(found[:, :columns], reference[:, :columns]).max() < 1e-2


@pytest.mark.parametrize("between", [0.0, 0.02], ids=["disconnected", "joined"])
@pytest.mark.parametrize("sizes", [(5, 40), (8, 12, 30), (9,) * 6, (60, 90, 120, 150)])
def test_planted_cliques_are_recovered(sizes, between):
    affinity, truth = planted(sizes, between)
    assert adjusted_rand_score(truth, cut(embed(affinity, 6), len(sizes))) == 1


def test_two_way_cut_is_the_best_of_all_partitions():
    affinity, _ = planted((4, 7), between=0.3)
    sides = (np.arange(1, 2**10)[:, None] >> np.arange(11)) & 1
    across = np.einsum("si,ij,sj->s", sides, affinity, 1 - sides)
    volume = sides @ affinity.sum(axis=1)
    best = sides[np.argmin(across / volume + across / (affinity.sum() - volume))]
    assert adjusted_rand_score(best, cut(embed(affinity, 2), 2)) == 1


def test_fewer_segments_than_components_keep_components_whole():
    affinity, truth = planted((10, 12, 14, 16), between=0.0)
    labels = cut(embed(affinity, 6), 2)
    assert set(labels) == {0, 1}
    assert all(len(set(labels[truth == clique])) == 1 for clique in range(4))


@pytest.mark.parametrize("nodes", [1, 2, 5, 30, DENSE_NODES + 1])
@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_flat_graphs_get_every_segment_they_can_hold(nodes, weight):
    embedding = embed(np.full((nodes, nodes), weight), 6)
    assert np.isfinite(embedding).all()
    for segments in range(2, 7):
        assert set(cut(embedding, segments)) == set(range(min(segments, nodes)))


def test_re_embedding_follows_a_node_that_changes_clique():
    affinity, truth = planted((20, 30, 40), between=0.02)
    order = np.arange(len(truth))
    swapped = [np.argmax(truth == 0), np.argmax(truth == 1)]
    order[swapped] = swapped[::-1]
    embedding = re_embed(affinity[np.ix_(order, order)], embed(affinity, 6))
    assert adjusted_rand_score(truth[order], cut(embedding, 3)) == 1
