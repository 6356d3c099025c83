from dataclasses import replace

from staged_jobs import THREE, scene_record, with_result

from whatwhere.review.queue import least_sure_first, sureness


def test_a_picture_is_as_sure_as_its_weakest_label(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:2])
    first, second = record.result.objects
    weak = replace(second, score=0.3)
    assert sureness(with_result(record, objects=(first, weak))) == 0.3
    assert sureness(with_result(record, objects=(first,))) == 0


def test_a_negative_picture_that_looks_like_a_class_comes_early(tmp_path):
    plain, outlined = scene_record(tmp_path, 0, []), scene_record(tmp_path, 1, THREE[:1], 0.6)
    doubted = replace(scene_record(tmp_path, 2, []), held_out=dict.fromkeys(THREE, 0.8))
    order = least_sure_first([plain, outlined, doubted])
    assert list(order) == [doubted.digest, outlined.digest, plain.digest]


def test_copies_of_a_file_come_up_once(tmp_path):
    record = scene_record(tmp_path, 0, THREE[:1])
    assert len(least_sure_first([record, record])) == 1
