"""Models and results folders that were written by earlier releases still work.

``python tests/test_stored.py /data/format-N`` writes the files of a new format version. Move that
folder to ``tests/stored``. Never change what is there.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from quick_settings import QUICK_SETTINGS

import whatwhere
from whatwhere.model.migrations import MODEL_FORMAT
from whatwhere.outputs import store as database
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.report import write_report
from whatwhere.scenes import draw_scene, write_scenes

STORED = Path(__file__).with_name("stored")
SIZE = (128, 96)

each_format = pytest.mark.parametrize(
    "folder", sorted(STORED.glob("format-?")), ids=lambda p: p.name
)
each_model = pytest.mark.parametrize(
    "path", sorted(STORED.rglob("*.whatwhere")), ids=lambda p: p.relative_to(STORED).as_posix()
)


def test_every_format_is_stored():
    assert [n for n in range(1, MODEL_FORMAT + 1) if not (STORED / f"format-{n}").is_dir()] == []


@pytest.mark.slow
@each_model
def test_a_stored_model_keeps_its_classes_and_its_quality(path):
    """It gives the labels that it gave, finds the objects that it was sure of, and adds few."""
    model = whatwhere.load(path)
    lines = map(json.loads, path.with_suffix(".jsonl").read_text().splitlines())
    overlaps = []
    for answer, then in zip(model.predict(path.with_name("new")), lines, strict=True):
        assert sorted(model.classes) == sorted(then["scores"])
        assert sorted(answer.labels) == sorted(then["labels"])
        assert bool(answer.unusual) == ("unusual" in then)
        assert len(answer.objects) <= len(then["objects"]) + bool(then["labels"])
        for rank, one in enumerate(then["objects"]):
            if rank == 0 or one["score"] >= 0.5:
                mask = whatwhere.Mask.from_rle(one["mask"])
                ious = [o.mask.iou(mask) for o in answer.objects if o.label == one["label"]]
                overlaps.append(max(ious, default=0))
    assert min(overlaps) >= 0.5
    assert np.mean(overlaps) >= 0.75


@each_model
def test_a_stored_model_takes_no_setting_from_todays_defaults(path, monkeypatch):
    model = whatwhere.load(path)
    constructor = type(model.predictor.method.settings).__init__
    monkeypatch.setattr(constructor, "__defaults__", (None,) * len(constructor.__defaults__))
    assert whatwhere.load(path).settings == model.settings


@each_format
def test_a_stored_results_folder_is_read_wherever_it_lies(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    out, then = tmp_path / "out", json.loads((folder / "metrics.json").read_text())
    metrics = whatwhere.evaluate(out, truth=tmp_path / "truth.json")
    then.pop("auroc_unusual", None)  # Only the one unlabelled picture had a score for it.
    assert {name: metrics[name] for name in then} == pytest.approx(then)
    exported = whatwhere.export(out, format="voc")
    assert exported.pictures == len(whatwhere.Results(out)) - 1
    assert "rejected in review" in dict(exported.left_out).values()
    assert "data:image/jpeg" in write_report(out).read_text()
    (results := whatwhere.Results(out)).refresh()
    assert "On the pictures that you drew or checked" in results.verdict


def write(folder):
    scenes = write_scenes(folder, per_class=5, negatives=5, unlabelled=1, size=SIZE)
    coco = json.loads(scenes.truth.read_text())
    last = max(box["image_id"] for box in coco["annotations"])
    coco["images"] = [image for image in coco["images"] if image["id"] in (1, 2, last)]
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in (1, 2, last)]
    (folder / "examples.json").write_text(json.dumps(coco))
    options = {"settings": {"tokens": 64, "steps": 200}, "examples": folder / "examples.json"}
    results = whatwhere.label(scenes.table, folder / "out", **options)
    with database.Store(results.out) as store:
        Decisions(results.out).record({store[0].digest: Decision("", Verdict.REJECTED)})
    metrics = whatwhere.evaluate(results, truth=scenes.truth)
    (folder / "metrics.json").write_text(json.dumps(metrics.overall, indent=1) + "\n")
    shutil.rmtree(results.report.parent)
    (results.out / "model.whatwhere").rename(folder / "deep.whatwhere")
    (results.out / "label-job.json").unlink()
    (folder / "new").mkdir()
    for label in results.classes:
        scene = draw_scene([label], np.random.default_rng(1), SIZE)
        Image.fromarray(scene.pixels).save(folder / "new" / f"{label}.png")
    for method, settings in QUICK_SETTINGS.items():
        path = folder / f"{method}.whatwhere"
        if method != "deep":
            whatwhere.train(scenes.table, path, method=method, settings=settings)
        write_lines(path.with_suffix(".jsonl"), whatwhere.load(path).predict(folder / "new"))


def write_lines(path, answers):
    path.write_text("".join(json.dumps(answer.to_json()) + "\n" for answer in answers))


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute())
