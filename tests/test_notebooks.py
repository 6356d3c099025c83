"""What Python callers can do with results."""

import dataclasses
import io
import json
import pickle
import sys

import numpy as np
import pandas
import pytest
from colours import COLOURS, PLAIN, QUICK, draw, write_colours
from filming import write_clip
from PIL import Image
from staged_exports import boxed, finished_job, record
from staged_jobs import decide

import whatwhere
from whatwhere import UsageError


@pytest.fixture
def records(tmp_path):
    objects = boxed("cat"), boxed("dog", (40, 30, 50, 45), 0.3)
    named = {"north/1.png": objects, "south/1.png": (), "south/2.png": objects[:1]}
    return [record(tmp_path, *pair) for pair in named.items()]


@pytest.fixture
def results(tmp_path, records):
    return whatwhere.Results(finished_job(tmp_path, records))


@pytest.fixture
def model(colours, tmp_path):
    return whatwhere.train(write_colours(tmp_path, PLAIN), **QUICK)


def test_results_are_indexed_by_position_name_and_path(results, records, tmp_path):
    first, second, third = results
    assert [results[0], results[np.int64(1)], results[-1]] == [first, second, third]
    assert results[::2] == [first, third]
    for key in ("south/2.png", "south\\2.png", "2.png", tmp_path / "south/2.png"):
        assert key in results and results[key] == third
    assert third in results and "th/2.png" not in results
    decide(results.out, records[2], "rejected")
    assert results["2.png"].objects == ()


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (3, IndexError, "has 3 pictures"),
        ("3.png", KeyError, "has no picture 3.png"),
        ("1.png", KeyError, "north/1.png, south/1.png"),
        (1.5, UsageError, "a position or a name"),
    ],
)
def test_a_wrong_index_is_explained(results, key, error, message):
    with pytest.raises(error, match=message):
        results[key]


def test_a_result_draws_itself_from_any_working_folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels, (x0, y0, x1, y1) = draw("red", 0)
    Image.fromarray(large := pixels.repeat(10, 0).repeat(10, 1)).save("large.png")
    [result] = model.predict("large.png")
    monkeypatch.chdir(tmp_path.parent)
    assert result.path == str(tmp_path / "large.png")
    changed = (np.asarray(result.plot()) != large).any(axis=2)
    assert changed[10 * y0 : 10 * y1, 10 * x0 : 10 * x1].all() and changed.mean() < 0.15
    assert Image.open(io.BytesIO(result._repr_jpeg_())).size == (320, 320)
    assert pickle.loads(pickle.dumps(result)).path == result.path
    assert json.loads(json.dumps(dataclasses.asdict(result)))["picture"] == "large.png"


def test_a_clips_result_draws_its_best_frame(model, tmp_path):
    frames = [draw(colour, 0)[0] for colour in ("", "", "red", "")]
    write_clip(tmp_path / "clip.avi", frames, rate=2)
    [result] = model.predict(tmp_path / "clip.avi")
    x0, y0, x1, y1 = draw("red", 0)[1]
    bare = np.asarray(dataclasses.replace(result, objects=()).plot())
    assert bare[y0:y1, x0:x1].mean(axis=(0, 1)) == pytest.approx(COLOURS["red"], abs=50)


def test_a_picture_in_memory_is_not_kept_and_must_be_given_again(model):
    [result] = model.predict(pixels := draw("red", 0)[0])
    assert (result.path, result._repr_jpeg_()) == (None, None)
    assert result.plot(pixels).tobytes() == result.plot(Image.fromarray(pixels)).tobytes()
    for wrong, message in ((None, r"plot\(picture\)"), (pixels[:9], "32×9"), (7, "not a picture")):
        with pytest.raises(UsageError, match=message):
            result.plot(wrong)


@pytest.mark.parametrize("rows", ["objects", "pictures", "counts"])
def test_a_dataframe_is_the_file_of_its_name(results, rows):
    results.refresh()
    saved = pandas.read_csv(results.out / f"{rows}.csv", keep_default_na=False)
    pandas.testing.assert_frame_equal(results.to_dataframe(rows), saved)


def test_any_results_make_a_dataframe(results, monkeypatch):
    assert whatwhere.to_dataframe(list(results)).equals(results.to_dataframe())
    assert list(whatwhere.to_dataframe(results[1]).columns)[:2] == ["picture", "label"]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(whatwhere.WhatwhereError, match="pip install pandas"):
        results.to_dataframe()


@pytest.mark.slow
def test_supervision_reads_the_same_geometry(results):
    import supervision

    found, none = results[0].to_supervision(), results[1].to_supervision()
    assert (found.xyxy == supervision.mask_to_xyxy(found.mask, "exclusive")).all()
    assert found.area.tolist() == found.box_area.tolist() == [325, 150]
    assert list(found[found.confidence < 0.5]["class_name"]) == ["dog"]
    assert found.class_id.tolist() == [0, 1]
    assert len(none) == 0 and len(supervision.Detections.merge([found, none])) == 2


def test_a_notebook_shows_the_verdict_as_text(tmp_path, records):
    shown = whatwhere.Results(finished_job(tmp_path / "a&b", records))._repr_html_()
    assert "a&amp;b" in shown and "It is not known yet" in shown


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: whatwhere.label(["a.jpg"], "out"),
            "label: data takes text or a path, not the list",
        ),
        (lambda: whatwhere.label("data", None), "out takes"),
        (lambda: whatwhere.train("data", settings="tokens=9"), "settings takes a dict or None"),
        (lambda: whatwhere.train("data", recall="0.9"), "recall takes a number"),
        (lambda: whatwhere.train("data", jobs="2"), "jobs takes a whole number"),
        (lambda: whatwhere.train("data", jobs=1.5), "jobs takes a whole number"),
        (lambda: whatwhere.train("data", progress=True), "progress takes a Progress"),
        (lambda: whatwhere.train("data", label_column=[1]), "label_column takes"),
        (lambda: whatwhere.load(7), "path takes"),
        (lambda: whatwhere.evaluate([]), "subject takes a Model"),
        (lambda: whatwhere.export("out", format=["yolo"]), "format takes text"),
        (lambda: whatwhere.Results(None), "out takes"),
        (lambda: whatwhere.to_dataframe([1]), "takes results"),
        (lambda: whatwhere.to_dataframe([], "boxes"), "rows is one of"),
    ],
)
def test_an_argument_of_the_wrong_type_is_a_usage_error(call, message):
    with pytest.raises(UsageError, match=message):
        call()


def test_what_can_stand_in_for_a_type_is_still_taken(colours, tmp_path):
    loose = {"seed": "3", "recall": np.float32(0.5), "jobs": np.int64(1), "progress": False}
    results = whatwhere.label(
        write_colours(tmp_path), tmp_path / "out", method="colours", format=iter(["voc"]), **loose
    )
    assert (results.out / "voc").is_dir()
    assert pickle.loads(pickle.dumps(whatwhere.label)) is whatwhere.label
