"""The ONNX file against the model, the head's plain version, and a second runtime."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import whatwhere
from whatwhere.algorithms.boxes import box_ious
from whatwhere.data.ignore import IgnoredArea
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.classifier import PictureFeatures
from whatwhere.methods.deep.dense_boxes import dense_boxes
from whatwhere.methods.deep.dense_head import peak_logits, pooled_logits
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.linear import logits_of
from whatwhere.methods.registry import make_method
from whatwhere.model.onnx_file import build_file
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
    assert [o.name for o in loaded.graph.output] == ["scores", "boxes", "box_scores", "box_labels"]
    assert {node.domain for node in loaded.graph.node} == {""}
    metadata = {entry.key: json.loads(entry.value) for entry in loaded.metadata_props}
    assert (metadata["classes"], metadata["thresholds"]) == (list(model.classes), [0.5] * 3)


@pytest.mark.parametrize("size", [(320, 240), (1500, 1000)])
def test_it_names_and_boxes_what_the_model_does(file, model, size):
    for number, label in enumerate(model.classes):
        scene = draw_scene([label], np.random.default_rng(number), size)
        scores, boxes, box_scores, labels = run(file, scene.pixels)
        assert scores.argmax() == labels[0] == number
        assert box_ious(boxes[:1], np.array([scene.objects[0].box])).item() > 0.5
        assert list(box_scores) == sorted(box_scores, reverse=True)
    scores, boxes, *_ = run(file, draw_scene([], np.random.default_rng(0), size).pixels)
    assert scores.max() < 0.5 and boxes.shape == (0, 4)


@pytest.mark.parametrize(("tokens", "size"), [(300, (280, 210)), (1064, (532, 392))], ids=str)
def test_the_graph_does_what_the_plain_head_does_with_and_without_windows(model, tokens, size):
    method = make_method("deep", {"tokens": tokens, "int8": False})
    extractor = replace(model.predictor.extractor, method=method)
    predictor = replace(model.predictor, extractor=extractor)
    pixels = draw_scene(["fish", "fish"], np.random.default_rng(2), size).pixels
    scores, boxes, box_scores, labels = run(build_file(predictor, float32=True), pixels)
    description = Description(*extractor.signatures([extractor.read(pixels)]))
    plain = dense_boxes(description, predictor.parameters, [model.classes.index("fish")])
    assert len(boxes) >= 2 and labels[:2].tolist() == plain.labels[:2].tolist()
    assert box_ious(plain.boxes[:2] * (size * 2), boxes).max(axis=1).min() > 0.9
    np.testing.assert_allclose(box_scores[:2] / scores[labels[:2]], plain.scores[:2], atol=0.02)


def test_the_graph_scores_a_picture_as_the_plain_head_does(model):
    parameters = model.predictor.parameters
    method = make_method("deep", {"tokens": 300, "int8": False})
    extractor = replace(model.predictor.extractor, method=method)
    pixels = draw_scene(["fish"], np.random.default_rng(2), (280, 210)).pixels
    description = Description(*extractor.signatures([extractor.read(pixels)]))
    anomalies = AnomalyMap.of(description, parameters.normal_model)
    extremes = PictureFeatures.uncut(description, anomalies).extremes
    features = [
        logits_of(description.global_embedding, parameters.classifiers.probe),
        peak_logits(description, parameters.token_classifier),
        pooled_logits(description, parameters.classifiers.segment_mil),
        logits_of(extremes.ravel(), parameters.classifiers.extremes_probe).repeat(3),
    ]
    weights = np.array([0.1, 0.15, 0.05, 0.2], np.float32)
    head = parameters.dense_head._replace(weights=weights, biases=np.zeros(3, np.float32))
    predictor = replace(
        model.predictor, extractor=extractor, parameters=replace(parameters, dense_head=head)
    )
    scores = run(build_file(predictor, float32=True), pixels)[0]
    expected = predictor.calibration.probabilities(weights @ features)
    np.testing.assert_allclose(np.log(scores), np.log(expected), atol=0.05)


def test_the_file_of_a_format_2_model_keeps_its_answers():
    model = whatwhere.load(STORED / "format-2/deep.whatwhere")
    pixels = draw_scene(["beetle", "fish"] * 2, np.random.default_rng(2), (320, 240)).pixels
    scores, boxes, box_scores, labels = run(build_file(model.predictor, float32=True), pixels)
    np.testing.assert_allclose(scores, [0.516, 0.469, 0.009], atol=0.002)
    expected = [[77.8, 166.4, 173.9, 235.2], [172.7, 31.7, 219.1, 104.4], [5, 30.7, 72.3, 73.8]]
    np.testing.assert_allclose(boxes, expected, atol=0.2)
    np.testing.assert_allclose(box_scores, [0.198, 0.073, 0.049], atol=0.002)
    assert labels.tolist() == [0, 0, 0]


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
    assert "In training, it agreed" in cli(*command).err
    shares = whatwhere.export_onnx(command[1], command[3], check=scenes.folder / "fish")
    assert shares["labels"] == 1 and shares["found"] > 0.6


@pytest.mark.parametrize(("name", "why"), [("milss", "--method deep"), ("deep", "Train it again")])
def test_a_model_that_cannot_be_exported_says_why(cli, tmp_path, name, why):
    finished = cli("onnx", STORED / f"format-1/{name}.whatwhere", "-o", tmp_path / "m.onnx")
    assert finished.code == 1 and why in finished.err and not list(tmp_path.iterdir())


def test_the_scale_of_deep_pictures_is_in_the_metadata(model):
    extractor = replace(model.predictor.extractor, scale={"integer": (0.0, 4095.0)})
    file = build_file(replace(model.predictor, extractor=extractor), float32=False)
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(file).metadata_props}
    assert json.loads(metadata["scale"]) == {"integer": [0, 4095]}
