import cv2
import numpy as np
import pytest
from scipy.special import softmax

from whatwhere.masks import refinement
from whatwhere.masks.refinement import refine, resized, without_holes
from whatwhere.masks.snapping import nearest_cells


def slow_refine(probabilities, pixels):
    """With one tie for every pair of pixels."""
    height, width = pixels.shape[:2]
    lab = (cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab) * [100 / 255, 1, 1]).reshape(-1, 3)
    places = np.indices((height, width)).reshape(2, -1).T
    steps = np.sort(np.abs(places[:, None] - places), axis=2)
    on_star = np.isin(steps[..., 1], refinement.REACHES) & (
        (steps[..., 0] == 0) | (steps[..., 0] == steps[..., 1])
    )
    squares = ((lab[:, None] - lab) ** 2).sum(axis=2)
    ties = on_star * np.exp(-squares / (2 * refinement.COLOUR_SPREAD**2))
    unary = np.log(resized(probabilities, height, width) + refinement.FLOOR)
    logits = unary = unary.reshape(len(unary), -1)
    for _ in range(refinement.STEPS):
        logits = unary + refinement.PULL * softmax(logits, axis=0) @ ties / (ties.sum(axis=0) + 1)
    return logits.reshape(-1, height, width)


@pytest.mark.parametrize("size", [(20, 26), (3, 5), (1, 1)])
def test_the_kernels_match_a_dense_field(size, monkeypatch):
    monkeypatch.setattr(refinement, "SLIMMING", 0)
    monkeypatch.setattr(refinement, "COLOUR_WEIGHT", 0)
    rng = np.random.default_rng(0)
    pixels = rng.integers(100, 130, (*size, 3), np.uint8)
    probabilities = softmax(rng.normal(size=(3, 4, 5)), axis=0)
    expected = slow_refine(probabilities, pixels)
    np.testing.assert_allclose(refine(probabilities, pixels), expected, atol=1e-3)


def diamond():
    y, x = np.indices((60, 60))
    inside = abs(y - 28) + abs(x - 31) < 19
    return inside, np.where(inside[..., None], (200, 40, 40), (40, 90, 200)).astype(np.uint8)


def test_a_halo_is_pulled_back_to_the_colour_edge():
    inside, pixels = diamond()
    touched = inside.reshape(12, 5, 12, 5).any(axis=(1, 3)) * 0.8 + 0.1
    maps = np.stack([touched, 1 - touched])
    assert (resized(maps, 60, 60).argmin(axis=0) != inside).sum() > 200
    assert (refine(maps, pixels).argmin(axis=0) != inside).sum() < 10


def test_a_sure_halo_of_the_backgrounds_colour_goes_too(monkeypatch):
    inside, pixels = diamond()
    touched = inside.reshape(12, 5, 12, 5).any(axis=(1, 3)).astype(np.float32)
    halo = cv2.dilate(touched, np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)) * 0.9
    maps = np.stack([halo, 1 - halo])
    wrong = (refine(maps, pixels).argmin(axis=0) != inside).sum()
    monkeypatch.setattr(refinement, "COLOUR_WEIGHT", 0)
    assert wrong < 0.5 * (refine(maps, pixels).argmin(axis=0) != inside).sum()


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
