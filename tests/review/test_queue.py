from dataclasses import replace

from staged_jobs import THREE, scene_record, with_result

from whatwhere.results import Box, Mask
from whatwhere.review.queue import doubt, least_sure_first


def test_doubt_grows_with_weak_missing_and_disputed_labels_but_hardly_with_a_speck(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:2])
    first, second = record.result.objects
    speck = replace(first, score=0.1, mask=Mask.from_box(Box(0, 0, 2, 2), 128, 96))
    specked, weak, missing = (
        doubt(with_result(record, objects=objects))
        for objects in ((first, second, speck), (first, replace(second, score=0.3)), (first,))
    )
    assert doubt(record) < specked < doubt(record) + 0.1 < weak < missing
    assert doubt(replace(record, held_out=dict.fromkeys(THREE, 0.1))) > doubt(record)


def test_an_outline_in_several_sure_pieces_comes_before_one_that_is_merely_less_sure(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    (whole,) = record.result.objects
    boxes = (Box(x, 0, x + 5, 5) for x in (0, 20, 40))
    pieces = tuple(replace(whole, mask=Mask.from_box(box, 128, 96)) for box in boxes)
    less_sure = with_result(record, objects=(replace(whole, score=0.6),))
    assert doubt(with_result(record, objects=pieces)) > doubt(less_sure) > doubt(record)


def test_a_negative_picture_that_looks_like_a_class_comes_early(tmp_path):
    plain, outlined = scene_record(tmp_path, 0, []), scene_record(tmp_path, 1, THREE[:1], 0.95)
    doubted = replace(scene_record(tmp_path, 2, []), held_out=dict.fromkeys(THREE, 0.8))
    order = least_sure_first([plain, outlined, doubted])
    assert list(order) == [doubted.digest, outlined.digest, plain.digest]


def test_copies_of_a_file_come_up_once(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    assert len(least_sure_first([record, record])) == 1
