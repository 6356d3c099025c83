"""The detector as ONNX operators: its network, and the step from cells' votes to candidates.

The surest cell names a box. The cells in that box whose votes agree with it are the object: they
give its mask, and the mean of their votes, scores and classes are its own.
"""

from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.methods.deep.candidates import SIDE
from whatwhere.methods.deep.detector.network import (
    CELL_PIXELS,
    CELLS,
    LEAST_CONTRAST,
    LOG_DISTANCES,
    network,
)
from whatwhere.networks.portable import Tensor

LEAST_CELL, SHARE_OF_BEST = 0.12, 0.6
"""A cell names a box from this score or, where none has it, from this share of the best."""

NEAR_A_PEAK = 0.9
"""And only if it has this share of its best neighbour's score."""

SAME_BOX, SAME_OBJECT = 0.4, 0.45
"""The IoU from which the less sure of two boxes drops out, and that from which a vote agrees."""

INSIDE = 0.65
NESTED = 0.4
"""A score is multiplied by the second if its box and a surer one of its class share the first."""

VOTERS = 10
"""Along each side of a box."""

MASK_LEVEL, MASK_VOTE = 0.4, 0.25
"""A mask's edge: at this share of the object's score, or at this IoU of the cells' votes."""

_ANY_NUMBER = 2**31 - 1


class Detections(NamedTuple):
    """(n, 4) boxes in shares of the picture, (n,) scores, (n, classes) logits and masks up to 1."""

    boxes: Tensor
    scores: Tensor
    logits: Tensor
    masks: Tensor


