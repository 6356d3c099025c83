import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path as Polygon
from scipy import ndimage

from whatwhere.algorithms.masks import without_specks
from whatwhere.results import Box, Mask
from whatwhere.review import masks
from whatwhere.review.window import Window

pictures = arrays(bool, (9, 12))


@st.composite
def windows(draw):
    x0, y0 = draw(st.integers(0, 11)), draw(st.integers(0, 8))
    box = Box(x0, y0, draw(st.integers(x0 + 1, 12)), draw(st.integers(y0 + 1, 9)))
    return Window(box, 12, 9)


def resampled(array, shape):
    rows, columns = (
        ((np.arange(own) + 0.5) * other / own).astype(int)
        for own, other in zip(shape, array.shape, strict=True)
    )
    return array[rows][:, columns]


@given(pictures, windows(), st.integers(1, 120))
def test_a_window_takes_and_puts_what_slicing_and_resampling_would(inside, window, most):
    x0, y0, x1, y1 = window.box
    taken = window.take(Mask.from_array(inside), shape := window.shape(most))
    assert np.array_equal(taken, resampled(inside[y0:y1, x0:x1], shape))
    back = np.zeros_like(inside)
    back[y0:y1, x0:x1] = resampled(taken, (y1 - y0, x1 - x0))
    assert window.put(taken) == Mask.from_array(back)


@given(pictures, pictures)
def test_without_is_the_difference(first, second):
    left = masks.without(Mask.from_array(first), Mask.from_array(second))
    assert np.array_equal(left.to_array(), first & ~second)


@given(st.integers(1, 6000), st.integers(1, 6000), st.floats(0, 0.99), st.floats(0, 0.99))
def test_a_window_holds_its_point_and_widens_to_the_whole(width, height, across, down):
    x, y = across * width, down * height
    window = Window.whole(width, height).around((x, y, x + 1, y + 1))
    for _ in range(8):
        assert window.holds((x, y))
        window = window.wider
    assert window.is_whole


@given(pictures, arrays(np.uint8, (9, 12)))
def test_means_and_specks_are_those_of_the_plain_way(inside, values):
    assert masks.mean(values, inside) == (values[inside].mean() if inside.any() else 0)
    pieces, count = ndimage.label(inside, np.ones((3, 3)))
    areas = {number: (pieces == number).sum() for number in range(1, count + 1)}
    large = [number for number, area in areas.items() if area >= 0.3 * max(areas.values())]
    assert (without_specks(inside, 0.3) == np.isin(pieces, large)).all()


def test_a_path_holds_the_masks_pixels_and_no_others_even_in_a_line_one_pixel_wide():
    inside = np.zeros((20, 30), bool)
    inside[2:14, 3:18] = inside[17, 5:30] = True
    inside[5:11, 7:13] = False
    rings = masks.svg_path(Mask.from_array(inside)).replace("M", "").split("Z")[:-1]
    centres = np.argwhere(np.ones_like(inside))[:, ::-1] + 0.5
    crossings = sum(
        Polygon(np.array(ring.split(), float).reshape(-1, 2)).contains_points(centres).astype(int)
        for ring in rings
    )
    wrong = np.argwhere(crossings.reshape(inside.shape) % 2 != inside).tolist()
    assert all(row in (5, 10) and column in (7, 12) for row, column in wrong)
