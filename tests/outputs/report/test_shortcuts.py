import re

import numpy as np
import pytest
from quick_settings import QUICK_SETTINGS

import whatwhere
from whatwhere.outputs.report.shortcuts import describe_border, find_shortcuts, lies_on_border
from whatwhere.results import Box, Mask
from whatwhere.scenes import CLASSES, draw_scene, write_scenes

TRUTH = np.arange(36) % 3


def scenes(seed, tiled=None):
    rng = np.random.default_rng(seed)
    return [draw_scene([CLASSES[n]], rng, (96, 72), tiled_ground=n == tiled).pixels for n in TRUTH]


def warnings(pictures, groups=None):
    labels = np.eye(3, dtype=bool)[TRUTH]
    borders = np.array([describe_border(pixels) for pixels in pictures])
    groups = np.arange(len(TRUTH)) if groups is None else groups
    return [
        (s.label, s.sign) for s in find_shortcuts(borders, labels, np.zeros_like(labels), groups)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_ground_is_found_and_fair_scenes_raise_no_warning(seed):
    assert warnings(scenes(seed, tiled=seed)) == [(seed, "border")]
    assert warnings(scenes(seed)) == []


def test_a_planted_frame_is_found():
    pictures = scenes(0)
    for index in np.flatnonzero(TRUTH == 2):
        pictures[index] = np.pad(pictures[index], ((4, 4), (4, 4), (0, 0)))
    assert warnings(pictures) == [(2, "border")]


def test_a_studio_backdrop_that_all_share_is_no_shortcut():
    assert warnings([np.full((72, 96, 3), 255, np.uint8)] * len(TRUTH)) == []


def test_pictures_of_one_group_do_not_vouch_for_each_other():
    bursts = scenes(0)[:12] * 3
    assert len(warnings(bursts)) == 3
    assert warnings(bursts, groups=np.arange(36) % 12) == []


def test_an_outline_of_the_surroundings_lies_on_the_rim_and_a_close_up_does_not():
    middle = Mask.from_box(Box(20, 20, 80, 80), 100, 100)
    assert lies_on_border(Mask.from_array(~middle.to_array()))
    assert not lies_on_border(middle)
    assert not lies_on_border(Mask.from_box(Box(0, 0, 100, 100), 100, 100))


@pytest.mark.parametrize("shortcut", [None, CLASSES[1]])
@pytest.mark.slow
def test_a_real_job_warns_of_a_planted_shortcut_and_of_nothing_else(tmp_path, shortcut):
    scenes = write_scenes(tmp_path, per_class=10, size=(128, 96), shortcut=shortcut)
    results = whatwhere.label(
        scenes.table, tmp_path / "out", settings=QUICK_SETTINGS["deep"], jobs=1
    )
    warned = re.findall(r"gives away (.*?)\.", results.report.read_text())
    assert warned == ([shortcut] if shortcut else [])
