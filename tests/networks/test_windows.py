import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whatwhere.networks.backbone import Features
from whatwhere.networks.windows import WINDOW_SIDE, grid_features, grid_for


class Colours:
    """Each token is its patch's colour, and attention its distance from the window's edge."""

    patch = 2

    def __call__(self, pictures):
        features = []
        for pixels in pictures:
            tokens = pixels[::2, ::2].astype(np.float32)
            assert tokens[..., 0].size <= WINDOW_SIDE**2
            y, x = np.indices(tokens.shape[:2])
            inset = np.min([y, x, y[::-1], x[:, ::-1]], axis=0)
            features.append(Features(tokens, tokens, inset, tokens.mean(axis=(0, 1))))
        return features


@given(st.integers(1, 130), st.integers(1, 130))
def test_every_token_comes_back_to_its_place(rows, columns):
    cells = np.random.default_rng(0).integers(0, 256, (rows, columns, 3), np.uint8)
    pixels = cells.repeat(2, axis=0).repeat(2, axis=1)
    large, small = grid_features(Colours(), [pixels, pixels[:2, :2]], [(rows, columns), (1, 1)])
    np.testing.assert_array_equal(large.tokens, cells)
    np.testing.assert_array_equal(small.tokens, cells[:1, :1])
    assert (large.attention[2:-2, 2:-2] >= 2).all()


@pytest.mark.parametrize(
    ("height", "width", "grid"), [(300, 400, (24, 33)), (1, 10**6, (1, 800)), (5, 5, (28, 28))]
)
def test_a_grid_keeps_the_shape_within_its_budget(height, width, grid):
    assert grid_for(height, width, 800) == grid
