import numpy as np
import pytest

from whatwhere.methods.deep.features.token_cuts import cut_tokens, members


@pytest.mark.parametrize("scale", [1, 4], ids=["token by token", "in blocks"])
def test_things_are_stable_segments_and_their_arbitrary_parts_are_not(scale):
    things = np.zeros((16, 20), int)
    things[2:9, 2:8], things[10:14, 11:19] = 1, 2
    things = things.repeat(scale, axis=0).repeat(scale, axis=1)[:, : 20 * scale - 1]
    rng = np.random.default_rng(0)
    tokens, keys = (np.eye(16)[things] + rng.normal(0, 0.1, (2, *things.shape, 16))).astype("f4")
    cuts, stability = cut_tokens(tokens, keys)
    segments = members(cuts) > 0
    assert cuts.shape[1:] == things.shape and len(stability) == len(segments)
    for thing in things.ravel() == np.arange(3)[:, None]:
        overlaps = (segments & thing).sum(axis=1) / (segments | thing).sum(axis=1)
        assert overlaps.max() > 0.75 and stability[overlaps > 0.75].max() > 0.8
    assert np.median(stability[-26:]) < 0.75


@pytest.mark.parametrize("grid", [(1, 1), (1, 7), (20, 20)])
def test_flat_and_tiny_grids_are_cut_too(grid):
    cuts, stability = cut_tokens(*np.ones((2, *grid, 8), np.float32))
    assert (members(cuts).sum(axis=1) > 0).all() and np.isfinite(stability).all()
