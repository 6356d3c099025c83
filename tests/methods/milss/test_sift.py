import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage.data import camera

from whatwhere.methods.milss.sift import LEVEL_RATIO, SMALLEST_SIZE, random_levels, sift

GREY = cv2.resize(camera(), (256, 256), interpolation=cv2.INTER_AREA)
POINTS = (np.mgrid[64:200:8, 64:200:8].reshape(2, -1).T + 0.5) / 256


def ours(grey, level):
    descriptors, rows = sift(grey, POINTS, np.full(len(POINTS), level))
    return descriptors[rows].astype(float)


def opencvs(grey, level):
    # OpenCV's descriptor spans six times a key point's size, and blurs to suit its octave.
    size = SMALLEST_SIZE * LEVEL_RATIO**level / 6
    octave = level // 2
    keys = [cv2.KeyPoint(x, y, size, 0, octave=octave) for y, x in POINTS * 256 - 0.5]
    return cv2.SIFT_create(sigma=1.0).compute(grey, keys)[1].astype(float)


@pytest.mark.parametrize("level", [0, 2, 4])
def test_descriptors_resemble_opencvs(level):
    mine, theirs = ours(GREY, level), opencvs(GREY, level)
    textured = mine.any(axis=1)
    assert textured.mean() > 0.8
    assert np.median(1 - cdist(mine[textured], theirs[textured], "cosine").diagonal()) > 0.95


@pytest.mark.parametrize("level", [0, 2, 4])
def test_points_are_matched_as_well_as_by_opencv(level):
    turn = cv2.getRotationMatrix2D((128, 128), 1.5, 1.0)
    noise = np.random.default_rng(0).normal(0, 3, GREY.shape)
    changed = (0.6 * cv2.warpAffine(GREY, turn, (256, 256)) + 40 + noise).astype(np.uint8)

    def matched(describe):
        nearest = cdist(describe(changed, level), describe(GREY, level)).argmin(axis=1)
        return np.mean(nearest == np.arange(len(POINTS)))

    assert matched(ours) > max(0.4, matched(opencvs) - 0.05)


def test_a_point_is_described_the_same_in_any_company():
    levels = random_levels(GREY, len(POINTS), np.random.default_rng(0))
    descriptors, rows = sift(GREY, POINTS, levels)
    assert len(descriptors) < len(POINTS)
    assert set(levels) == set(range(9))
    for level in range(9):
        own = levels == level
        np.testing.assert_array_equal(descriptors[rows[own]], ours(GREY, level)[own])


@pytest.mark.parametrize("shape", [(40, 60), (1, 1), (2, 300)])
def test_flat_pictures_have_zero_descriptors_up_to_their_corners(shape):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (1 - 1e-12)
    descriptors, rows = sift(np.full(shape, 200, np.uint8), corners, np.array([0, 1, 3, 8]))
    np.testing.assert_array_equal(descriptors[rows], np.zeros((4, 128)))
