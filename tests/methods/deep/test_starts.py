"""The ways in which users start: one class, only good pictures, a few examples, and bursts."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import whatwhere
from benchmarks.harness import write_table
from benchmarks.plates import write_plates
from whatwhere.data import read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.errors import WhatwhereError
from whatwhere.methods.registry import make_method
from whatwhere.outputs.store import Store
from whatwhere.scenes import draw_scene
from whatwhere.segmenters.loading import DEFAULT

pytestmark = pytest.mark.slow
QUICK = {"settings": {"tokens": 150, "segmenter": "none", "steps": 200}, "jobs": 1}


class Heard(whatwhere.Progress):
    def __init__(self):
        self.said, self.warned = [], []
        self.say, self.warn = self.said.append, self.warned.append


@pytest.fixture(scope="module")
def entries(scenes):
    return read_dataset(scenes.table).entries


def test_one_class_with_no_negatives(entries, scenes, tmp_path):
    table = write_table(tmp_path / "fish.csv", [e for e in entries if e.labels == {"fish"}])
    results = whatwhere.label(table, tmp_path / "out", **QUICK)
    assert whatwhere.evaluate(results, truth=scenes.truth)["corloc"] == 100
    with pytest.raises(WhatwhereError, match="Every picture shows fish"):
        whatwhere.train(table, method="bag")


def test_only_good_pictures(entries, tmp_path):
    table = write_table(tmp_path / "good.csv", [e for e in entries if e.labels == frozenset()])
    results = whatwhere.label(table, tmp_path / "out", format=["coco", "yolo"], **QUICK)
    model = whatwhere.load(results.out / "model.whatwhere")
    good, odd = (draw_scene(labels, np.random.default_rng(7)) for labels in ([], ["fish"]))
    usual, unusual = model.predict([good.pixels, odd.pixels])
    assert model.classes == unusual.labels == unusual.objects == ()
    assert unusual.unusual.score > max(usual.unusual.score, 6 / 7)
    assert unusual.unusual.mask.intersection(odd.objects[0].mask).area > 0


def test_unlabelled_pictures_and_loose_boxes_on_a_few(entries, scenes, tmp_path):
    shown = [entry for entry in entries if entry.labels]
    coco = json.loads(scenes.truth.read_text())
    for box in coco["annotations"]:
        x, y, width, height = box["bbox"]
        box["bbox"] = [x - width / 4, y - height / 4, 1.5 * width, 1.5 * height]
        del box["segmentation"]
    (truth := tmp_path / "loose.json").write_text(json.dumps(coco))
    names = {entry.path.name for entry in shown if entry.path.stem[-1] in "0123"}
    coco["images"] = [one for one in coco["images"] if one["file_name"].split("/")[-1] in names]
    kept = {image["id"] for image in coco["images"]}
    coco["annotations"] = [box for box in coco["annotations"] if box["image_id"] in kept]
    (examples := tmp_path / "examples.json").write_text(json.dumps(coco))
    (table := tmp_path / "all.csv").write_text(
        "\n".join(["picture", *(str(e.path) for e in shown)])
    )

    results = whatwhere.label(table, tmp_path / "out", examples=examples, **QUICK)
    with Store(results.out) as store:
        assert sum(tally.true for tally in store.job.checked.values()) == len(coco["annotations"])
        others = [record for record in store.records() if not record.example]
    assert [r.result.labels for r in others] == [(r.entry.path.parent.name,) for r in others]
    tight = [read_truth(scenes.truth).find(r.entry.name, r.entry.path).objects[0] for r in others]
    boxes = np.array([(r.result.objects[0].box, t.box) for r, t in zip(others, tight, strict=True)])
    assert np.median(np.divide(*(boxes[..., 2] - boxes[..., 0]).T)) > 1.25
    assert whatwhere.evaluate(results, truth=truth)["corloc"] == 100


def test_two_odd_examples_do_not_lead_their_class_astray(entries, tmp_path):
    """Both show a fish, but have a box round some stripes in a corner."""
    coco = {"images": [], "annotations": [], "categories": [{"id": 0, "name": "fish"}]}
    odd, (x, y, side) = [], (4, 4, 40)
    for number in range(2):
        pixels = draw_scene(["fish"], np.random.default_rng(number)).pixels.copy()
        pixels[y : y + side, x : x + side] = 255 * (np.arange(side) // 4 % 2)[:, None]
        Image.fromarray(pixels).save(path := tmp_path / f"odd{number}.png")
        odd.append(replace(entries[0], path=path, labels=frozenset({"fish"})))
        coco["images"].append({"id": number, "file_name": path.name, "width": 256, "height": 192})
        place = {"image_id": number, "bbox": [x, y, side, side]}
        coco["annotations"].append({"id": number, "category_id": 0, **place})
    (examples := tmp_path / "examples.json").write_text(json.dumps(coco))
    table = write_table(tmp_path / "all.csv", [e for e in entries if e.labels is not None] + odd)
    model = whatwhere.train(table, examples=examples, **QUICK)
    new = [draw_scene(["fish"], np.random.default_rng(seed)) for seed in range(4)]
    for scene, result in zip(new, model.predict([one.pixels for one in new]), strict=True):
        assert result.objects and result.objects[0].mask.iou(scene.objects[0].mask) > 0.8


def test_empty_frames_of_a_burst_get_no_object(entries, tmp_path, monkeypatch):
    rng, rows = np.random.default_rng(0), ["picture,labels,burst"]
    for number, entry in enumerate(entry for entry in entries if entry.labels):
        Image.fromarray(draw_scene([], rng).pixels).save(empty := tmp_path / f"empty{number}.png")
        rows += [f"{path},{min(entry.labels)},{number}" for path in (entry.path, empty)]
    (table := tmp_path / "bursts.csv").write_text("\n".join(rows))
    results = list(whatwhere.label(table, tmp_path / "out", **QUICK))
    assert all(result.objects for result in results[::2])
    assert sum(bool(result.objects) for result in results[1::2]) <= 1
    monkeypatch.delattr("whatwhere.methods.deep.classify.frames.frame_logits")
    assert list(whatwhere.label(table, tmp_path / "out", **QUICK)) == results, "from the cache"


def test_small_objects_are_seen_closer_unless_the_user_chose(tmp_path, monkeypatch):
    plates = write_plates(tmp_path, per_class=4, negatives=6, size=(280, 210), flaw_pixels=12)
    monkeypatch.setattr("whatwhere.jobs.learning.make_method", small_by_default)
    heard = Heard()
    assert whatwhere.train(plates.table, jobs=1, progress=heard).settings["tokens"] == 300
    assert any("seen closer" in message for message in heard.said)
    assert whatwhere.train(plates.table, jobs=1, settings={"tokens": 100}).settings["tokens"] == 100
    monkeypatch.delattr("whatwhere.methods.deep.train.learn")
    assert whatwhere.train(plates.table, jobs=1).settings["tokens"] == 300, "all of it is cached"


def small_by_default(name, settings):
    return make_method(name, {"tokens": 100, "segmenter": "none", "steps": 5} | (settings or {}))


def test_classes_that_come_together_are_warned_of_before_the_long_work(entries, tmp_path):
    class Stop(Heard):
        def track(self, items, doing, total=None):
            raise InterruptedError

    both = [replace(e, labels=e.labels | {"fin"}) if e.labels == {"fish"} else e for e in entries]
    with pytest.raises(InterruptedError):
        whatwhere.train(write_table(tmp_path / "t.csv", both), progress=(heard := Stop()), **QUICK)
    assert "mixed up: fin, fish. Draw" in heard.warned[0]


def test_a_flat_picture_gets_nothing_and_an_empty_one_no_segmenter(labelled, monkeypatch):
    model = whatwhere.load(labelled / "model.whatwhere", {"segmenter": DEFAULT})
    monkeypatch.setattr("whatwhere.methods.deep.propose.prompts.load_segmenter", None)
    empty = draw_scene([], np.random.default_rng(3)).pixels
    for result in model.predict([empty, 0 * empty, 0 * empty + 255]):
        assert result.labels == result.objects == ()


def test_a_segmenter_that_cannot_be_had_stops_the_job_unless_it_is_waived(
    cli, scenes, labelled, monkeypatch, tmp_path
):
    def offline(name):
        raise WhatwhereError(f"{name} cannot be fetched.")

    model, png = tmp_path / "model", scenes.folder / "fish/fish_000.jpg"
    whatwhere.load(labelled / "model.whatwhere", {"segmenter": DEFAULT}).save(model)
    monkeypatch.setattr("whatwhere.methods.deep.check_segmenter", offline)
    for command in (
        ("train", scenes.table, "-o", tmp_path / "other"),
        ("label", scenes.table, "-o", tmp_path / "out"),
        ("predict", model, png),
        ("evaluate", model, scenes.table, "--include-training"),
        ("explain", model, png, "-o", tmp_path / "why.png"),
    ):
        done = cli(*command)
        assert (done.code, done.out, "cannot be fetched" in done.err) == (1, "", True)
    assert list(tmp_path.iterdir()) == [model]
    assert '"label": "fish"' in cli("predict", model, png, "--set", "segmenter=none", "-j1").out
