from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image

import whatwhere
from benchmarks.crowds import draw_discs, draw_slide, draw_weave, write_discs
from benchmarks.plates import write_plates
from whatwhere.data.targets import Targets
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.background.fitting import NormalModels
from whatwhere.methods.deep.features import token_cuts
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.token_cuts import cut_tokens
from whatwhere.methods.method import TrainingSet
from whatwhere.outputs.store import Store
from whatwhere.scenes import draw_scene, save_scenes, write_scenes

pytestmark = pytest.mark.slow
QUICK = {"settings": {"tokens": 200, "steps": 250}, "jobs": 1}


@pytest.fixture(scope="module")
def job(scenes, tmp_path_factory):
    return whatwhere.label(scenes.table, tmp_path_factory.mktemp("deep") / "out", **QUICK).out


def test_whole_objects_are_outlined(job, scenes):
    metrics = whatwhere.evaluate(job, truth=scenes.truth)
    assert metrics["corloc"] == 100 and metrics["mask_iou"] > 85
    with Store(job) as store:
        assert [shares["thing"] > 0.5 for shares in store.job.treatments.values()] == [True] * 3


def test_each_of_several_objects_gets_its_own_outline(job):
    scene = draw_scene(["fish", "fish", "fish"], np.random.default_rng(3))
    (result,) = whatwhere.load(job / "model.whatwhere").predict(scene.pixels)
    assert [found.label for found in result.objects] == ["fish"] * 3
    for true in scene.objects:
        assert max(true.mask.iou(found.mask) for found in result.objects) > 0.6


def test_a_new_picture_is_not_cut_and_a_cache_changes_no_answer(job, tmp_path, monkeypatch):
    model, rng, cut = whatwhere.load(job / "model.whatwhere"), np.random.default_rng(4), []
    for number, labels in enumerate([[]] * 5 + [["fish"]]):
        Image.fromarray(draw_scene(labels, rng).pixels).save(tmp_path / f"{number}.png")
    files = sorted(tmp_path.glob("*.png"))
    kept = model.predict(files, cache=tmp_path / "cache")
    monkeypatch.setattr(token_cuts, "cut_tokens", lambda *a: cut.append(1) or cut_tokens(*a))
    assert model.predict(files) == kept
    assert [result.labels for result in kept] == [()] * 5 + [("fish",)] and not cut


def test_with_no_negatives_an_empty_scene_gets_no_label(tmp_path):
    files = write_scenes(tmp_path, per_class=6, negatives=0, unlabelled=0)
    rng = np.random.default_rng(5)
    pictures = [draw_scene(labels, rng).pixels for labels in ([], ["fish"])]
    empty, fish = whatwhere.train(files.table, **QUICK).predict(pictures)
    assert (empty.labels, empty.objects, fish.labels) == ((), (), ("fish",))


def test_a_flaw_smaller_than_a_token_is_found_and_so_is_a_new_kind(tmp_path):
    shape = {"size": (280, 210), "flaw_pixels": 12}
    known = write_plates(tmp_path / "known", per_class=8, negatives=8, **shape)
    out = whatwhere.label(
        known.table, tmp_path / "out", settings={"tokens": 300, "steps": 250}, jobs=1
    ).out
    metrics = whatwhere.evaluate(out, truth=known.truth)
    assert metrics["corloc"] >= 87.5 and metrics["mask_iou"] > 60

    new = write_plates(
        tmp_path / "new", classes=["scratch"], per_class=3, negatives=3, seed=1, **shape
    )
    results = whatwhere.load(out / "model.whatwhere").predict(new.table, jobs=1)
    ranked = sorted(results, key=lambda result: -result.unusual.score)
    assert all("scratch" in result.picture for result in ranked[:3])
    assert all(result.unusual.mask.area < 200 for result in ranked[:3])


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_other_backbones_run_on_torch(name, scenes, tmp_path):
    pytest.importorskip("transformers")
    settings = {"backbone": name, "tokens": 80, "segmenter": "none", "steps": 100}
    out = whatwhere.label(scenes.table, tmp_path / "out", settings=settings, jobs=1).out
    metrics = whatwhere.evaluate(out, truth=scenes.truth)
    assert metrics["accuracy"] > 60 and metrics["corloc30"] > 50


