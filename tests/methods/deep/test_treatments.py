"""How a class is outlined, and how closely its pictures are seen."""

import numpy as np
import pytest

from whatwhere.errors import UsageError
from whatwhere.methods.deep import Deep
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.scale import closer, coarser
from whatwhere.methods.deep.maps.treatments import Treatments, texture_share, texture_signs
from whatwhere.methods.deep.settings import DeepSettings

GRID = (12, 16)


def described(tokens):
    return Description({"tokens": tokens, "attention": np.ones(GRID), "gist": None})


def square():
    return np.pad(np.ones((6, 8)), ((2, 4), (2, 6)))


def test_a_scattered_map_on_like_tokens_is_a_texture():
    rng = np.random.default_rng(0)
    description = described(3 + rng.normal(size=(*GRID, 16)))
    blob = square()
    for salience in (None, blob.ravel()):
        assert texture_share([texture_signs(description, rng.random(blob.size), salience)]) > 0.95
        assert texture_share([texture_signs(description, blob.ravel(), salience)]) < 0.05


def test_a_thing_that_stands_out_is_no_texture_however_scattered_its_map():
    blob = square()
    description = described(np.dstack([blob, 1 - blob]))
    scattered = np.random.default_rng(0).random(blob.size)
    assert texture_share([texture_signs(description, scattered, None)]) > 0.95
    assert texture_share([texture_signs(description, scattered, blob.ravel())]) < 0.05


def test_the_user_overrules_a_treatment_by_name():
    measured, classes = Treatments(np.full(3, 0.5), np.full(3, 0.2)), ["a", "B b", "c"]
    shares = measured.overruled(classes, DeepSettings(things=" b B", textures="c")).shares()
    assert [list(own.values()) for own in shares] == [[0.4, 0.4, 0.2], [1, 0, 0], [0, 0, 1]]
    for wrong, why in ({"things": "d"}, "no class d"), ({"things": "a", "defects": "a"}, "both"):
        with pytest.raises(UsageError, match=why):
            measured.overruled(classes, DeepSettings(**wrong))


@pytest.mark.parametrize(
    ("sizes", "side", "expected"),
    [
        pytest.param([50] * 9, 2000, None, id="large"),
        pytest.param([2] + [50] * 8, 2000, None, id="few are small"),
        pytest.param([8] * 4 + [50] * 5, 2000, (1800, 1), id="many are small"),
        pytest.param([8] * 9, 256, None, id="small, but there is no more detail"),
        pytest.param([2] * 9, 256, (1800, 3), id="so small that enlarging pays"),
        pytest.param([0.2] * 9, 2000, (5400, 1), id="tiny"),
        pytest.param([0.2] * 9, 640, (1800, 1), id="tiny, with detail for one step"),
    ],
)
def test_small_objects_are_seen_closer(sizes, side, expected):
    settings = closer(DeepSettings(), np.array(sizes), side**2)
    assert (settings and (settings.tokens, settings.zoom)) == expected


def test_the_segmenter_sees_less_only_where_few_objects_are_small():
    assert coarser(DeepSettings(), np.array([2] + [60] * 9)).segmenter_side == 416
    assert coarser(DeepSettings(), np.array([2] * 3 + [60] * 7)) is None
    assert coarser(DeepSettings(segmenter="none"), np.full(9, 60)) is None


def test_a_few_examples_can_ask_for_a_closer_look_but_not_for_a_finer_segmenter():
    method, large = Deep(DeepSettings()), np.full(30, 60.0)
    assert method.for_sizes(large, np.array([2.0]), 4e6)[0].settings.tokens == 1800
    assert method.for_sizes(large, np.array([8.0]), 2e5)[0].settings.segmenter_side == 416
