"""The ONNX file against the model, and in a second runtime."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

import whatwhere
from benchmarks.harness import write_table
from whatwhere.algorithms.boxes import box_ious
from whatwhere.data import read_dataset
from whatwhere.data.ignore import IgnoredArea
from whatwhere.methods.deep.classify.naming import Namer
from whatwhere.methods.registry import make_method
from whatwhere.model.calibration import Calibration
from whatwhere.model.onnx_file import build_file
from whatwhere.model.predictor import Request
from whatwhere.networks.sessions import start_session
from whatwhere.results import Box, Mask
from whatwhere.scenes import draw_scene

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def model(labelled):
    return whatwhere.load(labelled / "model.whatwhere")


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "model.onnx"
    whatwhere.export_onnx(model, path)
    return path


def run(file, pixels):
    content = file.read_bytes() if isinstance(file, Path) else file
    return start_session(content).run(None, {"image": pixels})


def test_it_has_the_promised_inputs_outputs_and_standard_operators(file, model):
    onnx.checker.check_model(loaded := onnx.load(file), full_check=True)
    assert [one.name for one in loaded.graph.input] == ["image"]
    names = ["scores", "boxes", "box_scores", "box_labels", "masks", "unusual"]
    assert [one.name for one in loaded.graph.output] == names
    assert {node.domain for node in loaded.graph.node} == {""}
    metadata = {entry.key: json.loads(entry.value) for entry in loaded.metadata_props}
    assert (metadata["classes"], metadata["thresholds"]) == (list(model.classes), [0.5] * 3)


@pytest.mark.parametrize("size", [(320, 240), (1500, 1000)])
def test_it_names_and_boxes_what_the_model_does(file, model, size):
    for number, label in enumerate(model.classes):
        scene = draw_scene([label], np.random.default_rng(number), size)
        scores, boxes, box_scores, labels, *_ = run(file, scene.pixels)
        assert scores.argmax() == labels[0] == number
        assert box_ious(boxes[:1], np.array([scene.objects[0].box])).item() > 0.5
        assert list(box_scores) == sorted(box_scores, reverse=True)
    scores, boxes, *_ = run(file, draw_scene([], np.random.default_rng(0), size).pixels)
    assert scores.max() < 0.5 and boxes.shape == (0, 4)


def exact(model, tokens, **changes):
    """In float32, so that nothing but a fault parts the file from Python."""
    method = make_method("deep", {"tokens": tokens, "int8": False, "segmenter": "none"})
    return replace(
        model.predictor, extractor=replace(model.predictor.extractor, method=method), **changes
    )


def assert_alike(predictor, pixels):
    result = predictor.predict(predictor.extractor.read(pixels), Request(""))
    scores, boxes, box_scores, labels, masks, unusual = run(
        build_file(predictor, float32=True), pixels
    )
    np.testing.assert_allclose(scores, list(result.scores.values()), atol=0.01)
    assert unusual == pytest.approx(result.unusual.score, abs=0.01)
    assert [predictor.classes[label] for label in labels] == [one.label for one in result.objects]
    for box, score, mask, one in zip(boxes, box_scores, masks, result.objects, strict=True):
        np.testing.assert_allclose(box, one.box, atol=1.5)
        assert score == pytest.approx(one.score, abs=0.02)
        x0, y0, x1, y1 = one.box
        inside = cv2.resize(mask, (x1 - x0, y1 - y0)) > 0.5
        assert Mask.from_window(inside, x0, y0, *pixels.shape[1::-1]).iou(one.mask) > 0.9
    return result


@pytest.mark.parametrize(("tokens", "size"), [(63, (126, 98)), (1064, (532, 392))], ids=str)
def test_it_answers_as_python_does_with_and_without_windows(model, tokens, size):
    # With these weights every kind of evidence counts, and none makes a score certain.
    parameters = replace(
        model.predictor.parameters, stacking=np.linspace(0.05, 0.2, 10, dtype="f4")
    )
    calibration = Calibration(False, 0.5, np.ones(3, np.float32))
    rule = replace(model.predictor.rule, exclusive=False, thresholds=np.zeros(3))
    predictor = exact(model, tokens, parameters=parameters, calibration=calibration, rule=rule)
    pixels = draw_scene(["fish", "beetle"], np.random.default_rng(2), size).pixels
    assert len(assert_alike(predictor, pixels).objects) >= 2


def test_it_names_objects_from_their_crops_as_python_does(model):
    weights = np.random.default_rng(0).normal(0, 2, (769, 3)).astype(np.float32)
    parameters = replace(model.predictor.parameters, namer=Namer(weights, np.array([0.5], "f4")))
    rule = replace(model.predictor.rule, thresholds=np.zeros(3))
    pixels = draw_scene(["fish", "beetle"], np.random.default_rng(2), (126, 98)).pixels
    named = assert_alike(exact(model, 63, parameters=parameters, rule=rule), pixels)
    plain = exact(model, 63, rule=rule)
    assert named.scores != plain.predict(plain.extractor.read(pixels), Request("")).scores


def test_it_gives_a_stranger_no_object_and_follows_a_least_score(model):
    pixels = draw_scene(["fish"], np.random.default_rng(2), (126, 98)).pixels
    assert assert_alike(exact(model, 63), pixels).objects
    wary = replace(model.predictor.rule, ood_limit=0.01)
    for change in ({"rule": wary}, {"min_score": 0.995}):
        assert not assert_alike(exact(model, 63, **change), pixels).objects


def test_a_bad_frame_never_looks_usual(file):
    session, good = (
        start_session(file.read_bytes()),
        draw_scene([], np.random.default_rng(8)).pixels,
    )
    noise = np.random.default_rng(0).integers(0, 255, good.shape, np.uint8)
    frames = good, 0 * good, 0 * good + 128, good // 12, cv2.GaussianBlur(good, (0, 0), 12), noise
    usual, *bad = (session.run(["unusual"], {"image": frame})[0] for frame in frames)
    assert usual < 0.99 < min(bad)


def test_a_model_of_good_pictures_alone_gives_unusual(scenes, tmp_path):
    good = [entry for entry in read_dataset(scenes.table).entries if entry.labels == frozenset()]
    model = whatwhere.train(
        write_table(tmp_path / "good.csv", good), settings={"tokens": 63}, jobs=1
    )
    odd = draw_scene(["fish"], np.random.default_rng(2), (126, 98)).pixels
    assert assert_alike(exact(model, 63), odd).unusual.score > 0.9


@pytest.mark.parametrize(("float32", "least_iou"), [(True, 0.99), (False, 0.8)])
def test_openvino_gives_the_same(model, monkeypatch, float32, least_iou):
    # Where this package is installed, importing OpenVINO reports to its maker.
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)
    core = pytest.importorskip("openvino", reason="OpenVINO is not installed").Core()
    file = build_file(model.predictor, float32=float32)
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = core.compile_model(core.read_model(file), "CPU", options)
    pixels = draw_scene(["fish"], np.random.default_rng(0), (320, 240)).pixels
    ours, theirs = run(file, pixels), compiled({"image": pixels}).to_tuple()
    for scores in (0, 2):
        assert abs(ours[scores].max() - theirs[scores].max()) < 1 - least_iou
    assert box_ious(ours[1][:1], theirs[1][:1]).item() > least_iou and ours[3][0] == theirs[3][0]
    empty = draw_scene([], np.random.default_rng(0), (200, 300)).pixels
    assert compiled({"image": empty})["boxes"].shape == (0, 4)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3000), (3000, 1)], ids=str)
def test_any_size_runs(file, shape):
    assert np.isfinite(run(file, np.zeros((*shape, 3), np.uint8))[0]).all()


@pytest.mark.parametrize("painted", [False, True])
def test_the_ignored_area_goes_with_it(model, painted):
    left, right = (draw_scene(["fish"], np.random.default_rng(n), (200, 200)) for n in (0, 1))
    pixels = np.hstack([left.pixels, right.pixels])
    half = Mask.from_box(Box(0, 0, 20, 20), 40, 20)
    ignored = IgnoredArea(mask=half) if painted else IgnoredArea("left=50%,top=1")
    extractor = replace(model.predictor.extractor, ignored=ignored)
    for predictor, seen in (
        (model.predictor, True),
        (replace(model.predictor, extractor=extractor), False),
    ):
        boxes = run(build_file(predictor, float32=False), pixels)[1]
        centres = boxes[:, ::2].mean(axis=1)
        assert (centres > 200).any() and (centres < 200).any() == seen


def test_the_command_says_how_closely_it_agrees(cli, labelled, scenes, tmp_path):
    command = "onnx", labelled / "model.whatwhere", "-o", tmp_path / "m.onnx"
    assert "just its objects" in cli(*command, "--check", scenes.folder / "beetle").err
    shares = whatwhere.export_onnx(command[1], command[3], check=scenes.folder / "fish")
    assert shares["labels"] == 1 and shares["objects"] > 0.8


@pytest.mark.parametrize(("name", "why"), [("milss", "--method deep"), ("deep", "Train it again")])
def test_a_model_that_cannot_be_exported_says_why(cli, tmp_path, name, why):
    finished = cli("onnx", STORED / f"format-1/{name}.whatwhere", "-o", tmp_path / "m.onnx")
    assert finished.code == 1 and why in finished.err and not list(tmp_path.iterdir())


def test_the_scale_of_deep_pictures_is_in_the_metadata(model):
    extractor = replace(model.predictor.extractor, scale={"integer": (0.0, 4095.0)})
    file = build_file(replace(model.predictor, extractor=extractor), float32=False)
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(file).metadata_props}
    assert json.loads(metadata["scale"]) == {"integer": [0, 4095]}
