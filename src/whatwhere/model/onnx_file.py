"""A ``deep`` model as one ONNX file: pixels in, and scores and objects out."""

import json
import math

import numpy as np
from onnx import TensorProto, helper

from whatwhere.arrays import Floats
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.pictures import BLANK_LEVELS
from whatwhere.errors import WhatwhereError
from whatwhere.methods.deep.candidates import SIDE
from whatwhere.methods.deep.detector.graph import sampled
from whatwhere.methods.deep.features.views import CROP_SOURCE
from whatwhere.methods.deep.graph import DeepGraph, grid_of
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.model.calibration import Calibration
from whatwhere.model.decision import EVEN, DecisionRule, share_below
from whatwhere.model.predictor import Predictor
from whatwhere.networks import dinov2_portable
from whatwhere.networks.loading import runs_on_onnx
from whatwhere.networks.portable import OPSET, PortableGraph, Tensor
from whatwhere.networks.precision import Precision
from whatwhere.networks.weights import find_weights
from whatwhere.version import __version__

MOST_TOKENS = 12_000
"""All of a picture's windows pass at once, so more would take gigabytes."""

MOST_BYTES = 1_900_000_000
"""One ONNX file holds at most 2 GB."""

MASK_SIDE = 512
"""An ignored area that was painted is kept at this size."""

_Outputs = dict[str, tuple[Tensor, int, list[int | str]]]


def exportable(predictor: Predictor) -> DeepParameters:
    """The model's parameters, or an error that says why it has no ONNX file."""
    parameters, settings = predictor.parameters, predictor.method.settings
    if not isinstance(parameters, DeepParameters):
        reason = f"it is of the method {predictor.method.name}. Train one with --method deep"
    elif predictor.classes and parameters.detector is None:
        reason = (
            "it has no detector, as it is from an earlier whatwhere or had teaching switched off. "
            "Train it again"
        )
    elif predictor.sizes.limits:
        reason = (
            "the file cannot follow --size, and would reject parts that the model passes. Export "
            "a model without limits, and apply them to the file's boxes"
        )
    elif not runs_on_onnx(settings.backbone, "cpu"):
        reason = f"its backbone {settings.backbone} is no DINOv2. Train with the default one"
    elif settings.tokens > MOST_TOKENS:
        reason = f"it sees more than {MOST_TOKENS:,} tokens. Train with fewer"
    else:
        return parameters
    raise WhatwhereError(f"The model cannot be exported: {reason}.")


def build_file(predictor: Predictor, *, float32: bool) -> bytes:
    """The serialised model. Unless ``float32``, it multiplies as precisely as training did."""
    parameters, settings = exportable(predictor), predictor.method.settings
    weights, trained = find_weights(settings.backbone), predictor.describe_key["precision"]
    exact = float32 or trained not in tuple(Precision)
    graph = PortableGraph(weights.load(), Precision.FLOAT32 if exact else Precision(str(trained)))
    image, ignored = Tensor(graph, "image"), predictor.extractor.ignored
    size = image.op("Shape").cut(0, 2).as_float()
    grid = grid_of(size, settings)
    target = grid * weights.config["patch_size"]
    planes = detail = _blanked(dinov2_portable.scaled(image, size, target), ignored, size, target)
    if parameters.namer:
        finer = (target * CROP_SOURCE**0.5).op("Round").op("Min", size)
        detail = _blanked(dinov2_portable.scaled(image, size, finer), ignored, size, finer)
    deep = DeepGraph(planes, detail, grid, weights, parameters)

    ranges = planes.reduce("Max", 1, 2) - planes.reduce("Min", 1, 2)
    shows = (ranges.reduce("Max", 0) > BLANK_LEVELS + 0.5).as_float()
    unusual = image.constant(0)
    if deep.anomalies and len(predictor.negative_anomaly_scores):
        unusual = _share_below(
            deep.anomaly_score(deep.anomalies), predictor.negative_anomaly_scores
        )
    if predictor.classes:
        kept = _kept(ignored, size, target) if ignored else None
        scores, boxes, box_scores, labels, masks = _answers(deep, predictor, shows, kept)
    else:
        shapes = (0,), (0, 4), (0,), (0,), (0, SIDE, SIDE)
        scores, boxes, box_scores, labels, masks = (
            image.constant(np.zeros(n, "f4")) for n in shapes
        )
    outputs: _Outputs = {
        "scores": (scores, TensorProto.FLOAT, [len(predictor.classes)]),
        "boxes": (boxes * size.take([1, 0, 1, 0]), TensorProto.FLOAT, ["n", 4]),
        "box_scores": (box_scores, TensorProto.FLOAT, ["n"]),
        "box_labels": (labels.as_int(), TensorProto.INT64, ["n"]),
        "masks": (masks, TensorProto.FLOAT, ["n", SIDE, SIDE]),
        "unusual": (unusual.op("Max", 1 - shows), TensorProto.FLOAT, []),
    }
    if sum(len(constant.raw_data) for constant in graph.constants) > MOST_BYTES:
        raise WhatwhereError(
            "The model cannot be exported: its backbone is too large for one file."
        )
    return _serialised(graph, outputs, predictor)


def _answers(
    deep: DeepGraph, predictor: Predictor, shows: Tensor, kept: Tensor | None
) -> tuple[Tensor, ...]:
    """The picture's scores, and the boxes, scores, classes and masks of the objects that are found.

    Args:
        shows: 0 for a blank picture, and else 1.
        kept: 0 in the ignored area, and else 1.
    """
    logits, rule, found = deep.logits(), predictor.rule, deep.detections
    scores = _calibrated(logits, predictor.calibration) * shows
    given = _given(scores, rule) * shows
    if math.isfinite(rule.ood_limit):
        ood_score = deep.ood_scores().take(logits.op("ArgMax", keepdims=0))
        given *= 1 - (ood_score > rule.ood_limit).as_float()
    sure, labels, counts = deep.named(given)
    sure *= scores.take(labels)
    if predictor.min_score is not None:
        counts = sure > predictor.min_score
    if kept:
        seen = sampled(kept.expand(0).expand(0), found.boxes, 8, "nearest")
        counts = counts.op("And", seen.reduce("Max", 1, 2) > 0)
    ranked, order = sure.best_first()
    counts = counts.take(order)
    order, ranked = (one.op("Compress", counts, axis=0) for one in (order, ranked))
    return scores, found.boxes.take(order), ranked, labels.take(order), found.masks.take(order)


def _share_below(value: Tensor, ordered: Floats) -> Tensor:
    """``share_below``, as a line through some of its points."""
    beyond = (np.ptp(ordered) or 1) * np.geomspace(0.01, 30, 40)
    knots = np.unique(np.r_[ordered[0] - beyond, ordered, ordered[-1] + beyond].astype(np.float32))
    shares = np.array([share_below(knot, ordered) for knot in knots.tolist()], np.float32)
    passed = ((value - knots[:-1]) / np.diff(knots)).op("Clip", 0, 1)
    return (passed * np.diff(shares)).reduce("Sum", 0) + float(shares[0])


def _blanked(planes: Tensor, ignored: IgnoredArea | None, size: Tensor, target: Tensor) -> Tensor:
    if not ignored:
        return planes
    kept = _kept(ignored, size, target)
    mean = (planes * kept).reduce("Sum", 1, 2, keep=True) / (kept.reduce("Sum", 0, 1) + 1e-6)
    return (planes - mean) * kept + mean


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
        "unusual_limit": rule.held_from,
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
    """(classes,) of 0 and 1, as ``DecisionRule.decide`` before its limit on the OOD score."""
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
