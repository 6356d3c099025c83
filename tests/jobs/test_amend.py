"""An audit in a real results folder: what it keeps, its threshold, and the way back from Learn."""

import json
import shutil
from pathlib import Path

import pytest
from auditing import audit_folder
from colours import PLAIN, QUICK, draw, files_of, read_rows, write_colours
from reviewing import review

import whatwhere
from whatwhere.errors import UsageError
from whatwhere.jobs.amend import change_model, move_threshold
from whatwhere.jobs.relearn import relearn
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.other_model import EARLIER, LATER, MODEL
from whatwhere.outputs.store import Store
from whatwhere.results import Box, Mask, Object

pytestmark = pytest.mark.usefixtures("colours")


@pytest.fixture
def out(colours, tmp_path):
    table = write_colours(tmp_path / "data")
    return whatwhere.label(table, tmp_path / "out", format="yolo", **QUICK).out


def truth_of(out):
    with Store(out) as store:
        shown = {record.digest: (at, PLAIN[at][0]) for at, record in enumerate(store.records())}
    return {
        digest: [Object(name, 1, Mask.from_box(Box(*draw(name, at)[1]), 32, 32))] * bool(name)
        for digest, (at, name) in shown.items()
    }


def objects(out):
    return [(row["picture"], row["label"], row["score"]) for row in read_rows(out / "objects.csv")]


def test_an_audit_teaches_nothing_and_outlasts_learning_a_review_and_a_new_name(out):
    model, before = (out / MODEL).read_bytes(), objects(out)
    assert audit_folder(out, truth_of(out))[1] == 36
    relearn(out, 1)
    assert ((out / MODEL).read_bytes(), objects(out)) == (model, before)
    assert not (out / EARLIER).exists()
    assert "Measured: 100% of the objects" in (out / "report" / "index.html").read_text("utf-8")
    review(out, "0.png")
    Decisions(out).name_class("rust", "red")
    told = whatwhere.Results(out).verdict
    assert "17 objects and 17 places, picked at random from the pictures that you have not" in told


def test_the_figures_lapse_when_the_objects_change_and_return_with_them(out):
    audit_folder(out, truth_of(out))
    scores = sorted(float(score) for *_, score in objects(out))
    move_threshold(out, (scores[8] + scores[9]) / 2)
    told = whatwhere.Results(out).verdict
    assert told.startswith("It is not known yet") and "they have changed since" in told
    audit, asked = audit_folder(out, truth_of(out))
    assert (asked, audit.measurement.total.recall.value) == (9, 0.5)
    move_threshold(out, None)
    assert "Measured: 100% of the true objects" in whatwhere.Results(out).verdict


def test_a_threshold_holds_for_the_results_the_exports_and_the_model_and_can_be_taken_back(out):
    before, model = objects(out), (out / MODEL).read_bytes()
    table, scores = out.parent / "data" / "labels.csv", sorted(float(s) for *_, s in before)
    move_threshold(out, limit := (scores[8] + scores[9]) / 2)
    assert objects(out) == [row for row in before if float(row[2]) >= limit]
    assert sum(len(path.read_text().splitlines()) for path in out.glob("yolo/labels/*/*")) == 9
    answers = whatwhere.load(out / MODEL).predict(table, jobs=1)
    assert min(o.score for r in answers for o in r.objects) >= limit
    assert max(o.score for r in answers for o in r.doubtful) < limit
    every = whatwhere.load(out / MODEL).predict(table, jobs=1, min_score=0)
    assert sum(len(result.objects) for result in every) == 18
    move_threshold(out, None)
    assert (objects(out), (out / MODEL).read_bytes()) == (before, model)


@pytest.mark.parametrize("version", [1, 4])
def test_a_folder_of_an_earlier_release_takes_a_threshold(tmp_path, version):
    stored = Path(__file__).parents[1] / "stored" / f"format-{version}"
    out = shutil.copytree(stored, tmp_path / "project") / "out"
    before = list(whatwhere.Results(out))
    move_threshold(out, 1.0)
    assert list(whatwhere.Results(out)) != before
    move_threshold(out, None)
    assert list(whatwhere.Results(out)) == before


def test_going_back_restores_the_earlier_model_and_loses_nothing(out):
    review(out, "0.png", label="blue")
    whatwhere.Results(out).refresh()
    first = files_of(out)
    relearn(out, 1)
    second = files_of(out)
    assert first[MODEL] == second[f"{EARLIER}/{MODEL}"] != second[MODEL]
    relearn(out, 1)
    assert files_of(out)[f"{EARLIER}/{MODEL}"] == first[MODEL]

    for name, wanted, other in ((EARLIER, first, LATER), (LATER, second, EARLIER)):
        change_model(out, name)
        now = files_of(out)
        for file in (MODEL, "objects.csv", "pictures.csv", "annotations.json", "label-job.json"):
            assert now[file] == wanted[file]
        assert (out / other).is_dir() and not (out / name).exists()
        assert whatwhere.Results(out)["0.png"].objects[0].label == "blue"
        with pytest.raises(UsageError, match=f"holds no {name}"):
            change_model(out, name)
        assert files_of(out) == now


def test_predict_tells_the_models_record_and_true_boxes_measure(out, tmp_path):
    table, model = write_colours(tmp_path / "new", seed=100), whatwhere.load(out / MODEL)
    model.predict(table.parent, out=tmp_path / "answers", jobs=1)
    record = "Of 24 pictures held out in its training, 100% got exactly their labels"
    assert record in (tmp_path / "answers" / "report" / "index.html").read_text("utf-8")

    names = ["red", "green", "blue"]
    boxes = {n: draw(name, 100 + n)[1] for n, (name, _) in enumerate(PLAIN) if name}
    boxes[0] = (0, 0, 32, 32)
    coco = {
        "images": [
            {"id": n, "file_name": f"{n}.png", "width": 32, "height": 32} for n in range(24)
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(names)],
        "annotations": [
            {"id": n, "image_id": n, "category_id": n % 4, "bbox": [x, y, x1 - x, y1 - y]}
            for n, (x, y, x1, y1) in boxes.items()
        ],
    }
    (truth := table.with_name("truth.json")).write_text(json.dumps(coco))
    metrics = whatwhere.evaluate(model, table, truth=truth, out=tmp_path / "scored", jobs=1)
    told = whatwhere.Results(tmp_path / "scored").verdict
    assert "Measured: 94% of the objects" in told and "come from the true boxes" in told
    assert f"is {metrics['f1']:.0f}. The weakest objects are those of red, with 83." in told
