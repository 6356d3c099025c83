import json
from dataclasses import replace

import pytest
from colours import PLAIN, QUICK, Colours, read_rows, write_colours
from reviewing import tag
from staged_jobs import THREE, scene_record, stage, with_result

import whatwhere
from whatwhere.outputs.checked import checked_labels, with_checks
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.records import Check
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object, Result


def thing(label, x, score=0.6):
    return Object(label, score, Mask.from_box(Box(x, 0, x + 20, 20), 200, 20))


def picture(*objects, doubtful=()):
    return Result("p", 200, 20, (), {}, objects, doubtful=doubtful)


def left(result, *checks):
    return sorted((o.box.x0, o.label, o.score) for o in with_checks(result, checks).objects)


def test_checks_change_their_own_objects_and_leave_the_rest_to_the_model():
    a, b, c, d, faint, fainter = (thing("cat", x) for x in range(0, 180, 30))
    result = picture(a, b, c, d, doubtful=(faint, fainter))
    checks = Check(a, "cat"), Check(b, None), Check(c, "dog"), Check(faint, "cat")
    assert left(result, *checks) == [
        (0, "cat", 1),
        (60, "dog", 1),
        (90, "cat", 0.6),
        (120, "cat", 1),
    ]
    assert with_checks(result, checks).doubtful == (fainter,)


def test_an_accepted_object_takes_the_place_of_its_doubles_and_a_removed_one_does_not():
    cat, dog, again = thing("cat", 0), thing("dog", 1), thing("cat", 2)
    result = picture(cat, dog, again)
    assert left(result, Check(dog, "dog")) == [(1, "dog", 1)]
    assert left(result, Check(cat, "cat"), Check(dog, "cat")) == [(1, "cat", 1)]
    assert left(result, Check(dog, None), Check(again, None)) == [(0, "cat", 0.6)]


def test_checks_hold_for_the_outlines_of_a_later_model():
    checks = Check(thing("cat", 0), "dog"), Check(thing("cat", 50), None)
    double = Check(thing("cat", 100), None, was_double=True)
    later = picture(thing("cat", 1), thing("cat", 51), thing("dog", 51), thing("cat", 101))
    assert left(later, *checks, double) == [(0, "dog", 1), (51, "dog", 0.6), (101, "cat", 0.6)]


@pytest.mark.parametrize(
    ("verdict", "given", "labels"),
    [(None, None, ("cat",)), ("dog", None, ("dog",)), ("dog", {"cat"}, ("dog", "cat"))],
)
def test_a_label_goes_only_if_it_was_the_models_and_its_object_is_another_thing(
    verdict, given, labels
):
    cat = thing("cat", 0)
    assert checked_labels(["cat"], picture(cat), [Check(cat, verdict)], given) == labels


def test_the_latest_check_stands_under_todays_names_until_it_is_undone(tmp_path):
    cat, checks, decisions = thing("cat", 0), Checks(tmp_path), Decisions(tmp_path)
    first = checks.record([("c", "p", Check(cat, "dog"))])
    between = decisions.record({"other": Decision("q", Verdict.REJECTED)})
    decisions.name_class("lynx", "cat")
    lynx = replace(cat, label="lynx")
    second = checks.record([("c", "p", Check(lynx, "cat"))])
    assert first < between < second
    assert checks.get("c") == (Check(lynx, "cat"),)
    checks.mark(second, undone=True)
    assert checks.all() == {"c": (Check(lynx, "dog"),)}


def test_a_picture_with_checked_objects_is_neither_vouched_for_nor_passed_off_as_empty(tmp_path):
    pair = scene_record(tmp_path, 0, [THREE[0]] * 2)
    alone = with_result(scene_record(tmp_path, 1, THREE[:1]), labels=THREE[:1])
    alone = replace(alone, entry=replace(alone.entry, labels=None), held_out=None)
    out = stage(tmp_path, [pair, alone])
    Checks(out).record(
        (record.digest, record.entry.name, Check(record.result.objects[0], label))
        for record, label in ((pair, "new class"), (alone, None))
    )
    results = whatwhere.Results(out)
    results.refresh()
    exported = whatwhere.export(out, format="coco-rle")
    assert [name for name, _ in exported.left_out] == [alone.entry.name]
    for path in (out / "annotations.json", exported.folder / "annotations.json"):
        coco = json.loads(path.read_text())
        names = {each["id"]: each["name"] for each in coco["categories"]}
        assert [each["file_name"] for each in coco["images"]] == [pair.entry.name]
        assert [(names[each["category_id"]], each["score"]) for each in coco["annotations"]] == [
            ("new class", 1),
            (THREE[0], 0.9),
        ]
    assert [len(result.objects) for result in results] == [2, 0]
    with pytest.raises(whatwhere.WhatwhereError, match="not accepted"):
        whatwhere.export(out, format="yolo", accepted=True)


@pytest.mark.usefixtures("colours")
def test_checks_teach_nothing_and_follow_the_pixels_and_the_class_through_later_jobs(tmp_path):
    table, out = write_colours(tmp_path / "data"), tmp_path / "out"
    whatwhere.label(table, out, **QUICK)
    with Store(out) as store:
        red, green = store.record(0), store.record(1)
    Checks(out).record(
        (each.digest, each.entry.name, Check(each.result.objects[0], "blue"))
        for each in (red, green)
    )
    whatwhere.label(table, out, **QUICK)

    tag(red.entry.path)
    green.entry.path.write_bytes((table.parent / "5.png").read_bytes())
    table.write_text(table.read_text().replace("blue", "navy"))
    with pytest.warns(match="no longer holds for 1 picture"):
        results = whatwhere.label(table, out, **QUICK)
    assert [(each.label, each.score) for each in results[0].objects] == [("navy", 1)]
    assert [(row["picture"], row["review"]) for row in read_rows(out / "lapsed.csv")] == [
        ("1.png", "objects checked")
    ]
    *_, training = (what for call, what in Colours.calls if call == "learn")
    assert not training.examples
    assert training.targets.matrix.sum() == sum(bool(label) for _, label in PLAIN)
