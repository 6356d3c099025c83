from dataclasses import replace

import numpy as np
import pytest
from plain_discs import BLUE, RED, disc_record
from staged_jobs import COLOUR_EDGES, THREE, scene_record, stage, with_result

from benchmarks.review import Case, click, pairs, queue_row, sample
from benchmarks.review_actions import correcting_rows
from whatwhere.data.annotated import read_truth
from whatwhere.data.annotations import VOID, Annotation
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.results import Mask
from whatwhere.segmenters.loading import NONE


def clicked(record, masks, *, keys):
    case = Case(record, masks)
    return click(case, case.editor(NONE), 0, keys=keys)[0]


@pytest.mark.slow
def test_the_reviewer_mends_what_is_wrong_and_leaves_what_is_right(job):
    missed, half, right = (
        clicked(record, {found.label: found.mask for found in truth.result.objects}, keys=True)
        for record, truth in zip(job.records[:3], job.truths, strict=False)
    )
    assert (missed.before, half.before, right.before) == pytest.approx((0, 0.5, 1), abs=0.1)
    for outline in (missed, half):
        ious = [each.iou for each in outline.clicks]
        assert ious == sorted(ious)
        assert ious[-1] > 0.9
    assert [each.edit for each in right.clicks] == [None] * 3
    assert queue_row([[missed.before], [right.before], [], [], [0.4]]) == (5, 3, 2, 50, 50)


def test_void_pixels_count_neither_way(job):
    whole, half = (record.result.objects[0].mask for record in (job.truths[1], job.records[1]))
    void = Mask.from_array(np.logical_xor(whole.to_array(), half.to_array()))
    assert clicked(job.truths[1], {THREE[1]: half, VOID: void}, keys=False).before == 1


def test_only_two_things_in_one_outline_are_a_merged_pair(tmp_path):
    record = scene_record(tmp_path, 0, [THREE[0]] * 2)
    objects = record.result.objects
    truth = tuple(Annotation(found.label, found.box) for found in objects)
    merged = replace(objects[0], mask=Mask.union(found.mask for found in objects))
    for shown, expected in ((record, []), (with_result(record, objects=(merged,)), [1])):
        case = Case(shown, None, truth)
        assert pairs(case, case.editor(NONE), 0) == expected


def test_a_sample_has_the_same_pictures_in_any_order_of_the_queue(job):
    cases = [Case(record, None) for record in job.records]
    assert sample(cases, 4, 0) == sample(cases[::-1], 4, 0)[::-1] != sample(cases, 4, 1)
    assert (len(sample(cases, 4, 0)), sample(cases, None, 0)) == (4, cases)


def test_the_actions_that_mend_a_job_are_counted(tmp_path, by_colour):
    true = [disc_record(tmp_path, number, [RED, RED, BLUE]) for number in range(3)]
    write_coco(tmp_path / "truth.json", ("blue", "red"), [record.result for record in true])
    all_red = [[replace(each, label="red") for each in record.result.objects] for record in true]
    del all_red[0][0]
    records = [with_result(r, objects=tuple(own)) for r, own in zip(true, all_red, strict=True)]
    out = stage(tmp_path, records, classes=("blue", "red"), settings=COLOUR_EDGES)
    rows = list(correcting_rows(out, read_truth(tmp_path / "truth.json"), 0, objects=True))
    assert [row[2] for row in rows] == pytest.approx([500 / 14, 50 + 500 / 11, 100])
    # Objects, a drag over the blue ones, their key, Accept. Grid, the picture, a box, Save.
    assert [row[-1] for row in rows] == [0, 4, 8]
