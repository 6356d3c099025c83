import numpy as np
import pytest

from whatwhere.arrays import unit
from whatwhere.methods.deep import instances as module
from whatwhere.methods.deep.instances import cheapest_cut, instances


def parted(parts, cut=True):
    """The objects of a grid of part numbers, where 0 is background."""
    tokens = unit(np.eye(8)[parts.ravel()] + 0.8)
    inside = (parts > 0).repeat(4, axis=0).repeat(4, axis=1)
    found = instances(inside, (parts > 0).astype(np.float32), tokens if cut else None)
    return [(score, one[::4, ::4]) for score, one in found]


def animals(*columns):
    """A head above a body at each column, and a bridge of bodies between them."""
    parts = np.zeros((12, 30), int)
    parts[8, columns[0] : columns[-1]] = 2
    for x in columns:
        parts[1:5, x : x + 6], parts[5:11, x : x + 6] = 1, 2
    return parts


def test_two_like_things_that_touch_are_parted():
    assert len(parted(animals(2, 22), cut=False)) == 1
    left, right = sorted((one for _, one in parted(animals(2, 22))), key=np.argmax)
    assert left[1:11, 2:8].all() and right[1:11, 22:28].all() and not (left & right).any()


def test_a_head_is_not_parted_from_its_body():
    ((_, whole),) = parted(animals(2))
    np.testing.assert_array_equal(whole, animals(2) > 0)


def test_small_pieces_score_lower_and_specks_go():
    parts = np.zeros((20, 30), int)
    parts[1:11, 1:11], parts[14:18, 14:18], parts[19, 29] = 1, 1, 1
    (high, large), (low, small) = parted(parts, cut=False)
    assert (large.sum(), small.sum()) == (100, 16) and 1 >= high > low > 0
    assert parted(0 * parts) == []


def test_the_cost_is_the_normalized_cut_of_the_half():
    rng = np.random.default_rng(0)
    tokens, places = unit(rng.normal(2, 1, (40, 8))), rng.integers(0, 9, (40, 2))
    first, cost = cheapest_cut(tokens, places)
    apart = ((places[:, None] - places) ** 2).sum(axis=2) / (2 * module.REACH**2)
    affinity = np.exp((tokens @ tokens.T - 1) / module.TEMPERATURE - apart) * (1 - np.eye(40))
    cut = affinity[first][:, ~first].sum()
    assert cost == pytest.approx(cut / affinity[first].sum() + cut / affinity[~first].sum(), 1e-3)