def test_a_held_out_negative_looks_as_anomalous_as_a_new_one():
    rng = np.random.default_rng(0)

    def negative():
        tokens = 12 * (rng.normal(size=64) + rng.normal(0, 0.3, (6, 6, 64)))
        return {"tokens": tokens, "attention": np.ones((6, 6)), "gist": None, "stability": None}

    known, folds = [negative() for _ in range(40)], np.arange(40) % 5
    targets = Targets.all_known(np.zeros((40, 1), bool))
    models = NormalModels.learn(TrainingSet(known, targets, folds), rng)
    new = np.mean([AnomalyMap.of(Description(negative()), models.whole).score for _ in range(40)])
    held_out = [
        AnomalyMap.of(Description(k), models.for_fold(f)).score
        for k, f in zip(known, folds, strict=True)
    ]
    assert new <= np.mean(held_out) < new + 1


@pytest.mark.parametrize(
    "spoil",
    [lambda p: p // 12, lambda p: cv2.GaussianBlur(p, (0, 0), 8), lambda p: p // 12 + 235],
    ids=["dark", "blurred", "dazzled"],
)
def test_a_bad_frame_is_held_though_there_are_few_negatives(job, spoil):
    good = draw_scene([], np.random.default_rng(8)).pixels
    usual, bad = whatwhere.load(job / "model.whatwhere").predict([good, spoil(good)])
    assert usual.unusual.score < 0.99 < bad.unusual.score
    assert usual.decision == "pass" != bad.decision


def test_a_crowd_is_counted(tmp_path):
    files = write_discs(tmp_path, pictures=8, negatives=4, size=(320, 240), most=60)
    settings = {"tokens": 450, "segmenter": "none", "steps": 250}
    scene = draw_discs(90, np.random.default_rng(9), (320, 240))
    [result] = whatwhere.train(files.table, settings=settings, jobs=1).predict(scene.pixels)
    assert len(result.objects) == pytest.approx(len(scene.objects), rel=0.05)


def test_a_texture_is_one_object_and_a_slide_of_grains_is_many(tmp_path):
    rng, size = np.random.default_rng(0), (224, 224)
    draw = {"mottled": partial(draw_weave, "mottled"), "grained": partial(draw_weave, "grained")}
    draw |= {"inked": partial(draw_slide, "inked"), "glowing": partial(draw_slide, "glowing")}
    files = save_scenes(tmp_path, [*draw], dict.fromkeys(draw, 5), lambda c: draw[c](rng, size))
    settings = {"tokens": 256, "segmenter": "none", "teaching": False}
    model = whatwhere.train(files.table, settings=settings, jobs=1)
    [weave], grains = (
        model.predict(draw[c](rng, size).pixels)[0].objects for c in ("grained", "inked")
    )
    assert weave.box == (0, 0, *size) and len(grains) > 2


def test_past_the_sample_workers_give_the_same_held_out_scores(scenes, tmp_path, monkeypatch):
    """A model's calibration and thresholds come from those scores."""
    monkeypatch.setattr("whatwhere.methods.deep.train.MOST_BAGS", 12)
    monkeypatch.setattr("whatwhere.methods.deep.detector.lesson.MOST_TOKENS", 1500)
    for jobs in (1, 2):
        monkeypatch.setattr(
            "whatwhere.jobs.training_set.source_digest", lambda jobs=jobs: str(jobs)
        )
        settings = {"tokens": 200, "segmenter": "none", "steps": 40}
        out = whatwhere.label(scenes.table, tmp_path / str(jobs), settings=settings, jobs=jobs).out
    assert (out / "model.whatwhere").read_bytes() == (tmp_path / "1/model.whatwhere").read_bytes()
    with Store(out) as store:
        known = [record for record in store.records() if record.entry.labels]
    right = [max(r.held_out, key=r.held_out.get) in r.entry.labels for r in known]
    assert len(right) > 12 and np.mean(right) > 0.9
