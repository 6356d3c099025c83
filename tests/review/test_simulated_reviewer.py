import numpy as np
import pytest
from staged_jobs import THREE

from benchmarks.review import Case, queue_row, review
from whatwhere.data.annotations import VOID
from whatwhere.results import Mask


def cases(job):
    return [
        Case(record, {found.label: found.mask for found in truth.result.objects})
        for record, truth in zip(job.records, job.truths, strict=True)
    ]


def test_the_reviewer_mends_what_is_wrong_and_leaves_what_is_right(job):
    missed, half, right = (review(case, keys=True)[0] for case in cases(job)[:3])
    assert (missed.before, half.before, right.before) == pytest.approx((0, 0.5, 1), abs=0.1)
    for outline in (missed, half):
        ious = [click.iou for click in outline.clicks]
        assert ious == sorted(ious)
        assert ious[-1] > 0.9
    assert [click.edit for click in right.clicks] == [None] * 3
    assert queue_row([[missed], [right], [], [], [missed]]) == (5, 3, 2, 50, 50)


def test_void_pixels_count_neither_way(job):
    whole, half = (record.result.objects[0].mask for record in (job.truths[1], job.records[1]))
    void = Mask.from_array(np.logical_xor(whole.to_array(), half.to_array()))
    [outline] = review(Case(job.truths[1], {THREE[1]: half, VOID: void}), keys=False)
    assert outline.before == 1
