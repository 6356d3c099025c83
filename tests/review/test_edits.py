from functools import partial

import numpy as np
import pytest
from PIL import Image
from staged_jobs import THREE, scene_record

from whatwhere.data.pictures import read_picture
from whatwhere.results import Box, Candidate, Mask, Object, Result
from whatwhere.review.edits import Draft
from whatwhere.review.segments import Segments


def draft_of(result, source):
    return Draft(result, Segments(result, partial(read_picture, source)), THREE)


def test_relabelling_one_of_two_objects_keeps_the_old_label_until_both_are_changed(tmp_path):
    record = scene_record(tmp_path, 0, [THREE[0]] * 2)
    draft = draft_of(record.result, record.entry.path)
    draft.labels = [THREE[0]]
    draft.relabel(0, THREE[1])
    assert draft.result.labels == THREE[:2]
    draft.relabel(1, THREE[1])
    assert draft.result.labels == (THREE[1],)


def test_a_click_on_another_object_of_the_class_cuts_from_that_one(tmp_path):
    record = scene_record(tmp_path, 0, [THREE[0]] * 2)
    first, second = record.result.objects
    x0, y0, x1, y1 = second.box
    draft = draft_of(record.result, record.entry.path)
    draft.click(0, (x0 + x1) / 2 / 128, (y0 + y1) / 2 / 96, size=99)
    assert draft.result.objects == (first,)


@pytest.mark.parametrize("seed", range(4))
def test_a_click_only_adds_or_only_cuts_and_flips_the_point_at_every_size(tmp_path, seed):
    record = scene_record(tmp_path, seed, THREE[:1])
    before = record.result.objects[0].mask.to_array()
    rng = np.random.default_rng(seed)
    for cutting in (True, False):
        y, x = rng.choice(np.argwhere(before == cutting))
        changes = []
        for size in (-99, 0, 99):
            draft = draft_of(record.result, record.entry.path)
            draft.click(0, (x + 0.5) / 128, (y + 0.5) / 96, size)
            changed = draft.objects[0].mask.to_array() != before
            assert changed[y, x]
            assert (before[changed] == cutting).all()
            changes.append(changed.sum())
        assert changes == sorted(changes)
        assert changes[0] < changes[-1]


def test_a_thin_crack_that_no_candidate_follows_takes_one_click():
    rows, columns = np.mgrid[:200, :300]
    crack = (np.abs(rows - 100 - 30 * np.sin(columns / 40)) < 2.5) & (np.abs(columns - 150) < 90)
    grain = np.random.default_rng(0).integers(-8, 9, crack.shape)
    pixels = (np.where(crack, 60, 140) + grain).astype(np.uint8)
    half = Candidate(Mask.from_box(Box(0, 0, 3, 1), 3, 2), {})
    draft = draft_of(Result("tile", 300, 200, (), {}, candidates=(half,)), pixels)
    draft.add(THREE[0], 126 / 300, 0.5)
    assert draft.objects[0].mask.iou(Mask.from_array(crack)) > 0.7


@pytest.mark.parametrize(("start", "end"), [(403, 1401), (1401, 403)])
def test_clicks_on_a_large_picture_leave_no_seam_and_no_sliver(start, end):
    image = Image.new("RGB", (2001, 1003), "green")
    image.paste("red", (99, 201, 403, 802))
    image.paste("red" if end > start else "blue", (403, 201, 1401, 802))
    before, after = (Mask.from_box(Box(99, 201, x, 802), *image.size) for x in (start, end))
    draft = draft_of(
        Result("large", *image.size, THREE[:1], {}, (Object(THREE[0], 1, before),)), image
    )
    draft.click(0, 0.45, 0.5)
    corrected = draft.objects[0].mask
    assert corrected.iou(after) > 0.9
    assert corrected.to_array()[500, 110 : end - 15].all()
    assert corrected.box.x1 < end + 15