class _Layers:
    """``Layers`` on (1, channels, height, width) maps."""

    def __init__(self, weights: Arrays) -> None:
        self._weights = weights

    def conv(self, x: Tensor, name: str, dilation: int = 1) -> Tensor:
        kernel, bias = self._weights[name].transpose(3, 2, 0, 1), self._weights[f"{name}.bias"]
        pads = [kernel.shape[2] // 2 * dilation] * 4
        return x.op("Conv", kernel, bias, dilations=[dilation] * 2, pads=pads)

    def relu(self, x: Tensor) -> Tensor:
        return x.op("Relu")

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def enlarge(self, x: Tensor) -> Tensor:
        return x.op("Resize", "", np.array([1, 1, CELLS, CELLS], np.float32), mode="linear")


def outputs(weights: Arrays, tokens: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
    """The network's, from (rows, columns, width) unit tokens and planes at the cells' size."""
    centred = planes - planes.reduce("Mean", 1, 2, keep=True)
    deviation = (centred * centred).reduce("Mean", 0, 1, 2).op("Sqrt") + LEAST_CONTRAST
    cells = (centred / deviation).expand(0).op("SpaceToDepth", blocksize=CELL_PIXELS)
    return network(_Layers(weights), tokens.permute(2, 0, 1).expand(0), cells)


def detections(weights: Arrays, tokens: Tensor, planes: Tensor) -> Detections:
    """At least one, the best first. Their number has no limit."""
    votes, classes = outputs(weights, tokens, planes)
    scores, voted = votes.cut(0, 1, 1).op("Sigmoid"), _voted_boxes(votes.cut(1, 5, 1))
    cells = scores.op("Concat", voted, axis=1)
    peaks = _peaks(scores, voted)

    seen = sampled(cells, peaks, VOTERS, "nearest")
    sure, boxes = seen.take(0, 2), seen.cut(1, 5, 2)
    agreement = ious(boxes, peaks.expand(1))
    shares = sure * sure * agreement * (agreement > SAME_OBJECT).as_float() + 1e-12
    shares = (shares / shares.reduce("Sum", 1, keep=True)).expand(1)
    mean = (shares @ seen).take(0, 1)
    box, level = mean.cut(1, 5, 1), mean.take(0, 1)
    consensus = (sure * ious(boxes, box.expand(1))).reduce("Sum", 1) / sure.reduce("Sum", 1)
    logits = (shares @ sampled(classes, peaks, VOTERS, "bilinear")).take(0, 1)

    fine = sampled(cells, box, SIDE, "bilinear")
    on = fine.take(0, 2) / (level.expand(1) * MASK_LEVEL)
    on = on.op("Min", ious(fine.cut(1, 5, 2), box.expand(1)) / MASK_VOTE)
    masks = (on * 2 - 1.5).op("Clip", 0, 1).reshape(-1, SIDE, SIDE)
    sureness, order = _unnested(box, level * consensus.op("Sqrt"), logits).best_first()
    return Detections(box.take(order), sureness, logits.take(order), masks.take(order))


def ious(first: Tensor, second: Tensor) -> Tensor:
    """Of (n, m, 4) boxes, in which n or m may be 1."""
    shared, own, other = _areas(first, second)
    return shared / (own + other - shared + 1e-12)


def _areas(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """That which they share, and their own."""
    (x0, y0, x1, y1), (u0, v0, u1, v1) = ([b.take(n, 2) for n in range(4)] for b in (first, second))
    width, height = x1.op("Min", u1) - x0.op("Max", u0), y1.op("Min", v1) - y0.op("Max", v0)
    return width.op("Relu") * height.op("Relu"), (x1 - x0) * (y1 - y0), (u1 - u0) * (v1 - v0)


def _unnested(boxes: Tensor, scores: Tensor, logits: Tensor) -> Tensor:
    """The scores, lowered for the parts of a surer object, and for groups of surer ones."""
    shared, own, other = _areas(boxes.expand(1), boxes.expand(0))
    labels = logits.op("ArgMax", axis=1, keepdims=0)
    rivals = labels.expand(1).op("Equal", labels).op("And", scores > scores.expand(1))
    nested = (shared > own.op("Min", other) * INSIDE).op("And", rivals).as_float()
    return scores * (1 - nested.reduce("Max", 1) * (1 - NESTED))


def _voted_boxes(logs: Tensor) -> Tensor:
    """(1, 4, height, width) in shares of the picture."""
    shape = logs.op("Shape").as_float()
    height, width = shape.cut(2, 3), shape.cut(3, 4)
    apart = logs.op("Clip", *LOG_DISTANCES).op("Exp") * CELLS
    x, y = width.counting() + 0.5, height.counting().expand(1) + 0.5
    left, top, right, bottom = (apart.cut(side, side + 1, 1) for side in range(4))
    rest = (y - top) / height, (x + right) / width, (y + bottom) / height
    return ((x - left) / width).op("Concat", *rest, axis=1).op("Clip", 0, 1)


def _peaks(scores: Tensor, voted: Tensor) -> Tensor:
    """(n, 4) the boxes of the surest cells, after non-maximum suppression."""
    around = scores.op("MaxPool", kernel_shape=[3, 3], pads=[1] * 4)
    ranks = (scores * (scores > around * NEAR_A_PEAK).as_float()).reshape(1, 1, -1)
    least = (ranks.reduce("Max", 1, 2) * SHARE_OF_BEST).op("Min", LEAST_CELL)
    boxes, overlap = voted.reshape(1, 4, -1).permute(0, 2, 1), np.array([SAME_BOX], np.float32)
    kept = boxes.op("NonMaxSuppression", ranks, [_ANY_NUMBER], overlap, least).take(2, 1)
    return boxes.take(0).take(kept)


def sampled(maps: Tensor, boxes: Tensor, side: int, mode: str) -> Tensor:
    """(n, side², channels) from (1, channels, height, width), on a grid within each box."""
    shares = (np.indices((side, side)).reshape(2, -1).T[:, ::-1].astype(np.float32) + 0.5) / side
    near, far = boxes.cut(0, 2, 1).expand(1), boxes.cut(2, 4, 1).expand(1)
    grid = ((near + (far - near) * shares) * 2 - 1).expand(0)
    return maps.op("GridSample", grid, mode=mode, padding_mode="border").take(0).permute(1, 2, 0)
