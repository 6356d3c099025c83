import cv2
import numpy as np
import pytest
from scipy.special import softmax

from whatwhere.algorithms.masks import resized, without_holes
from whatwhere.methods.deep.features.snapping import nearest_cells
from whatwhere.segmenters import colour_crf
from whatwhere.segmenters.colour_crf import mean_field


def slow_mean_field(probabilities, pixels):
    """With one weight for every pair of pixels."""
    height, width = pixels.shape[:2]
    lab = (cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab) * [100 / 255, 1, 1]).reshape(-1, 3)
    places = np.indices((height, width)).reshape(2, -1).T
    steps = np.sort(np.abs(places[:, None] - places), axis=2)
    on_star = np.isin(steps[..., 1], colour_crf.REACHES) & (
        (steps[..., 0] == 0) | (steps[..., 0] == steps[..., 1])
    )
    squares = ((lab[:, None] - lab) ** 2).sum(axis=2)
    pairwise = on_star * np.exp(-squares / (2 * colour_crf.COLOUR_SPREAD**2))
    unary = np.log(resized(probabilities, height, width) + colour_crf.FLOOR)
    logits = unary = unary.reshape(len(unary), -1)
    for _ in range(colour_crf.STEPS):
        logits = unary + colour_crf.POTTS_WEIGHT * softmax(logits, axis=0) @ pairwise / (
            pairwise.sum(axis=0) + 1
        )
    return logits.reshape(-1, height, width)


@pytest.mark.parametrize("size", [(20, 26), (3, 5), (1, 1)])
def test_the_kernels_match_a_dense_field(size, monkeypatch):
    monkeypatch.setattr(colour_crf, "SLIMMING", 0)
    monkeypatch.setattr(colour_crf, "COLOUR_WEIGHT", 0)
    rng = np.random.default_rng(0)
    pixels = rng.integers(100, 130, (*size, 3), np.uint8)
    probabilities = softmax(rng.normal(size=(3, 4, 5)), axis=0)
    expected = slow_mean_field(probabilities, pixels)
    np.testing.assert_allclose(mean_field(probabilities, pixels), expected, atol=1e-3)


def diamond():
    y, x = np.indices((60, 60))
    inside = abs(y - 28) + abs(x - 31) < 19
    return inside, np.where(inside[..., None], (200, 40, 40), (40, 90, 200)).astype(np.uint8)


def test_a_halo_is_pulled_back_to_the_colour_edge():
    inside, pixels = diamond()
    touched = inside.reshape(12, 5, 12, 5).any(axis=(1, 3)) * 0.8 + 0.1
    maps = np.stack([touched, 1 - touched])
    assert (resized(maps, 60, 60).argmin(axis=0) != inside).sum() > 200
    assert (mean_field(maps, pixels).argmin(axis=0) != inside).sum() < 10


def test_a_sure_halo_of_the_backgrounds_colour_goes_too(monkeypatch):
    inside, pixels = diamond()
    touched = inside.reshape(12, 5, 12, 5).any(axis=(1, 3)).astype(np.float32)
    halo = cv2.dilate(touched, np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)) * 0.9
    maps = np.stack([halo, 1 - halo])
    wrong = (mean_field(maps, pixels).argmin(axis=0) != inside).sum()
    monkeypatch.setattr(colour_crf, "COLOUR_WEIGHT", 0)
    assert wrong < 0.5 * (mean_field(maps, pixels).argmin(axis=0) != inside).sum()


def test_only_small_free_holes_are_filled():
    inside, free = np.ones((30, 30), bool), np.ones((30, 30), bool)
    inside[2, 2] = inside[2, 6] = inside[0, 9] = inside[10:20, 10:20] = free[2, 6] = False
    assert np.argwhere(without_holes(inside, free) != inside).tolist() == [[2, 2]]


def test_cells_follow_colour_edges_and_else_stay_square():
    inside, pixels = diamond()
    mostly = inside.reshape(12, 5, 12, 5).mean(axis=(1, 3)) > 0.5
    np.testing.assert_array_equal(mostly.ravel()[nearest_cells(pixels, 12, 12)], inside)
    squares = np.arange(144).reshape(12, 12).repeat(5, axis=0).repeat(5, axis=1)
    np.testing.assert_array_equal(nearest_cells(np.zeros_like(pixels), 12, 12), squares)
