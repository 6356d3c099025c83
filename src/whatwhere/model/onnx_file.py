"""A ``deep`` model as one ONNX file: pixels in, and scores and boxes out."""

import json
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from whatwhere.data.ignore import IgnoredArea
from whatwhere.errors import WhatwhereError
from whatwhere.methods.deep.dense_graph import DenseGraph, grid_of
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.model.calibration import Calibration
from whatwhere.model.decision import EVEN, DecisionRule
from whatwhere.model.predictor import Predictor
from whatwhere.networks import dinov2_portable
from whatwhere.networks.graph import Precision
from whatwhere.networks.loading import runs_on_onnx
from whatwhere.networks.portable import OPSET, PortableGraph, Tensor
from whatwhere.networks.weights import find_weights
from whatwhere.version import __version__

MOST_TOKENS = 12_000
"""All of a picture's windows pass at once, so more would take gigabytes."""

MOST_BYTES = 1_900_000_000
"""One ONNX file holds at most 2 GB."""

MASK_SIDE = 512
"""An ignored area that was painted is kept at this size."""

_Outputs = dict[str, tuple[Tensor, int, list[int | str]]]


class Agreement(NamedTuple):
    """Shares of pictures with the same labels, of the model's objects, and of the file's boxes."""

    labels: float
    found: float
    right: float


def exportable(predictor: Predictor) -> DeepParameters:
    """The model's parameters, or an error that says why it has no ONNX file."""
    parameters, settings = predictor.parameters, predictor.method.settings
    if not isinstance(parameters, DeepParameters):
        reason = f"it is of the method {predictor.method.name}. Train one with --method deep"
    elif not predictor.classes:
        reason = "it learned from good pictures alone, and so has no classes. Use `predict`"
    elif parameters.dense_head is None:
        reason = (
            "it has no head for boxes, as it is from an earlier whatwhere, found no objects, or "
            "had teaching or self_training switched off. Train it again"
        )
    elif not runs_on_onnx(settings.backbone, "cpu"):
        reason = f"its backbone {settings.backbone} is no DINOv2. Train with the default one"
    elif settings.tokens > MOST_TOKENS:
        reason = f"it sees more than {MOST_TOKENS:,} tokens. Train with fewer"
    else:
        return parameters
    raise WhatwhereError(f"The model cannot be exported: {reason}.")


def training_agreement(predictor: Predictor) -> Agreement:
    """Of the head, as it was measured on training pictures when it was taught."""
    head = exportable(predictor).dense_head
    assert head is not None
    full, own = predictor.rule.decide(predictor.calibration.probabilities(head.logits), -np.inf)
    found, right = head.matches[::2] / np.maximum(head.matches[1::2], 1)
    return Agreement(float((full == own).all(axis=1).mean()), float(found), float(right))


