"""The verdict, on staged jobs."""

import re
from dataclasses import replace

import pytest
from colours import read_rows
from pycocotools.coco import COCO
from staged_jobs import THREE, decide, only_unusual, scene_record, stage, with_result

import whatwhere
from whatwhere.model.held_out import STRANGERS
from whatwhere.outputs.assessment import Share
from whatwhere.outputs.records import Tally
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
    return " ".join(re.sub("<.*?>", " ", body).split())


@pytest.mark.parametrize(
    ("scores", "headline", "figures"),
    [
        ((0.9,), "Most of the outlines are probably right.", "of 24 objects, expect about 90%"),
        ((0.6, 0.8), "Many of the outlines are probably right", "about 70%"),
        ((0.9, 0.2), "Many of the outlines are probably right", "For 12 of 24 labels, nothing"),
        ((0.9, 0.1, 0.1, 0.1), "Most of the outlines are probably wrong", "18 doubtful"),
        ((0.4,), "Most of the outlines are probably wrong", "of 24 objects, expect about 40%"),
    ],
)
def test_probabilities_give_an_estimate(tmp_path, records, scores, headline, figures):
    told = verdict(tmp_path, scored(records, *scores), calibrated=True)
    assert told.startswith(headline)
    assert figures in told and "Estimated" in told and "Measured" not in told


def test_a_job_with_only_doubtful_objects_says_so(tmp_path, records):
    told = verdict(tmp_path, scored(records, 0.1), calibrated=True)
    assert told.startswith("No object was outlined.") and "For 24 of 24 labels" in told
    assert "Nothing was found in 24 pictures" in page(tmp_path / "out")


def test_one_of_anything_is_singular(tmp_path, records):
    one_likely = scored(records, 0.9, *[0.1] * 23)
    assert "of 1 object, expect" in verdict(tmp_path, one_likely, calibrated=True)
    told = verdict(tmp_path, one_likely, checked={THREE[0]: Tally(1, 1, 1)})
    assert "found 1 object." in told and "1 of 1 of yours was found" in told
    assert "1 of the model's 1 object was right" in told
    good = [only_unusual(records[0], 0.5, frozenset())]
    assert "1 good picture looks like" in verdict(tmp_path, good, classes=())
    shown = page(stage(tmp_path, records[:1], kind="evaluate"))
    assert "1 picture gets exactly its labels" in shown and "1 pictures" not in shown


def test_scores_that_only_rank_promise_nothing(tmp_path, records):
    assert verdict(tmp_path, records).startswith("It is not known yet")
    assert "probably right" not in page(tmp_path / "out").lower()


def test_high_scores_do_not_hide_that_nothing_was_learned(tmp_path, records):
    assert verdict(tmp_path, shuffled(records), calibrated=True).startswith("Nothing was learned")
    shown = page(tmp_path / "out")
    assert "Nothing was learned" in shown[:200] and "probably right" not in shown.lower()


def test_measured_outlines_count_for_more_than_unlearned_labels(tmp_path, records):
    told = verdict(tmp_path, shuffled(records), checked=dict.fromkeys(THREE, Tally(10, 9, 10)))
    assert told.startswith("Most of the outlines that were checked were right.")
    assert "no better than chance" in told


def test_a_review_is_measured_with_its_rejections(tmp_path, records):
    out = stage(tmp_path, records, calibrated=True)
    for record in records[:8]:
        decide(out, record, "accepted")
    decide(out, records[8], "corrected", (Object(THREE[2], 1, CORNER),))
    decide(out, records[9], "corrected", (*records[9].result.objects, Object(THREE[1], 1, CORNER)))
    decide(out, records[10], "rejected")
    told = whatwhere.Results(out).verdict
    assert "9 of the model's 11 objects were right (so likely 52% to 95%)" in told
    assert "9 of 12 of yours were found" in told
    assert "of 13 unchecked objects" in told
    assert "own outlines for 10 pictures, and none for the 1 that you rejected" in page(out)


def test_a_decision_on_a_class_that_is_not_learned_is_owned_up_to(tmp_path, records):
    decide(out := stage(tmp_path, records), records[0], "corrected", (Object("new", 1, CORNER),))
    assert "The model has not learned" in page(out)


def test_the_interval_is_wilsons():
    """From the formula: (p + z²/2n ± z √(p (1 − p) / n + z²/4n²)) / (1 + z²/n)."""
    assert Share(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)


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
    assert told.startswith("Most of the outlines are probably right.")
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
