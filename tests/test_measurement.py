import cv2
import numpy as np
import pytest
from skimage.measure import regionprops

from whatwhere.geometry import Mask
from whatwhere.measurement import size_of


def stroke(points, width, side=400):
    """All pixels within half the width of a line through some points."""
    grid, inside = np.moveaxis(np.indices((side, side)), 0, -1), np.zeros((side, side), bool)
    points = np.array(points, float)
    for start, step in zip(points, np.diff(points, axis=0), strict=False):
        along = ((grid - start) @ step / (step @ step)).clip(0, 1)
        inside |= np.linalg.norm(grid - start - along[..., None] * step, axis=2) <= width / 2
    return Mask.from_array(inside)


@pytest.mark.parametrize("degrees", [0, 10, 22.5, 45, 70, 90])
@pytest.mark.parametrize("width", [3, 21])
def test_a_straight_crack_has_one_size_at_any_slant(degrees, width):
    step = 200 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    size = size_of(stroke([(50, 50), 50 + step], width))
    assert size.length == pytest.approx(200 + width, abs=1.5)
    assert size.width == pytest.approx(width, abs=1)


def test_a_bent_crack_is_as_long_as_it_would_be_if_it_were_straight():
    turns = np.linspace(0, 1.5 * np.pi, 30)
    arc = size_of(stroke(200 + 100 * np.c_[np.cos(turns), np.sin(turns)], 3))
    zigzag = size_of(stroke([(20, 20), (140, 70), (20, 120), (140, 170)], 3))
    assert arc.length == pytest.approx(150 * np.pi + 3, rel=0.03)
    assert zigzag.length == pytest.approx(3 * 130 + 3, rel=0.04)
    assert arc.width == pytest.approx(3, abs=1)


@pytest.mark.parametrize("seed", range(8))
def test_a_convex_thing_is_as_long_as_its_feret_diameter(seed):
    corners = np.random.default_rng(seed).integers(0, 100 * (1 + seed), (6, 2), np.int32)
    inside = cv2.fillConvexPoly(np.zeros((800, 800), np.uint8), cv2.convexHull(corners), 1)
    [region] = regionprops(inside)
    size = size_of(Mask.from_array(inside > 0))
    assert size.length == pytest.approx(region.feret_diameter_max, abs=1, rel=0.005)
    assert size.area == region.area


def test_small_broken_and_empty_outlines_and_real_units():
    inside = np.zeros((9, 30), bool)
    assert size_of(Mask.from_array(inside)) == (0, 0, 0)
    inside[0, 0] = True
    assert size_of(Mask.from_array(inside)) == pytest.approx((1, 1, 1), abs=0.3)
    inside[0, :10] = inside[0, 20:] = True
    assert size_of(Mask.from_array(inside), 0.5) == pytest.approx((15, 0.5, 5), abs=0.1)
