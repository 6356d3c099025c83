"""The verdict, on staged jobs."""

import html
import re
from dataclasses import replace

import numpy as np
import pytest
from auditing import audit_folder
from colours import read_rows
from pycocotools.coco import COCO
from staged_jobs import THREE, decide, only_unusual, scene_record, stage, with_result

import whatwhere
from whatwhere.model.held_out import STRANGERS
from whatwhere.outputs.records import Suspect, Tally
from whatwhere.outputs.suspects import Doubts
from whatwhere.results import Box, Mask, Object

CORNER = Mask.from_box(Box(0, 0, 3, 3), 128, 96)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    return [scene_record(folder, n, [THREE[n % 3]]) for n in range(24)]


def scored(records, *scores):
    """Objects are found from a score of 0.3."""
    changed = (
        with_result(one, objects=(replace(one.result.objects[0], score=scores[n % len(scores)]),))
        for n, one in enumerate(records)
    )
    return [replace(one, result=one.result.with_min_score(0.3)) for one in changed]


def shuffled(records):
    return [replace(one, held_out=records[n // 3].held_out) for n, one in enumerate(records)]


def verdict(folder, records, **job):
    return whatwhere.Results(stage(folder, records, **job)).verdict


def page(out):
    (results := whatwhere.Results(out)).refresh()
    body = results.report.read_text("utf-8").partition("<main>")[2].partition("</main>")[0]
    return html.unescape(" ".join(re.sub("<.*?>", " ", body).split()))


def mislabelled(records, count):
    """The first pictures are taken for the next class, but only just."""

    def swapped(n, one):
        held_out = {
            k: 0.45 * (one.held_out[k] > 0.5) + 0.5 * (k == THREE[(n + 1) % 3]) for k in THREE
        }
        return replace(one, held_out=held_out)

    return [swapped(n, one) if n < count else one for n, one in enumerate(records)]


def misplaced(records, count):
    objects = ((replace(one.result.objects[0], mask=CORNER),) for one in records[:count])
    return [with_result(r, objects=o) for r, o in zip(records, objects, strict=False)] + records[
        count:
    ]


def unfound(records, count):
    return [with_result(one, objects=()) for one in records[:count]] + records[count:]


def audited(folder, staged, true, **job):
    audit_folder(out := stage(folder, staged, **job), {r.digest: r.result.objects for r in true})
    return whatwhere.Results(out).verdict


@pytest.mark.parametrize(
    ("scores", "figures"),
    [((0.9,), "suggest that 90% are right"), ((0.9, 0.2), "For 12 of 24 labels, nothing")],
)
def test_without_an_audit_the_objects_are_not_known(tmp_path, records, scores, figures):
    told = verdict(tmp_path, scored(records, *scores), calibrated=True)
    assert told.startswith("It is not known yet") and told.count("? Not known") == 2
    assert figures in told and "easured" not in told and "whatwhere audit" in told


@pytest.mark.parametrize(
    ("change", "count", "headline", "figure"),
    [
        (unfound, 0, "Most of the objects are right, and few", "Measured: 100% of the objects"),
        (misplaced, 6, "Many of the objects found are wrong.", "Measured: 75% of the objects"),
        (misplaced, 18, "Most of the objects found are wrong.", "over the classes, is 25."),
        (unfound, 6, "Many of the true objects are missed.", "Measured: 75% of the true"),
        (unfound, 24, "Most of the true objects are missed.", "No object was found"),
        (mislabelled, 6, "On new pictures, the model's labels are often", "75% got exactly"),
    ],
)
def test_the_verdict_follows_the_weakest(tmp_path, records, change, count, headline, figure):
    told = audited(tmp_path, change(records, count), records, calibrated=True)
    assert told.startswith(headline) and figure in told
    shown = page(tmp_path / "out")
    assert "estimate" not in told + shown and told.splitlines()[0] in shown


def test_a_class_that_fails_is_named_though_most_objects_are_right(tmp_path, records):
    true = [one for n, one in enumerate(records) if n % 3 or n < 9]
    staged = [misplaced([one], 1)[0] if one in records[::3] else one for one in true]
    told = audited(tmp_path, staged, true)
    assert told.startswith("Many of the objects found are wrong.")
    assert f"84% of the objects found are right. But most of {THREE[0]} are wrong." in told
    assert f"{THREE[0]} weakest" in page(tmp_path / "out")


def test_without_an_audit_the_weakest_class_is_that_of_the_labels_and_none_is_rated(
    tmp_path, records
):
    staged = list(records)
    staged[0:12:3] = mislabelled(records, 12)[0:12:3]
    shown = page(stage(tmp_path, staged, calibrated=True))
    assert f"The weakest class is {THREE[0]}: 4 of 8 found, with 0 false alarms." in shown
    table = shown.partition("Outlines by class")[2].partition("A high score")[0]
    assert f"{THREE[0]} weakest" in table and "4 of 8" in table and "%" not in table


def test_bad_labels_are_a_bad_verdict_that_export_repeats(tmp_path, records, cli):
    suspects = [Suspect(0, records[0].entry.name, THREE[:1], THREE[1:2], 0.99)]
    for folder, staged in ((tmp_path / "good", records), (tmp_path, mislabelled(records, 15))):
        out = stage(folder, staged, suspects=suspects, calibrated=True)
        said, is_bad = cli("export", out, "--format", "coco", "--quiet").err, staged is not records
        assert ("labels are mostly wrong or missing" in said) == is_bad == bool(said)
        assert ("in doubt" in page(out)) == ("suggest that" in page(out)) == (not is_bad)
    decide(out, records[0], "accepted")
    assert not cli("export", out, "--format", "coco", "--accepted", "--quiet").err


@pytest.mark.parametrize(("disputed", "named"), [(4, 4), (8, 4), (12, 0)])
def test_a_model_accuses_labels_only_as_far_as_it_can_judge(records, disputed, named):
    """Of twenty pictures, and half of the disputes are strong ones."""
    doubts = Doubts(THREE, exclusive=True)
    for at in range(20):
        wrong = (0.99, 0.6)[at % 2] if at < disputed else 0.0
        doubts.add(at, records[0].entry, np.array([1 - wrong, wrong, 0]))
    assert len(doubts.suspects()) == named


def test_a_job_with_only_doubtful_objects_says_so(tmp_path, records):
    told = verdict(tmp_path, scored(records, 0.1), calibrated=True)
    assert told.startswith("No object was outlined.") and "For 24 of 24 labels" in told
    assert "Nothing was found in 24 pictures" in page(tmp_path / "out")


def test_one_of_anything_is_singular(tmp_path, records):
    one_likely = scored(records, 0.9, *[0.1] * 23)
    assert "found 1 object, and" in verdict(tmp_path, one_likely, calibrated=True)
    told = verdict(tmp_path, one_likely, checked={THREE[0]: Tally(1, 1, 1)})
    assert "found 1 object." in told and "had 1 right of 1 object, and you had 1." in told
    good = [only_unusual(records[0], 0.5, frozenset())]
    assert "1 good picture looks like" in verdict(tmp_path, good, classes=())
    shown = page(stage(tmp_path, records[:1], kind="evaluate"))
    assert "1 picture gets exactly its labels" in shown and "1 pictures" not in shown


def test_scores_that_only_rank_promise_nothing(tmp_path, records):
    assert verdict(tmp_path, records).startswith("It is not known yet")
    assert "suggest" not in page(tmp_path / "out")


def test_high_scores_do_not_hide_that_nothing_was_learned(tmp_path, records):
    assert verdict(tmp_path, shuffled(records), calibrated=True).startswith("Nothing was learned")
    shown = page(tmp_path / "out")
    assert "Nothing was learned" in shown[:200] and "suggest" not in shown


def test_good_examples_show_that_more_was_learned_than_the_labels(tmp_path, records):
    told = verdict(tmp_path, shuffled(records), checked=dict.fromkeys(THREE, Tally(10, 9, 10)))
    assert told.startswith("On new pictures, the model's labels are mostly wrong")
    assert "no better than chance" in told


def test_a_review_is_counted_with_its_rejections_and_measures_nothing(tmp_path, records):
    out = stage(tmp_path, records, calibrated=True)
    for record in records[:8]:
        decide(out, record, "accepted")
    decide(out, records[8], "corrected", (Object(THREE[2], 1, CORNER),))
    decide(out, records[9], "corrected", (*records[9].result.objects, Object(THREE[1], 1, CORNER)))
    decide(out, records[10], "rejected")
    told = whatwhere.Results(out).verdict
    assert "had 9 right of 11 objects, and you had 12. Those pictures are no random" in told
    assert told.startswith("It is not known yet") and "easured" not in told
    assert "found 13 unchecked objects" in told
    assert "own outlines for 10 pictures, and none for the 1 that you rejected" in page(out)
    for record in records[11:]:
        decide(out, record, "accepted")
    assert whatwhere.Results(out).verdict.startswith("Every outline was drawn or checked by you.")


def test_a_decision_on_a_class_that_is_not_learned_is_owned_up_to(tmp_path, records):
    decide(out := stage(tmp_path, records), records[0], "corrected", (Object("new", 1, CORNER),))
    assert "The model has not learned" in page(out)


def test_examples_are_the_users_own_and_are_not_scored(tmp_path, records):
    wrong = replace(records[0], example=True, held_out=records[1].held_out)
    out = stage(tmp_path, [wrong, *records[1:]], checked={THREE[0]: Tally(1, 0, 1)})
    assert "found 23 unchecked objects" in page(out)
    assert read_rows(out / "pictures.csv")[0]["review"] == "example"
    metrics = whatwhere.evaluate(out)
    assert (metrics.pictures, metrics["exact_match"]) == (23, 100)
    assert "Given as examples, so not scored: 1 picture." in metrics.notes


def test_only_a_job_without_negatives_warns_of_strangers(tmp_path, records):
    assert STRANGERS in verdict(tmp_path, records)
    assert STRANGERS not in verdict(tmp_path, [*records, scene_record(tmp_path, 99, [])])


def test_one_class_alone_has_a_verdict_and_no_accuracy(tmp_path, records):
    alone = [replace(record, held_out=None) for record in records[::3]]
    told = verdict(tmp_path, alone, classes=THREE[:1], calibrated=True)
    assert told.startswith("It is not known yet") and "Every picture has the same label" in told
    assert audited(tmp_path, alone, alone, classes=THREE[:1]).startswith(
        "Most of the objects are r"
    )
    assert "every picture has the same label" in page(tmp_path / "out")


def test_only_good_pictures_make_a_whole_folder(tmp_path, records):
    good = [only_unusual(record, n / 25, frozenset()) for n, record in enumerate(records)]
    assert verdict(tmp_path, good, classes=()).startswith("The model learned what 24 good pictures")
    shown, results = page(tmp_path / "out"), whatwhere.Results(tmp_path / "out")
    assert f"0.920 {records[23].entry.name}" in shown and "ccuracy" not in shown
    assert read_rows(results.out / "pictures.csv")[5]["unusual"] == "0.2"
    assert (results[5].scores, results[5].plot().size) == ({}, (128, 96))
    with pytest.raises(whatwhere.WhatwhereError, match="good and bad pictures"):
        whatwhere.evaluate(results)


@pytest.mark.parametrize("kind", ["label", "predict", "evaluate"])
def test_unusual_objects_of_a_model_without_classes_reach_the_files(tmp_path, records, kind):
    good = [only_unusual(record, 0.5, frozenset()) for record in records[:4]]
    odd = only_unusual(records[4], 0.99, None)
    odd = with_result(odd, labels=("unusual",), objects=(odd.result.unusual,))
    out = stage(tmp_path, [*good, odd], classes=(), kind=kind)
    assert f"0.990 {odd.entry.name}" in page(out)
    assert [row["label"] for row in read_rows(out / "objects.csv")] == ["unusual"]
    coco = COCO(out / "annotations.json")
    assert [coco.cats[one["category_id"]]["name"] for one in coco.anns.values()] == ["unusual"]


@pytest.mark.parametrize("kind", ["predict", "evaluate"])
def test_one_class_alone_has_a_page_of_finds(tmp_path, records, kind):
    shown = page(stage(tmp_path, records[::3], classes=THREE[:1], kind=kind))
    assert "Pictures with a find 8 of 8" in shown and "chance" not in shown


def test_a_model_of_good_pictures_is_scored_by_how_unusual_the_others_are(tmp_path, records):
    tried = [
        only_unusual(record, 0.99 if n < 3 else 0.5, frozenset(["crack"] * (n < 4)))
        for n, record in enumerate(records)
    ]
    assert verdict(tmp_path, tried, classes=(), kind="evaluate").startswith("Unusual: 3 of 24")
    assert "The most unusual" in page(tmp_path / "out")
    assert whatwhere.evaluate(tmp_path / "out").overall == {"auroc_unusual": 87.5}
