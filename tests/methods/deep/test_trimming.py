import numpy as np
import pytest

from whatwhere.methods.deep.background.trimming import trim


def plate():
    light = np.linspace(100, 160, 120)[:, None] + np.random.default_rng(0).normal(0, 3, (120, 150))
    return np.repeat(light[..., None], 3, axis=2)


def box(*window):
    inside = np.zeros((120, 150), bool)
    inside[window] = True
    return inside


@pytest.mark.parametrize("change", [(-50, -50, -50), (60, 60, 60), (40, 0, -40)])
def test_a_crack_of_any_colour_is_cut_out_of_its_tokens(change):
    crack, coarse = box(slice(20, 90), slice(70, 73)), box(slice(14, 98), slice(56, 84))
    trimmed = trim(coarse, (plate() + crack[..., None] * change).astype(np.uint8), 14)
    assert (trimmed & crack).sum() / (trimmed | crack).sum() > 0.9


def test_what_is_broad_or_does_not_stand_out_is_left_alone():
    broad, thin = box(slice(10, 100), slice(20, 120)), box(slice(14, 98), slice(56, 84))
    np.testing.assert_equal(trim(thin, plate().astype(np.uint8), 14), thin)
    speckled = plate() - 15 * box(slice(50, 54), slice(50, 54))[..., None]
    np.testing.assert_equal(trim(broad, speckled.astype(np.uint8), 14), broad)


def test_a_stark_speck_is_cut_out_of_even_a_broad_outline():
    broad, speck = box(slice(10, 100), slice(20, 120)), box(slice(50, 56), slice(50, 56))
    trimmed = trim(broad, (plate() - 80 * speck[..., None]).astype(np.uint8), 14)
    assert (trimmed & speck).sum() / (trimmed | speck).sum() > 0.8
