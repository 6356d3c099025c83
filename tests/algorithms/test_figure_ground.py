import numpy as np
import pytest
from scipy.ndimage import center_of_mass
from scipy.sparse.csgraph import connected_components

from whatwhere.algorithms.figure_ground import superpixels
from whatwhere.algorithms.figure_ground.frame import BLEED, inside_frame
from whatwhere.algorithms.figure_ground.objectness import lay_out
from whatwhere.algorithms.figure_ground.outlines import (
    disjoint_segments,
    overlaps,
    peaks,
    smoothed_scores,
)

Y, X = np.indices((160, 240))
LARGE, SMALL = np.hypot(Y - 80, X - 75) < 42, np.hypot(Y - 70, X - 175) < 30
NOISE = np.random.default_rng(0).integers(-8, 9, Y.shape)


def outlines(grey, most):
    grey = grey.astype(np.uint8)
    nodes = superpixels.superpixels(grey.repeat(2, 0).repeat(2, 1))
    layout = lay_out(np.dstack([grey] * 3), grey, nodes)
    heights = smoothed_scores(layout, layout.objectness[:, None])[:, 0]
    return [(region[nodes], score) for region, score in peaks(layout, heights, most)]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("tone", [0, 255])
@pytest.mark.parametrize("pads", [(9, 9, 9, 9), (30, 0, 12, 0), (0, 20, 0, 20), (0, 0, 0, 0)])
def test_a_frame_is_found_on_the_sides_that_have_one(tone, pads):
    left, top, right, bottom = pads
    inner = 60 + (X + Y) // 3 + NOISE
    framed = np.pad(inner, ((top, bottom), (left, right)), constant_values=tone).astype(np.uint8)
    x0, y0, x1, y1 = inside_frame(framed)
    depths = (x0, y0, framed.shape[1] - x1, framed.shape[0] - y1)
    assert depths == tuple(pad and pad + BLEED for pad in pads)


@pytest.mark.parametrize("grey", [255 - 200 * LARGE, 0 * X, NOISE[:9] + 9])
def test_a_plain_background_is_no_frame(grey):
    assert inside_frame(grey.astype(np.uint8)) == (0, 0, *grey.shape[::-1])


def test_objects_are_outlined_apart_and_the_heaviest_first():
    grey = 60 + 140 * (LARGE | SMALL) + NOISE
    (first, high), (second, low) = outlines(grey, most=5)
    assert min(iou(first, LARGE), iou(second, SMALL)) > 0.9
    assert 1 >= high > low > 0
    assert len(outlines(grey, most=1)) == 1


def test_the_object_is_outlined_and_not_the_inside_of_its_frame():
    [(found, _)] = outlines(np.pad(40 + 70 * LARGE + NOISE, 25, constant_values=255), most=1)
    assert iou(found, np.pad(LARGE, 25)) > 0.9


def test_disjoint_segments_skip_what_overlaps_an_earlier_choice():
    segments = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1]], bool)
    assert disjoint_segments(segments, np.arange(4), 2) == [0, 2]
    assert disjoint_segments(segments, np.array([1, 0, 2, 3]), 9) == [1, 3]


def test_overlaps_weigh_superpixels_by_area():
    regions = np.array([[True, False], [True, True]])
    ious = overlaps(regions, np.array([1.0, 0.5]), np.array([10.0, 40.0]))
    assert ious == pytest.approx([10 / 30, 30 / 50])


@pytest.mark.parametrize("seed", range(10))
def test_pieces_are_scipys_connected_components(seed):
    rng = np.random.default_rng(seed)
    pairs, labels = rng.integers(60, size=(2, 150)), rng.integers(3, size=60)
    touching = np.zeros((60, 60), bool)
    touching[*pairs] = True
    _, expected = connected_components(touching & (labels[:, None] == labels), directed=False)
    _, lowest = np.unique(expected, return_index=True)
    assert superpixels.pieces(pairs, labels).tolist() == lowest[expected].tolist()


def test_centres_are_scipys_centres_of_mass():
    nodes = np.random.default_rng(0).integers(256, size=(70, 90), dtype=np.uint8)
    expected = center_of_mass(np.ones(nodes.shape), nodes, range(256))
    np.testing.assert_allclose(superpixels.centres(nodes), expected)
