"""Pass, fail or hold, and sizes. A square of the toy method is 8 pixels wide and 10.9 long."""

import json

import numpy as np
import pytest
from colours import COLOURS, QUICK, draw, read_rows, write_colours
from PIL import Image

import whatwhere
from whatwhere.data.dataset import Frame
from whatwhere.data.sizes import Sizes
from whatwhere.jobs.lining_up import one_for_each
from whatwhere.jobs.relearn import relearn
from whatwhere.model.disposition import disposition, is_explained
from whatwhere.results import Box, Mask, Object


@pytest.fixture
def table(colours, tmp_path):
    return write_colours(tmp_path / "data")


@pytest.fixture
def today(tmp_path):
    """A red part, a good one, a blank frame, and a file that is half written."""
    (folder := tmp_path / "today").mkdir()
    for name, pixels in enumerate([draw("red", 99)[0], draw("", 99)[0], np.zeros((32, 32, 3))]):
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}.png")
    (folder / "3.png").write_bytes((folder / "0.png").read_bytes()[:400])
    return folder


def lines_of(finished):
    assert finished.code == 0, finished.err
    return [json.loads(line) for line in finished.out.splitlines()]


@pytest.mark.parametrize(
    ("labelled", "scores", "unusual", "exclusive", "expected"),
    [
        (True, [0.1], 0.0, True, "fail"),
        (False, [0.3], 0.98, True, "pass"),
        (False, [0.4], 0.0, True, "hold"),
        (False, [0.2, 0.2], np.nan, True, "hold"),
        (False, [0.2, 0.2], np.nan, False, "pass"),
        (False, [], 0.99, False, "hold"),
    ],
)
def test_the_rule(labelled, scores, unusual, exclusive, expected):
    options = {"exclusive": exclusive, "unusual_limit": 0.99}
    assert disposition(labelled, np.array(scores), unusual, **options) == expected


def test_every_picture_gets_one_decision_in_every_output(table, today, tmp_path, cli):
    model, out = tmp_path / "model", tmp_path / "out"
    whatwhere.train(table, model, **QUICK)
    expected = ["fail", "pass", "hold", "hold"]
    for more in ((), ("-o", out)):
        lines = lines_of(cli("predict", model, today, "-j", 1, *more))
        assert [line["decision"] for line in lines] == expected
    assert [row["decision"] for row in read_rows(out / "pictures.csv")] == expected
    assert [result.decision for result in whatwhere.Results(out)] == expected[:3]
    page = whatwhere.Results(out).report.read_text("utf-8")
    assert "<dt>Pass</dt><dd>1</dd>" in page and "1 fail and 2 on hold, with the skipped" in page
    with pytest.warns(UserWarning, match="Skipped"):
        answers = whatwhere.load(model).predict(today, jobs=1)
    assert list(whatwhere.to_dataframe(answers, "pictures")["decision"]) == expected


