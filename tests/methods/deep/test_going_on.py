"""``deep`` after a warm start."""

import shutil

import numpy as np
import pytest
from quick_settings import QUICK_SETTINGS

import whatwhere
from benchmarks.harness import write_table
from benchmarks.inventory import chosen, write_boxes
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.methods.deep.select.teacher import Teacher

pytestmark = pytest.mark.slow


@pytest.fixture
def again(labelled, scenes, tmp_path, monkeypatch):
    """Runs the job again, with no selector. It says whether the detector is the same."""
    out = shutil.copytree(labelled, tmp_path / "out")
    monkeypatch.setattr("whatwhere.jobs.warm_start.MOST_CHANGED", 0.2)
    monkeypatch.setattr(Teacher, "__call__", None)

    def run(table, **options):
        results = whatwhere.label(table, out, settings=QUICK_SETTINGS["deep"], jobs=1, **options)
        assert whatwhere.evaluate(results, truth=scenes.truth)["corloc"] == 100
        now, then = (
            whatwhere.load(folder / "model.whatwhere").predictor.parameters.detector.weights
            for folder in (out, labelled)
        )
        return all(np.array_equal(now[name], then[name]) for name in then)

    return run


def test_the_detector_stays_when_a_picture_goes(again, scenes, tmp_path):
    entries = [entry for entry in read_dataset(scenes.table).entries if entry.labels is not None]
    assert again(write_table(tmp_path / "fewer.csv", entries[1:]))


def test_it_learns_from_new_examples(again, scenes, tmp_path):
    shown = chosen([entry for entry in read_dataset(scenes.table).entries if entry.labels], 3)
    boxes = write_boxes(tmp_path / "boxes.json", shown, read_truth(scenes.truth))
    assert not again(scenes.table, examples=boxes)
