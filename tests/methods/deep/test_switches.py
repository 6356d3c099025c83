"""Each switch of ``deep`` takes away its own step, and only that."""

import numpy as np
import pytest

import whatwhere
from whatwhere.scenes import draw_scene
from whatwhere.segmenters.loading import DEFAULT

pytestmark = pytest.mark.slow

QUICK = {"tokens": 150, "segmenter": "none", "steps": 120}
STEPS = {"novelty": "normal", "salience": "salience", "self_training": "token_classifier"}


@pytest.fixture(scope="module")
def saved(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("switches") / "model.whatwhere"
    whatwhere.train(scenes.table, path, settings=QUICK, jobs=1)
    return path


def overlap(model, seeds=range(4)):
    scenes = [draw_scene(["fish"], np.random.default_rng(seed)) for seed in seeds]
    results = model.predict([scene.pixels for scene in scenes], jobs=1)
    pairs = zip(scenes, results, strict=True)
    return np.mean([scene.objects[0].mask.iou(result.objects[0].mask) for scene, result in pairs])


@pytest.mark.parametrize("switch", STEPS)
def test_a_training_switch_leaves_its_step_out_of_a_model_that_still_works(switch, scenes, saved):
    model = whatwhere.train(scenes.table, settings=QUICK | {switch: False}, jobs=1)
    parts = vars(model.predictor.parameters) | vars(model.predictor.parameters.maps)
    missing = {name for name in STEPS.values() if parts[name] is None}
    assert missing == {STEPS[switch]}
    assert overlap(model) > 0.6
    assert (model.predict(np.zeros((64, 64, 3)))[0].unusual is None) == (switch == "novelty")
    with pytest.raises(whatwhere.UsageError, match="fixed in training"):
        whatwhere.load(saved, {switch: False})


def test_without_teaching_there_is_no_detector(scenes, saved):
    model = whatwhere.train(scenes.table, settings=QUICK | {"teaching": False}, jobs=1)
    assert model.predictor.parameters.detector is None and overlap(model) > 0.6
    assert whatwhere.load(saved).predictor.parameters.detector is not None


def test_a_segmenter_can_be_added_after_training(saved):
    assert overlap(whatwhere.load(saved, {"segmenter": DEFAULT})) > overlap(whatwhere.load(saved))


def test_float_features_agree_with_eight_bit_ones(scenes, saved):
    exact = whatwhere.train(scenes.table, settings=QUICK | {"int8": False}, jobs=1)
    assert exact.predictor.describe_key["precision"] == "float32"
    assert overlap(exact) == pytest.approx(overlap(whatwhere.load(saved)), abs=0.05)
