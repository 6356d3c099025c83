import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from whatwhere.results import Box, Mask

sides = st.integers(1, 60)


@given(sides, sides, sides, sides, st.floats(0, 1))
def test_scaling_is_nearest_neighbour_sampling(height, width, rows, columns, share):
    inside = np.random.default_rng(0).random((height, width)) < share
    ys, xs = (
        ((np.arange(n) + 0.5) * m / n).astype(int) for m, n in ((height, rows), (width, columns))
    )
    scaled = Mask.from_array(inside).scaled(columns, rows)
    assert scaled == Mask.from_array(inside[np.ix_(ys, xs)])


@given(sides, sides, st.floats(0, 1))
def test_runs_spell_the_mask_column_by_column(height, width, share):
    inside = np.random.default_rng(0).random((height, width)) < share
    runs = Mask.from_array(inside).runs
    np.testing.assert_array_equal(np.repeat(np.arange(len(runs)) % 2, runs), inside.ravel("F"))


def test_a_box_excludes_its_far_edge():
    inside = np.zeros((6, 9), bool)
    inside[1:4, 2:9] = True
    mask = Mask.from_array(inside)
    assert (mask.box, mask.area) == (Box(2, 1, 9, 4), 21)
    assert Mask.from_box(mask.box, 9, 6) == mask
