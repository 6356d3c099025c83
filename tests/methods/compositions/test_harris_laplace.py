import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from whatwhere.methods.compositions.harris_laplace import harris_laplace, spaced_out

SIDE = 240


@pytest.fixture(scope="module")
def tiles():
    """Squares of several sizes and greys, all within the inscribed circle."""
    rng, large = np.random.default_rng(0), np.zeros((4 * SIDE, 4 * SIDE), np.float32)
    for x in range(240, 720, 100):
        for y in range(240, 720, 100):
            side = int(rng.integers(44, 64))
            large[y : y + side, x : x + side] = rng.uniform(0.5, 1)
    return cv2.resize(large, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def test_the_points_of_a_square_are_its_four_corners():
    grey = np.zeros((80, 120), np.float32)
    grey[20:60, 30:90] = 1
    corners = [(30, 20), (89, 20), (30, 59), (89, 59)]
    gaps = cdist(harris_laplace(grey, 100)[0], corners)
    assert gaps.min(axis=0).max() < 4
    assert gaps.min(axis=1).max() < 4


@pytest.mark.parametrize(("angle", "factor"), [(90, 1), (30, 1), (0, 1.4), (0, 0.75), (45, 1.3)])
def test_the_same_corners_are_found_after_turning_and_scaling(tiles, angle, factor):
    move = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, factor)
    before, _ = harris_laplace(tiles, 60)
    after, _ = harris_laplace(cv2.warpAffine(tiles, move, (SIDE, SIDE), flags=cv2.INTER_CUBIC), 150)
    gaps = cdist(before @ move[:, :2].T + move[:, 2], after).min(axis=1)
    assert len(before) == 60
    assert np.mean(gaps < 2.5) > 0.85


def test_a_blob_twice_as_large_has_about_twice_the_scale():
    y, x = np.mgrid[-30:31, -30:31].astype(np.float32)
    small, large = (
        harris_laplace(np.exp(-(x * x + y * y) / (2 * width**2)), 1)[1][0] for width in (1.3, 2.6)
    )
    assert large / small == pytest.approx(2, rel=0.2)


def test_flat_ground_and_straight_edges_have_no_points():
    grey = np.full((50, 50), 0.3, np.float32)
    assert len(harris_laplace(grey, 10)[0]) == 0
    grey[:, 25:] = 0.9
    assert len(harris_laplace(grey, 10)[0]) == 0


def test_spacing_keeps_each_point_that_is_clear_of_the_earlier_kept_ones():
    positions, expected = np.random.default_rng(0).integers(60, size=(300, 2)).astype("f4"), []
    for index, point in enumerate(positions):
        if all(np.linalg.norm(point - positions[other]) >= 9 for other in expected):
            expected.append(index)
    assert spaced_out(positions, 9.0).tolist() == expected
