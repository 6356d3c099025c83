"""Models and results folders that were written by earlier releases still work.

``python tests/test_stored.py FOLDER`` writes the files of a new format version. Move them to
``tests/stored/format-N``, and never change those that are there.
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
from whatwhere.model import file as model_file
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


@pytest.mark.xfail(reason="format 2 is not final", strict=True)
def test_the_current_format_is_stored():
    latest = max(model_file.FORMAT_VERSION, database.FORMAT_VERSION)
    assert (STORED / f"format-{latest}").is_dir()


@each_model
def test_a_stored_model_gives_the_answers_it_gave(path):
    """The eight-bit networks round differently on each kind of processor; the rest hardly does."""
    leeway, overlap = (0.02, 0.97) if path.stem == "deep" else (1e-4, 0.999)
    answers = whatwhere.load(path).predict(path.with_name("new"))
    lines = path.with_suffix(".jsonl").read_text().splitlines()
    for answer, then in zip(answers, map(json.loads, lines), strict=True):
        assert list(answer.labels) == then["labels"]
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
    results = whatwhere.label(scenes.table, folder / "out", settings=QUICK_SETTINGS["deep"])
    with database.Store(results.out) as store:
        Decisions(results.out).record({store[0].digest: Decision("", Verdict.REJECTED)})
    metrics = whatwhere.evaluate(results, truth=scenes.truth)
    (folder / "metrics.json").write_text(json.dumps(metrics.overall, indent=1) + "\n")
    shutil.rmtree(results.report.parent)
    (results.out / "model.whatwhere").unlink()
    (folder / "new").mkdir()
    for label in results.classes:
        scene = draw_scene([label], np.random.default_rng(1), SIZE)
        Image.fromarray(scene.pixels).save(folder / "new" / f"{label}.png")
    for method, settings in QUICK_SETTINGS.items():
        path = folder / f"{method}.whatwhere"
        model = whatwhere.train(scenes.table, path, method=method, settings=settings)
        lines = (json.dumps(answer.to_json()) + "\n" for answer in model.predict(folder / "new"))
        path.with_suffix(".jsonl").write_text("".join(lines))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
