"""The evaluate and export commands, after real jobs with a method that knows three colours."""

import json
from dataclasses import replace

import numpy as np
import pytest
from colours import COLOURS, draw, write_colours
from globox import AnnotationSet
from PIL import ExifTags, Image
from staged_exports import boxed, finished_job, record

import whatwhere
from whatwhere.methods.registry import METHODS
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.results import Box, Mask, Object, Result


@pytest.fixture(scope="module", autouse=True)
def colours_method():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(METHODS, "colours", "colours:Colours")
        yield


def with_truth(folder, rows, seed=0):
    """A table, and a truth that has each picture's square under its label."""
    table, results = write_colours(folder, rows, seed), []
    for number, (shown, label) in enumerate(rows):
        mask = Mask.from_box(Box(*draw(shown, seed + number)[1]), 32, 32)
        objects = (Object(label if label in COLOURS else shown, 1, mask),) if shown else ()
        results.append(Result(f"{number}.png", 32, 32, (), {}, objects))
    write_coco(folder / "truth.json", [*COLOURS], results)
    return table


@pytest.fixture(scope="module")
def job(tmp_path_factory, colours_method):
    folder = tmp_path_factory.mktemp("job")
    rows = [("red", "red"), ("green", "green"), (None, "")] * 6 + [("red", "?")]
    whatwhere.label(with_truth(folder, rows), folder / "out", method="colours", jobs=1)
    return folder


@pytest.fixture
def test_set(tmp_path):
    """One of the four greens looks red."""
    rows = [("red", "red")] * 2 + [("green", "green")] * 3 + [("red", "green"), (None, "")]
    return with_truth(tmp_path, [*rows, (None, "?")], seed=100)


def test_a_model_on_labels_alone(cli, job, test_set):
    done = cli("evaluate", job / "out/model.whatwhere", test_set, "--json", "-j", 1)
    figures = json.loads(done.out)
    assert (figures["pictures"], figures["accuracy"], figures["false_alarms"]) == (7, 87.5, 0)
    assert figures["confusion"]["green"] == {"green": 3, "red": 1}
    assert "corloc" not in figures
    assert "Unlabelled, so not scored: 1 picture" in done.err


def test_a_wrong_label_is_a_miss_since_the_model_is_blind_to_the_labels(job, test_set):
    model, truth = whatwhere.load(job / "out/model.whatwhere"), test_set.with_name("truth.json")
    metrics = whatwhere.evaluate(model, test_set, truth=truth, jobs=1)
    assert [metrics.per_class[name]["corloc"] for name in ("green", "red")] == [75, 100]
    assert metrics.pictures == 8
    assert whatwhere.evaluate(model, truth, jobs=1).overall == metrics.overall


def test_a_saved_job_scores_as_its_model_does(job, test_set, tmp_path):
    model, truth = whatwhere.load(job / "out/model.whatwhere"), tmp_path / "truth.json"
    direct = whatwhere.evaluate(model, test_set, truth=truth, out=tmp_path / "scored", jobs=1)
    model.predict(test_set, out=tmp_path / "predicted", jobs=1)
    assert whatwhere.evaluate(tmp_path / "scored", truth=truth) == direct
    assert whatwhere.evaluate(tmp_path / "predicted", truth=truth) == direct
    assert (tmp_path / "scored/report/index.html").is_file()
    with pytest.raises(whatwhere.WhatwhereError, match="Give --truth"):
        whatwhere.evaluate(tmp_path / "predicted")


def test_a_label_job_prints_tables(cli, job):
    done = cli("evaluate", job / "out", "--truth", job / "truth.json")
    lines = [line.split() for line in done.out.splitlines()]
    assert ["CorLoc", "100.0"] in lines and ["19", "pictures", "%"] in lines
    assert [line[0] for line in lines[:4]] == ["Class", "green", "red", "(none)"]
    assert "held-out folds" in done.out and "unusual" not in done.out


def test_a_label_job_is_not_scored_on_what_it_learned_by_heart(tmp_path):
    held_out = [{"cat": 0.8, "dog": 0.2}, {"cat": 0.3, "dog": 0.7}, None]
    records = [
        replace(record(tmp_path, f"{number}.png", [boxed("cat")]), held_out=scores)
        for number, scores in enumerate(held_out)
    ]
    metrics = whatwhere.evaluate(finished_job(tmp_path, records))
    assert (metrics["accuracy"], metrics["recall"]) == (50, 50)


def test_a_forgotten_background_is_pointed_out(cli, job, tmp_path):
    table = write_colours(tmp_path, [("red", "red"), (None, "good")], seed=100)
    command = "evaluate", job / "out/model.whatwhere", table, "--json"
    assert "add --background good" in cli(*command).err
    assert json.loads(cli(*command, "--background", "good").out)["auroc"] == 100


