"""One decision, found or not, which every file, page and export follows."""

import json

import pytest
from colours import CELLS, QUICK, Nearest, read_rows, write_colours
from pycocotools.coco import COCO

import whatwhere
from whatwhere.jobs.relearn import relearn
from whatwhere.methods.method import Outline

pytestmark = pytest.mark.usefixtures("colours")

SCORES = {0.9: True, 0.7: False, 0.1: True, 0.02: False}
"""Whether each is found. No limit on the score would give the same."""

each_limit = pytest.mark.parametrize(
    ("min_score", "kept"), [(None, [0.9, 0.1]), (0, list(SCORES)), (0.3, [0.9, 0.7]), (1, [])]
)


@pytest.fixture(autouse=True)
def four_outlines(monkeypatch):
    def outlines(_, wanted):
        cells = zip(SCORES.items(), CELLS, strict=False)
        return [Outline(wanted[0], score, cell, found=found) for (score, found), cell in cells]

    monkeypatch.setattr(Nearest, "outlines", outlines)


@pytest.fixture
def table(tmp_path):
    return write_colours(tmp_path)


def scores_in(coco, name):
    own = [one for one in coco.anns.values() if coco.imgs[one["image_id"]]["file_name"] == name]
    return [one["score"] for one in own]


@each_limit
def test_a_results_folder_shows_the_same_objects_everywhere(table, tmp_path, min_score, kept):
    results = whatwhere.label(table, tmp_path / "out", min_score=min_score, format="coco", **QUICK)
    first, out = results[0], results.out
    assert [one.score for one in first.objects] == kept
    assert [one.score for one in first.doubtful] == [s for s in SCORES if s not in kept]
    assert [one["score"] for one in first.to_json()["objects"]] == kept
    assert "doubtful" not in first.to_json()
    assert scores_in(COCO(out / "annotations.json"), first.picture) == kept

    pictures = read_rows(out / "pictures.csv")
    total = len(kept) * sum(bool(row["labels"]) for row in pictures)
    assert sum(int(row["objects"]) for row in pictures) == total
    assert sum(int(row["count"]) for row in read_rows(out / "counts.csv")) == total
    assert len(read_rows(out / "objects.csv")) == len(results.to_dataframe()) == total
    assert len(COCO(out / "coco/annotations.json").anns) == total
    assert f"<dt>Objects outlined</dt><dd>{total}</dd>" in results.report.read_text("utf-8")
    assert [row["not_found"] for row in pictures] == [
        row["labels"] * (not kept) for row in pictures
    ]

    relearn(out, jobs=1)
    assert whatwhere.Results(out)[0].objects == first.objects


@each_limit
def test_predict_gives_the_same_objects_with_a_folder_and_without(cli, table, min_score, kept):
    whatwhere.train(table, model := table.with_name("model"), **QUICK)
    command = ["predict", model, table.with_name("0.png"), "-j1"]
    command += [] if min_score is None else ["--min-score", min_score]
    line = json.loads(cli(*command).out)
    assert [one["score"] for one in line["objects"]] == pytest.approx(kept, rel=0.2)
    assert json.loads(cli(*command, "-o", table.with_name("out")).out) == line
    assert whatwhere.Results(table.with_name("out"))[0].to_json() == line


def test_an_ignored_area_takes_doubtful_objects_too(table):
    model = whatwhere.train(table, ignore="left=50%", **QUICK)
    [result] = model.predict(table.with_name("2.png"), jobs=1, min_score=0)
    [plain] = model.predict(table.with_name("2.png"), jobs=1)
    assert len(plain.objects + plain.doubtful) == len(result.objects) == 2


@pytest.mark.parametrize("command", ["label", "predict"])
def test_what_is_no_score_is_refused_before_the_work(cli, table, command):
    whatwhere.train(table, model := table.with_name("model"), **QUICK)
    done = cli(
        command,
        *[model] * (command == "predict"),
        table,
        "-o",
        table.with_name("out"),
        "--min-score",
        50,
    )
    assert (done.code, table.with_name("out").exists()) == (2, False)
