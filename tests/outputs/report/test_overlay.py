import re

import numpy as np

from whatwhere.drawing.overlay import draw_outlines, outline_path
from whatwhere.results import Mask


def ring():
    inside = np.zeros((40, 60), bool)
    inside[10:30, 20:50] = True
    inside[15:25, 30:40] = False
    return Mask.from_array(inside)


def boxes_of(path):
    for start, steps in re.findall(r"M([^l]+)l([^Z]+)Z", path):
        points = np.array(f"{start} {steps}".split(), float).reshape(-1, 2).cumsum(axis=0)
        yield (*points.min(axis=0), *points.max(axis=0))


def test_a_mask_of_any_resolution_is_tinted_and_edged_on_a_copy():
    pixels = np.full((80, 120, 3), 100, np.uint8)
    drawn = draw_outlines(pixels, [(ring(), "#ff0000")])
    assert (pixels == 100).all()
    assert drawn[5, 5].tolist() == drawn[40, 70].tolist() == [100, 100, 100]
    assert drawn[40, 50].tolist() == [134, 78, 78]
    assert drawn[40, 40, 0] > 200


def test_a_path_has_a_ring_for_the_edge_and_one_for_the_hole():
    rings = sorted(boxes_of(outline_path(ring(), 120, 80)))
    np.testing.assert_allclose(rings, [(40, 20, 100, 60), (60, 30, 80, 50)], atol=0.5)


def test_a_speck_in_a_large_picture_still_shows():
    inside = np.zeros((1000, 1000), bool)
    inside[500:502, 300:302] = True
    assert outline_path(Mask.from_array(inside), 100, 100) == "M30.0 50.0H30.2V50.2H30.0Z"
    assert outline_path(Mask.from_array(np.zeros_like(inside)), 100, 100) == ""