def test_an_unreadable_picture_is_counted_or_stops_a_strict_job(cli, job, test_set, tmp_path):
    (tmp_path / "0.png").write_bytes(b"")
    command = "evaluate", job / "out/model.whatwhere", test_set, "-j", 1
    assert "Could not be read, so not scored: 1 picture." in cli(*command).out
    assert cli(*command, "--strict").code == 1


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["out/model.whatwhere"], 2, "evaluate MODEL DATA"),
        (["out", "labels.csv"], 2, "name the model file"),
        (["."], 1, "not a results folder"),
        (["out", "--truth", "labels.csv"], 1, "not a COCO file"),
        (["out", "--truth", "missing.json"], 1, "neither a COCO file nor"),
    ],
)
def test_wrong_use_is_explained(cli, job, monkeypatch, arguments, code, message):
    monkeypatch.chdir(job)
    done = cli("evaluate", *arguments)
    assert (done.code, done.out) == (code, "") and message in done.err


def test_exported_boxes_fit_a_turned_picture_as_people_see_it(cli, job, tmp_path):
    pixels, box = draw("red", 1)
    (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels.repeat(2, axis=1))).save(tmp_path / "p.jpg", exif=tags)
    cli("predict", job / "out/model.whatwhere", tmp_path / "p.jpg", "-o", tmp_path / "out")
    done = cli("export", tmp_path / "out", "--format", "yolo", "-o", tmp_path / "yolo")
    assert (done.code, done.out) == (0, "") and "1 picture with 1 object" in done.err
    folders = tmp_path / "yolo/labels/train", tmp_path / "yolo/images/train"
    (found,) = AnnotationSet.from_yolo_v5(folders[0], image_folder=folders[1]).all_boxes
    assert found.ltrb == pytest.approx(np.multiply(box, [2, 1, 2, 1]), abs=0.001)


@pytest.fixture
def crowd(tmp_path):
    """Three true cats and a dog. Found: two of the cats, one of them twice, and a stray dog."""
    a, b, c = (0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10)
    true = {"1.png": [boxed("cat", a), boxed("cat", b), boxed("cat", c)], "2.png": [boxed("dog")]}
    found = {
        "1.png": [
            boxed("cat", a),
            boxed("cat", b, 0.4),
            boxed("cat", a, 0.3),
            boxed("dog", c, 0.1),
        ],
        "2.png": [boxed("dog")],
    }
    results = [record(tmp_path, name, objects).result for name, objects in true.items()]
    write_coco(tmp_path / "truth.json", ["cat", "dog"], results)
    return finished_job(tmp_path, [record(tmp_path, *pair) for pair in found.items()])


@pytest.mark.parametrize(
    ("min_score", "cat", "dog"),
    [
        (0, (200 / 3, 200 / 3, 200 / 3, 0), (200 / 3, 50, 100, 100)),
        (0.5, (50, 100, 100 / 3, 200 / 3), (100, 100, 100, 0)),
    ],
)
def test_objects_are_counted_from_the_least_score(crowd, min_score, cat, dog):
    metrics = whatwhere.evaluate(crowd, truth=crowd.parent / "truth.json", min_score=min_score)
    for at, name in enumerate(("f1", "object_precision", "object_recall", "count_error")):
        figures = [metrics.per_class[label][name] for label in ("cat", "dog")]
        assert figures == pytest.approx([cat[at], dog[at]])
        assert metrics[name] == pytest.approx((cat[at] + dog[at]) / 2)


def test_the_command_prints_the_f1_and_the_count_error(cli, crowd):
    command = "evaluate", crowd, "--truth", crowd.parent / "truth.json", "--min-score", 0.5
    rows = [line.rsplit(maxsplit=1) for line in cli(*command).out.splitlines()]
    assert ["F1", "75.0"] in rows and ["Count error", "33.3"] in rows
    assert json.loads(cli(*command, "--json").out)["f1"] == 75
    assert cli("evaluate", crowd, "--min-score", 50).code == 2


def test_inference_settings_reach_the_model(cli, job, test_set, tmp_path):
    model, truth = job / "out/model.whatwhere", test_set.with_name("truth.json")
    done = cli("evaluate", model, truth, "--set", "faintest=1", "--json", "-j1")
    assert json.loads(done.out)["object_recall"] == 0
    assert cli("evaluate", job / "out", "--set", "faintest=1").code == 2
    explain = "explain", model, tmp_path / "0.png", "-o", tmp_path / "why.png"
    assert "fixed in training" in cli(*explain, "--set", "reach=1").err
