import cv2
import numpy as np
import pytest
from skimage.draw import line
from sklearn.metrics import adjusted_rand_score

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.cues import intervening_contours
from whatwhere.methods.milss.sampling import sample_regions
from whatwhere.methods.milss.stable_cuts import (
    CUE_WEIGHTS,
    published_cuts,
    segments_of,
    stable_cuts,
)

Y, X = np.indices((192, 256))
DISC = np.hypot(Y - 90, X - 80) < 55
SQUARE = (abs(Y - 100) < 45) & (abs(X - 195) < 40)


def cuts(grey, counts=range(2, 7), perturbations=5, seed=0):
    return stable_cuts(grey.astype(np.uint8), counts, perturbations, np.random.default_rng(seed))


def agreement(found, row, truth):
    return adjusted_rand_score(truth[::2, ::2].ravel(), found.labels[row][found.nodes].ravel())


def test_clean_shapes_are_cut_out_and_only_their_number_is_fully_stable():
    found = cuts(120 + 110 * DISC - 100 * SQUARE)
    assert agreement(found, 1, DISC + 2 * SQUARE) > 0.95
    assert found.stabilities[1] > 0.98
    assert found.stabilities[2:].mean() < 0.9
    assert set(found.cue_weights) <= set(CUE_WEIGHTS)


@pytest.mark.parametrize("seed", range(3))
def test_cuts_of_noise_are_unstable(seed):
    """Two unrelated cuts into compact tiles overlap by about half, so Φ falls no lower."""
    noise = np.random.default_rng(seed).integers(256, size=(256, 256))
    assert cuts(noise, seed=seed).stabilities.mean() < 0.65


def test_texture_alone_parts_regions_of_equal_brightness():
    found = cuts(128 + 40 * np.sin(np.where(DISC, X, Y) * np.pi / 2), [2])
    assert agreement(found, 0, DISC) > 0.7


@pytest.mark.parametrize("shape", [(192, 256), (16, 4096)])
def test_even_a_flat_picture_has_twenty_segments_in_five_partitions(shape):
    segments = segments_of(cuts(np.zeros(shape)).labels)
    assert len(segments) == 20
    assert segments.any(axis=1).all()
    assert (segments.sum(axis=0) == 5).all()


def test_published_segments_are_connected_and_leave_a_plain_frame_out():
    rng = np.random.default_rng(0)
    grey = 110 + 80 * DISC - 80 * SQUARE + rng.integers(-15, 16, DISC.shape)
    framed = np.pad(grey.astype(np.uint8), 20, constant_values=255)
    window, found = published_cuts(framed, range(2, 7), 2, rng)
    segments = segments_of(found.labels)[:, found.nodes]
    assert window == pytest.approx((20, 20, 276, 212), abs=3)
    assert len(segments) == 20
    assert not segments[:, :9].any() and not segments[:, :, -9:].any()
    assert all(cv2.connectedComponents(s.astype(np.uint8))[0] == 2 for s in segments)


def test_a_single_cut_has_no_search():
    found = cuts(200 * DISC, [4], perturbations=0)
    assert len(segments_of(found.labels)) == 4
    assert found.cue_weights.tolist() == [0.5]
    assert np.isnan(found.stabilities).all()


def test_intervening_contours_match_drawn_lines():
    rng = np.random.default_rng(0)
    edges = cv2.GaussianBlur(rng.random((60, 80), np.float32), (0, 0), 3)
    centres = rng.integers((60, 80), size=(15, 2))
    expected = [[edges[line(*a, *b)].max() * (a != b).any() for b in centres] for a in centres]
    np.testing.assert_allclose(intervening_contours(edges, centres * 1.0), expected, atol=0.01)


def test_neighbours_and_their_borders():
    pairs, lengths = superpixels.neighbours(np.array([[2, 2, 0], [2, 2, 0], [1, 1, 1]], np.uint8))
    assert pairs.T.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert lengths.tolist() == [1, 2, 2]


def test_samples_are_uniform_in_each_segment_and_shared_between_them():
    found = cuts(120 + 110 * DISC - 100 * SQUARE, perturbations=0)
    segments, areas = segments_of(found.labels), superpixels.areas(found.nodes)
    pool = sample_regions(found.nodes, segments, 5000, 8, np.random.default_rng(0))
    owners = found.nodes[*(pool.points * found.nodes.shape).astype(int).T]
    for segment, taken in zip(segments, pool.by_segment, strict=True):
        assert len(set(taken)) == 5000
        counts = np.bincount(owners[taken], minlength=len(areas))
        assert np.abs(counts - 5000 * segment * areas / (segment @ areas)).max() < 1
    assert (np.arange(len(areas)) == owners[pool.by_superpixel].T).all()
    assert len(pool.points) < pool.by_segment.size / 2
