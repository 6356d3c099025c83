import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage.measure import grid_points_in_poly

from whatwhere.outputs.formats.polygons import to_polygon
from whatwhere.results import Mask

MASKS = arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9)), fill=st.nothing())


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(MASKS.filter(np.any), st.integers(1, 4))
def test_a_polygon_holds_exactly_its_masks_pixels(inside, scale):
    inside = inside.repeat(scale, axis=0).repeat(scale, axis=1)
    mask = Mask.from_array(inside)
    polygon = to_polygon(mask)
    # Moved a hair, no pixel's centre lies on a bridge, where readers differ.
    corners = polygon[:, ::-1] - 0.5 + (1e-4, 3.14e-5)
    assert np.array_equal(grid_points_in_poly(inside.shape, corners), inside)
    assert (*polygon.min(axis=0), *polygon.max(axis=0)) == pytest.approx(mask.box, abs=0.051)


@pytest.mark.parametrize("seed", range(10))
def test_it_is_also_exact_when_filled_as_ultralytics_does(seed):
    pieces = ndimage.label(
        ndimage.gaussian_filter(np.random.default_rng(seed).random((50, 70)), 2) > 0.5
    )[0]
    inside = ndimage.binary_fill_holes(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax())
    corners = to_polygon(Mask.from_array(inside)).astype(np.int32)
    assert np.array_equal(cv2.fillPoly(np.zeros(inside.shape, np.uint8), [corners], 1), inside)


def test_a_large_pictures_mask_is_traced_at_a_small_size():
    mask = Mask.from_array(np.tri(30, 40, 10, dtype=bool)).scaled(4000, 3000)
    tracemalloc.start()
    polygon = to_polygon(mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(polygon) < 150
    assert peak < 4 * 4000 * 3000
