"""When a job goes on from the model in its results folder, and when it learns from nothing."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from colours import QUICK, Colours, write_colours

import whatwhere

ROWS = [(colour, colour) for colour in ("red", "green", "")] * 20


@pytest.fixture
def job(colours, monkeypatch, tmp_path):
    """Runs ``label`` into one folder. It gives the warm start that the method had, if any."""
    learn = Colours.learn

    def with_checkpoint(self, training, rng):
        return replace(learn(self, training, rng), checkpoint={"run": np.array(len(starts))})

    monkeypatch.setattr(Colours, "learn", with_checkpoint)
    starts = []

    def run(rows=ROWS, outlined=(), **options):
        table = write_colours(tmp_path / "data", rows)
        if outlined:
            options["examples"] = write_examples(tmp_path / "data" / "boxes.json", outlined)
        whatwhere.label(table, tmp_path / "out", **QUICK, **options)
        starts.extend(given.warm_start for step, given in colours if step == "learn")
        colours.clear()
        return starts[-1]

    return run


def write_examples(path, numbers):
    images = [{"id": n, "file_name": f"{n}.png", "width": 32, "height": 32} for n in numbers]
    boxes = [{"id": n, "image_id": n, "category_id": 0, "bbox": [0, 0, 8, 8]} for n in numbers]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 0, "name": "red"}]}
    path.write_text(json.dumps(coco))
    return path


def relabelled(*numbers):
    return [("red", "green") if number in numbers else row for number, row in enumerate(ROWS)]


def test_small_changes_are_counted_from_the_last_whole_run(job, tmp_path):
    assert job() is None
    start = job([*relabelled(0), ("", "")])
    assert start.checkpoint["run"] == 0 and start.indices.tolist() == [*range(60), -1]
    assert "warm_start=false" in (tmp_path / "out/report/index.html").read_text("utf-8")
    assert job(relabelled(3)).checkpoint["run"] == 0
    assert job(relabelled(3, 6)) is None, "one more than the last job, but two more than the first"
    assert job(relabelled(3, 6)[:-1]).checkpoint["run"] == 3


def test_unlabelled_pictures_have_no_place_in_a_checkpoint(job):
    job([("red", "later"), *ROWS], unlabelled="later")
    start = job([("red", "later"), *relabelled(0)], unlabelled="later")
    assert start.indices.tolist() == list(range(-1, 60))


def test_pictures_that_have_gone_count_as_changes(job):
    job()
    assert job(ROWS[:-4]) is None


def test_a_few_new_examples_are_taken_in_but_none_is_unlearned(job):
    job(outlined=[0])
    assert job(outlined=[0, 3, 6]).new_examples == [3, 6]
    assert job(outlined=[3, 6]) is None
    assert job(outlined=range(0, 60, 3)) is None


@pytest.mark.parametrize("options", [{"seed": 1}, {"settings": {"reach": 0.4}}])
def test_other_options_learn_from_nothing(job, options):
    job()
    assert job(relabelled(0), **options) is None


@pytest.mark.parametrize("lost", ["out", "cache"])
def test_so_does_a_job_without_its_folder_or_its_cache(job, tmp_path, lost):
    job()
    shutil.rmtree(tmp_path / lost)
    assert job(relabelled(0)) is None
