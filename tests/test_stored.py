"""Models and results folders that were written by earlier releases still work.

``python tests/test_stored.py /data/format-N`` writes the files of a new format version. Move that
folder to ``tests/stored``, and ``format-N.jsonl`` to its ``float32``. Never change what is there.
"""

import json
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from quick_settings import QUICK_SETTINGS

import whatwhere
from whatwhere.model import file as model_file
from whatwhere.networks.graph import Precision
from whatwhere.networks.weights import find_weights
from whatwhere.outputs import decisions
from whatwhere.outputs import store as database
from whatwhere.outputs.decisions import Decision, Decisions, Verdict
from whatwhere.outputs.report import write_report
from whatwhere.scenes import draw_scene, write_scenes
from whatwhere.segmenters.sam2 import Sam2

STORED = Path(__file__).with_name("stored")
SIZE = (128, 96)

each_format = pytest.mark.parametrize(
    "folder", sorted(STORED.glob("format-?")), ids=lambda p: p.name
)
each_model = pytest.mark.parametrize(
    "path", sorted(STORED.rglob("*.whatwhere")), ids=lambda p: p.relative_to(STORED).as_posix()
)


def test_the_current_format_is_stored():
    latest = max(model_file.FORMAT_VERSION, database.FORMAT_VERSION, decisions.FORMAT_VERSION)
    assert (STORED / f"format-{latest}").is_dir()


def compare(answers, lines, leeway, overlap):
    for answer, then in zip(answers, map(json.loads, lines.read_text().splitlines()), strict=True):
        assert sorted(answer.labels) == sorted(then["labels"])
        assert answer.scores == pytest.approx(then["scores"], abs=leeway)
        assert bool(answer.unusual) == ("unusual" in then)
        now = [*answer.objects, *filter(None, [answer.unusual])]
        earlier = [*then["objects"], *filter(None, [then.get("unusual")])]
        assert sorted(found.label for found in now) == sorted(one["label"] for one in earlier)
        for one in earlier:
            mask = whatwhere.Mask.from_rle(one["mask"])
            found = max((o for o in now if o.label == one["label"]), key=lambda o: o.mask.iou(mask))
            assert found.mask.iou(mask) > overlap
            assert found.score == pytest.approx(one["score"], abs=leeway)


def answers_in_float32(path):
    """A ``deep`` model's answers with both networks in float32, which all processors agree on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whatwhere.methods.deep.Deep._precision", Precision.FLOAT32)
        exact = cache(lambda name, _: Sam2(find_weights(name, "segmenter"), Precision.FLOAT32))
        patch.setattr("whatwhere.methods.deep.objects.load_segmenter", exact)
        return whatwhere.load(path).predict(path.with_name("new"))


@pytest.mark.slow
@each_model
def test_a_stored_model_gives_the_answers_it_gave(path):
    """Eight-bit networks round differently on each kind of processor.

    Between two kinds, the first release itself differs by 0.04 in a score, and has an IoU of 0.93.
    So ``deep`` is held tightly to its answers in float32, which its own release wrote too.
    """
    answers, lines = whatwhere.load(path).predict(path.with_name("new")), path.with_suffix(".jsonl")
    if path.stem != "deep":
        return compare(answers, lines, 1e-4, 0.999)
    compare(answers, lines, 0.06, 0.9)
    compare(answers_in_float32(path), in_float32(path), 2e-3, 0.99)


def in_float32(path):
    return STORED / "float32" / f"{'-'.join(path.parent.relative_to(STORED).parts)}.jsonl"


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
    assert {name: metrics[name] for name in then} == pytest.approx(then)
    exported = whatwhere.export(out, format="voc")
    assert exported.pictures == len(whatwhere.Results(out)) - 1
    assert "rejected in review" in dict(exported.left_out).values()
    assert "data:image/jpeg" in write_report(out).read_text()
    (results := whatwhere.Results(out)).refresh()
    assert "Measured on the pictures that you drew or checked" in results.verdict


def write(folder):
    scenes = write_scenes(folder, per_class=5, negatives=5, unlabelled=1, size=SIZE)
    coco = json.loads(scenes.truth.read_text())
    last = max(box["image_id"] for box in coco["annotations"])
    coco["images"] = [image for image in coco["images"] if image["id"] in (1, 2, last)]
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in (1, 2, last)]
    (folder / "examples.json").write_text(json.dumps(coco))
    options = {"settings": {"tokens": 64}, "examples": folder / "examples.json"}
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
    write_lines(folder.with_suffix(".jsonl"), answers_in_float32(folder / "deep.whatwhere"))


def write_lines(path, answers):
    path.write_text("".join(json.dumps(answer.to_json()) + "\n" for answer in answers))


if __name__ == "__main__":
    write(Path(sys.argv[1]).absolute())
