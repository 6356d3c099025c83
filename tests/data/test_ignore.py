import json

import numpy as np
import pytest
from PIL import Image

from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.pictures import read_picture
from whatwhere.errors import PictureError, UsageError
from whatwhere.model.predictor import without_area
from whatwhere.results import Box, Candidate, Mask, Object, Result


def noise(seed, shape=(120, 160, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture(params=["bottom=24", "Bottom = 20%", "mask"])
def banner(request, tmp_path):
    """The lowest fifth of a picture of 160 by 120."""
    text = request.param
    if text == "mask":
        mask = np.zeros((30, 40), np.uint8)
        mask[24:] = 255
        Image.fromarray(mask).save(text := tmp_path / "mask.png")
    saved = json.dumps(IgnoredArea.parse(text).to_json())
    return IgnoredArea.from_json(json.loads(saved))


@pytest.mark.parametrize("max_pixels", [None, 5000])
def test_nothing_of_the_area_reaches_the_method(banner, max_pixels):
    first, second = noise(0), noise(0)
    second[96:] = noise(1)[96:]
    one, other = (banner.blank(read_picture(p, max_pixels)).pixels for p in (first, second))
    assert np.array_equal(one, other)
    assert np.array_equal(one[:40], read_picture(first, max_pixels).pixels[:40])


def test_the_fill_makes_no_edge(banner):
    picture = np.full((120, 160, 3), (30, 140, 90), np.uint8)
    picture[96:] = 255
    assert (banner.blank(read_picture(picture)).pixels == (30, 140, 90)).all()


def test_outlines_stop_at_the_area_and_those_mostly_in_it_go(banner):
    across, within = (Mask.from_box(Box(5, top, 50, 110), 160, 120) for top in (40, 90))
    objects = Object("a", 0.9, across), Object("a", 0.8, within)
    candidates = (Candidate(across.scaled(80, 60), {}),)
    result = Result("p", 160, 120, ("a",), {}, objects, objects[1], candidates)
    clipped = without_area(result, banner)
    assert [(o.box, o.mask.area) for o in clipped.objects] == [((5, 40, 50, 96), 45 * 56)]
    assert clipped.unusual is None
    assert clipped.candidates[0].mask.box.y1 == 48


@pytest.mark.parametrize("text", ["", "under=3", "top=-3", "top=50%,bottom=50%", "no-such.png"])
def test_wrong_margins_are_refused(text):
    with pytest.raises(UsageError, match="--ignore"):
        IgnoredArea.parse(text)


def test_a_picture_within_the_margins_is_skipped():
    with pytest.raises(PictureError, match="whole"):
        IgnoredArea.parse("all=70").blank(read_picture(noise(0)))