def build_file(predictor: Predictor, *, float32: bool) -> bytes:
    """The serialised model. Unless ``float32``, it multiplies as precisely as training did."""
    parameters, settings = exportable(predictor), predictor.method.settings
    weights, trained = find_weights(settings.backbone), predictor.describe_key["precision"]
    exact = float32 or trained not in tuple(Precision)
    graph = PortableGraph(weights.load(), Precision.FLOAT32 if exact else Precision(str(trained)))
    image, patch = Tensor(graph, "image"), weights.config["patch_size"]
    size = image.op("Shape").cut(0, 2).as_float()
    grid = grid_of(size, settings.tokens)
    planes = dinov2_portable.scaled(image, size, grid * patch)
    allowed = image.constant(1).op("Expand", grid.as_int())
    if ignored := predictor.extractor.ignored:
        kept = _kept(ignored, size, grid * patch)
        mean = (planes * kept).reduce("Sum", 1, 2, keep=True) / (kept.reduce("Sum", 0, 1) + 1e-6)
        planes = (planes - mean) * kept + mean
        cells = kept.reshape(grid.cut(0, 1), patch, grid.cut(1, 2), patch)
        allowed = (cells.reduce("Mean", 1, 3) > 0.5).as_float()

    dense = DenseGraph(*dinov2_portable.features(planes, grid, weights), grid, allowed, parameters)
    scores = _calibrated(dense.logits(), predictor.calibration)
    boxes, box_scores, labels = dense.boxes(_given(scores, predictor.rule))
    box_scores = box_scores * scores.take(labels)
    _, order = graph.nodes_of("TopK", 2, box_scores.name, box_scores.op("Shape").name)
    outputs: _Outputs = {
        "scores": (scores, TensorProto.FLOAT, [len(predictor.classes)]),
        "boxes": (boxes.take(order) * size.take([1, 0, 1, 0]), TensorProto.FLOAT, ["n", 4]),
        "box_scores": (box_scores.take(order), TensorProto.FLOAT, ["n"]),
        "box_labels": (labels.take(order), TensorProto.INT64, ["n"]),
    }
    if sum(len(constant.raw_data) for constant in graph.constants) > MOST_BYTES:
        raise WhatwhereError(
            "The model cannot be exported: its backbone is too large for one file."
        )
    return _serialised(graph, outputs, predictor)


def _serialised(
    graph: PortableGraph,
    outputs: _Outputs,
    predictor: Predictor,
) -> bytes:
    results = [
        helper.make_tensor_value_info(graph.node("Identity", tensor.name, name=name), kind, shape)
        for name, (tensor, kind, shape) in outputs.items()
    ]
    image = helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "whatwhere", [image], results, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=8,
        producer_name="whatwhere",
        producer_version=__version__,
    )
    rule = predictor.rule
    metadata: dict[str, object] = {
        "classes": predictor.classes,
        "thresholds": rule.thresholds.tolist(),
    }
    if predictor.extractor.scale:
        metadata["scale"] = predictor.extractor.scale
    helper.set_model_props(
        model, {k: json.dumps(v) for k, v in (metadata | {"exclusive": rule.exclusive}).items()}
    )
    return bytes(model.SerializeToString())


def _calibrated(logits: Tensor, calibration: Calibration) -> Tensor:
    if not calibration.exclusive:
        return (logits * calibration.slope + calibration.biases.astype(np.float32)).op("Sigmoid")
    if calibration.none_logit is not None:
        logits = logits.op("Concat", np.array([calibration.none_logit], np.float32), axis=0)
    return (logits * calibration.slope).op("Softmax").cut(0, len(calibration.biases))


def _given(scores: Tensor, rule: DecisionRule) -> Tensor:
    """(classes,) of 0 and 1, as ``DecisionRule.decide`` with no limit on strangeness."""
    given = scores.op("GreaterOrEqual", rule.thresholds.astype(np.float32))
    if rule.exclusive:
        best = scores.op("Equal", scores.reduce("Max", 0))
        given = given.op("Or", best.op("And", scores.reduce("Sum", 0).op("GreaterOrEqual", EVEN)))
    return given.as_float()


def _kept(ignored: IgnoredArea, size: Tensor, target: Tensor) -> Tensor:
    """0 in the ignored area and else 1, at the (2,) ``target`` size of a picture of ``size``."""
    if ignored.mask:
        mask = size.constant(~ignored.mask.scaled(MASK_SIDE, MASK_SIDE).to_array()[None, None])
        fitted = mask.as_float().op("Resize", "", "", size.sizes(1, 1, target), mode="nearest")
        return fitted.reshape(target)
    along = []
    for axis, margins in enumerate(ignored.pixels_and_shares()):
        pixels, length = target.cut(axis, axis + 1), size.cut(axis, axis + 1)
        places = (pixels.counting() + 0.5) / pixels
        near, far = (fixed / length + share for fixed, share in margins)
        along.append((places > near).op("And", 1 - places > far).as_float())
    return along[0].expand(1) * along[1]