def test_a_model_that_saw_no_negatives_decides_nothing(colours, today, tmp_path, cli):
    table = write_colours(tmp_path / "data", [(c, c) for c in COLOURS] * 6)
    whatwhere.train(table, tmp_path / "model", **QUICK)
    lines = lines_of(cli("predict", tmp_path / "model", today, "-j", 1, "-o", tmp_path / "out"))
    assert not any("decision" in each for each in lines + read_rows(tmp_path / "out/pictures.csv"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_clip_passes_only_if_all_its_frames_do(order, tmp_path):
    frames = [Frame(tmp_path / "a.avi", n, n, n, 1, last=bool(n)) for n in range(2)]
    clear = whatwhere.Result("a.avi#t=0", 8, 8, (), {"red": 0.2}, decision="pass")
    blank = whatwhere.Result("a.avi#t=1", 8, 8, (), {"red": 0.0}, decision="hold")
    for other in (blank, whatwhere.Unreadable("a.avi#t=1", "damaged", "hold")):
        [answer] = one_for_each(zip(frames, [clear, other][::order], strict=True))
        assert (answer.scores, answer.decision) == (clear.scores, "hold")


def test_sizes_are_kept_in_the_model_and_given_in_its_unit(table, today, tmp_path, cli):
    model, out = tmp_path / "model", tmp_path / "out"
    whatwhere.train(table, model, pixel_size="0.0005 MM", **QUICK)
    [found] = lines_of(cli("predict", model, today, "-j", 1, "-o", out))[0]["objects"]
    [row], [count] = read_rows(out / "objects.csv"), read_rows(out / "counts.csv")
    size = {"length_mm": (7 * 2**0.5 + 1) * 0.0005, "width_mm": 0.004, "area_mm2": 1.6e-5}
    for cells in (found, row):
        assert {name: float(cells[name]) for name in size} == pytest.approx(size, rel=1e-4)
    assert (row["area"], float(count["area_mm2"])) == ("64", 1.6e-5)
    result = whatwhere.Results(out)[0]
    assert result.size_of(result.objects[0]) == pytest.approx(tuple(size.values()))
    [found] = lines_of(cli("predict", model, today / "0.png", "--pixel-size", "2µm"))[0]["objects"]
    assert found["area_um2"] == 256


@pytest.mark.parametrize(
    ("size", "counts"),
    [
        ("red=1:", True),
        ("red=1.2:", False),
        ("red=:1mm", False),
        ("red=1000:1100um", True),
        ("red=11px:", False),
        ("blue=5:", True),
    ],
)
def test_all_outputs_follow_the_limits(size, counts, table, today, tmp_path, cli):
    model, out = tmp_path / "model", tmp_path / "out"
    whatwhere.train(table, model, pixel_size="0.1mm", **QUICK)
    line = lines_of(cli("predict", model, today, "-j", 1, "--size", size, "-o", out))[0]
    assert (line["labels"], line.get("dismissed", [])) == (["red"] * counts, ["red"] * (not counts))
    assert line["decision"] == ("fail" if counts else "pass")
    assert len(line["objects"]) == len(read_rows(out / "counts.csv")) == counts
    assert not read_rows(out / "pictures.csv")[0]["not_found"]
    exported = whatwhere.export(out, format="yolo", min_score=0)
    assert (exported.pictures, exported.objects) == (3, counts)


@pytest.mark.filterwarnings("ignore:The earlier results")
def test_answers_under_other_limits_are_not_taken_up_again(table, today, tmp_path):
    model, options = whatwhere.train(table, **QUICK), {"out": tmp_path / "out", "jobs": 1}
    answers = [model.predict(today / "0.png", size=s, **options) for s in ((), "red=12:", ())]
    answers.append(whatwhere.tune(model, false_alarms=0).predict(today / "1.png", **options))
    answers.append(whatwhere.tune(model, false_alarms=0.99).predict(today / "1.png", **options))
    assert [each.decision for [each] in answers] == ["fail", "pass", "fail", "pass", "fail"]


def test_a_label_job_keeps_its_limits(table, today, tmp_path):
    out = whatwhere.label(table, tmp_path / "out", size=["red=12:", "blue=:12"], **QUICK).out
    for _ in range(2):
        relearn(out, jobs=1)
        assert {row["label"] for row in read_rows(out / "objects.csv")} == {"green", "blue"}
        assert not any(row["not_found"] for row in read_rows(out / "pictures.csv"))
        assert len(json.loads((out / "annotations.json").read_text())["images"]) == 24
        assert whatwhere.export(out, format="yolo").pictures == 24
        table.unlink(missing_ok=True)
    model = whatwhere.load(out / "model.whatwhere")
    assert model.predict(today / "0.png")[0].decision == "pass"
    assert model.predict(today / "0.png", size="red=:")[0].decision == "fail"


def test_a_label_with_no_object_has_no_size_and_so_still_fails(table, today):
    model = whatwhere.train(table, size="red=12:", settings={"faintest": 1}, **QUICK)
    [result] = model.predict(today / "0.png")
    assert (result.objects, result.decision) == ((), "fail")


def test_a_small_defect_explains_only_an_unusual_region_of_its_own():
    pit, round_it, elsewhere, half = (
        Object("", 1, Mask.from_box(Box(*box), 1000, 1000))
        for box in [(50, 50, 55, 55), (30, 30, 80, 80), (90, 90, 99, 99), (0, 0, 500, 1000)]
    )
    explained = [is_explained(region, [pit]) for region in (round_it, elsewhere, half)]
    assert explained == [True, False, False]


def test_a_limit_keeps_its_real_length_under_another_camera():
    sizes = Sizes().changed("0.1mm", "a=b=0.3:").changed("50um", ())
    assert [sizes.counts("a=b", pixels) for pixels in (5.9, 6)] == [False, True]
    assert Sizes.from_json(json.loads(json.dumps(sizes.to_json()))) == sizes


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--pixel-size", "0.05"], "with its unit"),
        (["--pixel-size", "0,05mm"], "with a point"),
        (["--pixel-size", "0mm"], "above 0"),
        (["--size", "red=1mm:"], "needs --pixel-size"),
        (["--size", "red=5"], "CLASS=MIN:MAX"),
        (["--size", "red=-1:"], "CLASS=MIN:MAX"),
        (["--size", "5:6"], "CLASS=MIN:MAX"),
        (["--size", "red=5:2"], "shorter goes first"),
        (["--size", "rde=5:"], "among blue, green, red"),
    ],
)
def test_wrong_sizes_are_refused_before_any_work(options, said, table, colours, tmp_path, cli):
    finished = cli("train", table, "-o", tmp_path / "model", "--method", "colours", *options)
    assert (finished.code, colours) == (2, [])
    assert said in finished.err
