"""The level from which objects are found, on detections whose truth is known."""

from dataclasses import replace

import numpy as np

from whatwhere.data.targets import Targets
from whatwhere.methods.deep.candidates import SIDE, Candidates
from whatwhere.methods.deep.detector.level import fit_level

TARGETS = Targets.all_known(np.arange(80)[:, None] < 40)


def in_a_row(*scores):
    boxes = [(n / 4, 0, n / 4 + 0.2, 0.2) for n in range(len(scores))]
    objects = Candidates.of((np.array(box), np.full((SIDE, SIDE), 255)) for box in boxes)
    return replace(objects, scores=np.array(scores)).with_cues(logits=np.zeros((len(scores), 1)))


def level(*, selected, labelled, negative):
    detections = {i: in_a_row(*(labelled if i < 40 else negative)) for i in range(80)}
    return fit_level(detections, {i: in_a_row(*selected) for i in range(40)}, {}, TARGETS)


def test_a_second_object_is_found_if_the_selector_has_it_however_faintly():
    common = {"labelled": (0.7, 0.25), "negative": (0.05,)}
    assert level(selected=(0.9, 0.05), **common) < 0.25 < level(selected=(0.9,), **common)


def test_but_not_if_negatives_get_the_like():
    assert 0.25 < level(selected=(0.9, 0.9), labelled=(0.7, 0.25), negative=(0.25,)) < 0.7


def test_pictures_of_one_object_leave_room_for_a_second_that_is_as_clear():
    assert level(selected=(0.9,), labelled=(0.3,), negative=(0.05,)) < 0.25
