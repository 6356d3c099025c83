"""A picture that cannot be read keeps its place, and never passes for one with nothing in it."""

import json
import pickle

import numpy as np
import pytest
from colours import QUICK, draw, read_rows, write_colours
from filming import write_clip

import whatwhere
from whatwhere import PictureError, Unreadable

pytestmark = pytest.mark.filterwarnings("ignore:Skipped")


@pytest.fixture
def table(colours, tmp_path):
    return write_colours(tmp_path / "data")


@pytest.fixture
def model(table, tmp_path):
    return whatwhere.train(table, tmp_path / "model", **QUICK)


@pytest.mark.parametrize("with_folder", [False, True])
def test_each_file_that_was_given_has_its_line(model, tmp_path, monkeypatch, cli, with_folder):
    monkeypatch.chdir(tmp_path / "data")
    write_clip(tmp_path / "data/good.avi", [draw("red", 100)[0]] * 12)
    for name in ("bad.png", "bad.avi"):
        (tmp_path / "data" / name).write_bytes(b"broken")
    given = ["bad.png", "0.png", "bad.avi", "good.avi", "absent.png", "3.png", "bad.png"]
    done = cli("predict", tmp_path / "model", *given, "-j1", *["-o", "../out"] * with_folder)
    lines = [json.loads(line) for line in done.out.splitlines()]
    assert (done.code, [line["picture"] for line in lines]) == (0, given)
    failed = [line for line in lines if "error" in line]
    assert [line["picture"] for line in failed] == given[::2]
    assert all(line.keys() == {"picture", "error", "decision"} for line in failed)
    assert all(line["error"] and line["decision"] == "hold" for line in failed)
    if with_folder:
        rows = [row for row in read_rows(tmp_path / "out/pictures.csv") if not row["time"]]
        assert [row["picture"] for row in rows] == [name for name in given if name != "good.avi"]
        assert [row["error"] for row in rows if row["error"]] == [line["error"] for line in failed]


def test_the_only_picture_has_its_line_though_the_job_fails(model, tmp_path, cli):
    done = cli("predict", tmp_path / "model", tmp_path / "absent.png")
    assert (done.code, json.loads(done.out).keys()) == (1, {"picture", "error", "decision"})


def test_a_file_of_a_folder_that_cannot_even_be_tried_has_its_answer(model, tmp_path):
    (tmp_path / "data/raw.cr2").write_bytes(b"raw")
    answers = model.predict(tmp_path / "data", jobs=1)
    assert (len(answers), [each.picture for each in answers if each.error]) == (25, ["raw.cr2"])


@pytest.mark.parametrize("one_by_one", [False, True])
def test_answers_line_up_and_an_unreadable_one_has_no_objects_to_count(model, one_by_one):
    given = [draw("red", 100)[0], np.zeros((2, 2, 9)), draw("", 101)[0]]
    red, failed, empty = answers = list(model.stream(iter(given) if one_by_one else given, jobs=1))
    assert (red.error, red.labels, empty.error, empty.objects) == (None, ("red",), None, ())
    assert (type(failed), failed.picture) == (Unreadable, "1")
    assert pickle.loads(pickle.dumps(failed)) == failed
    for name in ("labels", "objects", "scores", "unusual", "plot"):
        with pytest.raises(PictureError, match=f"^1: an array .* no `{name}`"):
            getattr(failed, name)
    pytest.importorskip("pandas")
    frame = whatwhere.to_dataframe(answers, "pictures")
    assert (list(frame.predicted), list(frame.error.notna())) == (["red", "?", ""], [0, 1, 0])
    assert len(whatwhere.to_dataframe(answers)) == 1


@pytest.mark.parametrize("job", ["label", "evaluate"])
def test_its_row_keeps_its_place_and_its_labels_and_has_no_answer(model, table, tmp_path, job):
    table.with_name("1.png").write_bytes(b"")
    if job == "label":
        whatwhere.label(table, tmp_path / "out", **QUICK)
    else:
        whatwhere.evaluate(model, table, out=tmp_path / "out", include_training=True, jobs=1)
    rows = read_rows(tmp_path / "out/pictures.csv")
    assert [row["picture"] for row in rows] == [f"{number}.png" for number in range(24)]
    cells = [rows[1][name] for name in ("labels", "predicted", "score", "objects", "error")]
    assert cells == ["green", "?", "", "", "an empty file"]
    assert [row["picture"] for row in rows if row["error"]] == ["1.png"]
