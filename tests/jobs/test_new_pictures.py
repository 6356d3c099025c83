"""A model's training pictures are never scored as if they were new."""

import json
from pathlib import Path

import numpy as np
import pytest
from colours import PLAIN, QUICK, draw, read_rows, write_colours
from PIL import Image

import whatwhere
from whatwhere.model import training_record

pytestmark = pytest.mark.usefixtures("colours")

ROWS = [*PLAIN, ("red", "blue"), ("green", "red"), ("red", "")]
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def table(tmp_path):
    return write_colours(tmp_path / "data", ROWS)


@pytest.fixture
def model(table, tmp_path):
    whatwhere.train(table, tmp_path / "model", **QUICK)
    return tmp_path / "model"


@pytest.fixture
def mixed(table, tmp_path):
    """Two new pictures, a training picture, and one that was renamed and saved as another kind."""
    for name, seed in (("a.png", 98), ("b.png", 99), ("0.png", 0), ("renamed.bmp", 4)):
        Image.fromarray(draw("red", seed)[0]).save(tmp_path / name)
    lines = "picture,labels\na.png,red\nb.png,blue\n0.png,red\nrenamed.bmp,red\n"
    (tmp_path / "mixed.csv").write_text(lines)
    return tmp_path / "mixed.csv"


def test_only_new_pictures_are_scored_whatever_the_others_are_called(model, mixed, tmp_path):
    metrics = whatwhere.evaluate(model, mixed, out=tmp_path / "out", jobs=1)
    assert (metrics.pictures, metrics["exact_match"], metrics.held_out) == (2, 50, False)
    assert (note := "Learned from, so not scored: 2 pictures.") in metrics.notes
    assert note in whatwhere.Results(tmp_path / "out").report.read_text("utf-8")
    assert [row["picture"] for row in read_rows(tmp_path / "out/pictures.csv")] == [
        "a.png",
        "b.png",
    ]


def test_training_pictures_are_scored_if_asked_and_called_so(cli, model, mixed):
    metrics = json.loads(cli("evaluate", model, mixed, "--include-training", "--json", "-j1").out)
    assert (metrics["pictures"], metrics["exact_match"]) == (4, 75)
    assert "learned from 2 of these pictures" in metrics["notes"][0]


def test_a_finished_job_of_the_model_leaves_them_out_too(model, mixed, tmp_path):
    whatwhere.evaluate(model, mixed, out=tmp_path / "all", include_training=True, jobs=1)
    assert whatwhere.evaluate(tmp_path / "all").pictures == 2
    assert whatwhere.evaluate(tmp_path / "all", include_training=True).pictures == 4
    whatwhere.load(model).predict(tmp_path / "renamed.bmp", out=tmp_path / "one", jobs=1)
    with pytest.raises(whatwhere.WhatwhereError, match="learned from all of these"):
        whatwhere.evaluate(tmp_path / "one")


@pytest.mark.parametrize("bursts", [False, True])
def test_with_no_new_picture_the_figures_are_the_held_out_ones(cli, table, tmp_path, bursts):
    if bursts:
        lines = (f"{n}.png,{label},{n % 12 if n < 24 else n}" for n, (_, label) in enumerate(ROWS))
        table.write_text("\n".join(["picture,labels,burst", *lines]))
    job = whatwhere.label(table, tmp_path / "out", **QUICK)
    model, expected = job.out / "model.whatwhere", whatwhere.evaluate(job)
    metrics = whatwhere.evaluate(model, table, jobs=1)
    assert metrics.overall == pytest.approx(expected.overall, abs=1e-3)
    assert metrics.held_out and metrics["exact_match"] < 100
    assert "27 held-out training pictures" in cli("evaluate", model, table, "-j1").out
    refused = cli("evaluate", model, table, "-o", tmp_path / "report", "-j1")
    assert (refused.code, (tmp_path / "report").exists()) == (1, False)


def test_unlabelled_pictures_of_the_job_are_new(table, tmp_path):
    unsure = table.with_name("unsure.csv")
    unsure.write_text(table.read_text().replace("\n0.png,red", "\n0.png,?"))
    job = whatwhere.label(unsure, tmp_path / "out", **QUICK)
    assert whatwhere.evaluate(job.out / "model.whatwhere", table, jobs=1).pictures == 1


def test_a_large_record_is_thinned_where_it_is_thickest(tmp_path, monkeypatch):
    monkeypatch.setattr(training_record, "MOST_PICTURES", 12)
    table = write_colours(tmp_path, [("red", "red")] * 5 + [("", "")] * 30)
    model = whatwhere.train(table, **QUICK)
    assert np.bincount(model.predictor.record.labels[:, 0]).tolist() == [7, 5]
    notes = whatwhere.evaluate(model, table, jobs=1).notes
    assert "not scored: 35 pictures" in notes[0] and "a sample of 35" in notes[1]


@pytest.mark.parametrize("negatives", [False, True])
def test_a_model_knows_whether_it_saw_negatives(tmp_path, negatives):
    """Too few pictures for a limit on strangeness, and several labels on one."""
    rows = [("red", "red;blue"), ("red", "red"), ("blue", "blue")] * 2 + [("", "")] * negatives
    whatwhere.train(write_colours(tmp_path, rows), tmp_path / "model", **QUICK)
    assert whatwhere.load(tmp_path / "model").predictor.has_negatives == negatives


def test_an_old_model_says_that_it_cannot_tell():
    folder = STORED / "format-1"
    model = whatwhere.load(folder / "bag.whatwhere")
    assert "keeps no record" in whatwhere.evaluate(model, folder / "labels.csv", jobs=1).notes[0]
    crowds = whatwhere.load(STORED / "format-1-crowds-and-defects/crowds/deep.whatwhere")
    assert (model.predictor.has_negatives, crowds.predictor.has_negatives) == (True, False)
