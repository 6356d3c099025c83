from itertools import product

import cv2
import numpy as np
import pytest

from whatwhere.methods.compositions import localized_histograms as lh
from whatwhere.methods.compositions.parts import AREA, descriptors, salient_parts


def slow_histograms(rgb, x, y, half):
    grey = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (0, 0), lh.SMOOTHING)
    dy, dx = (d[1:-1, 1:-1] for d in np.gradient(np.pad(grey, 1, mode="reflect")))
    size, turn = np.hypot(dx, dy), np.arctan2(dy, dx) / (np.pi / 4)
    level = np.clip(np.log(size / lh.WEAKEST_EDGE + 1e-12) / np.log(lh.STRENGTH_RATIO), 0, 3)
    rows, columns = np.indices(grey.shape)
    patch = (abs(rows - y + 0.5) < half) & (abs(columns - x + 0.5) < half)
    orientations, strengths = [], []
    for low, right, centre in product([False, True], [False, True], range(4)):
        quarter = patch & ((rows >= y) == low) & ((columns >= x) == right)
        orientations.append((size * (1 - abs((turn - centre + 2) % 4 - 2)).clip(0))[quarter].sum())
        strengths.append((1 - abs(level - centre)).clip(0)[quarter].sum())
    colours = [(1 - abs(rgb[patch] - c)).prod(axis=1).sum() for c in product([0, 1], repeat=3)]
    return np.concatenate([np.divide(b, sum(b)) for b in (orientations, strengths, colours)])


@pytest.mark.parametrize(("x", "y", "side"), [(20, 15, 10), (12, 18, 20), (1, 29, 14)])
def test_the_kernel_matches_a_slow_twin_also_at_the_border(x, y, side):
    rgb = np.random.default_rng(0).random((30, 40, 3), np.float32)
    fast = lh.localized_histograms(rgb, np.array([[x, y]]), np.array([side]))
    np.testing.assert_allclose(fast[0], slow_histograms(rgb, x, y, side // 2), atol=1e-5)


@pytest.mark.parametrize("degrees", [0, 30, 45, 90, 140])
def test_edge_directions_run_along_stripes(degrees):
    y, x = np.mgrid[:40, :40]
    angle = np.radians(degrees)
    stripes = 0.5 + 0.4 * np.sin((y * np.cos(angle) - x * np.sin(angle)) / 2)
    rgb = np.dstack([stripes] * 3).astype(np.float32)
    found = lh.edge_directions(lh.localized_histograms(rgb, np.array([[20, 20]]), np.array([20])))
    assert abs(np.sin(found[0] - angle)) < 0.06


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 2), (1, 280_000), (500, 500)])
@pytest.mark.parametrize("noise", [1, 256])
def test_every_picture_has_parts_at_both_levels_inside_it(shape, noise):
    parts = salient_parts(np.random.default_rng(0).integers(0, noise, (*shape, 3), np.uint8), 10)
    assert parts["size"].prod() == pytest.approx(AREA, rel=0.15)
    assert (parts["positions"] < parts["size"]).all()
    for level in 0, 1:
        found = descriptors(parts, level)
        assert len(found) and found.shape[1] == 40 and np.isfinite(found).all()


@pytest.mark.parametrize(
    ("dull", "vivid"),
    [((0.6, 0.5, 0.4), (0.8, 0.5, 0.2)), ((0.3, 0.3, 0.3),) * 2, ((0.9, 0.1, 0.2), (1, 0, 0))],
)
def test_saturation_moves_a_colour_from_grey_and_no_further_than_the_cube(dull, vivid):
    def colours(colour, saturation):
        rgb = np.full((20, 20, 3), colour, np.float32)
        found = lh.localized_histograms(rgb, np.array([[10, 10]]), np.array([10]), saturation)
        return found[0, lh.COLOURS]

    np.testing.assert_allclose(colours(dull, 3), colours(vivid, 1), atol=1e-5)
