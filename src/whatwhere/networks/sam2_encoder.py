"""SAM 2's image encoder (Ravi et al., 2024) as an ONNX graph, for pictures of any shape.

Tokens are kept in Z-order within each square of 32 pixels. Pooling and the small windows of the
first two stages are then reshapes, and the large windows are one gather each.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from whatwhere.arrays import Arrays, Floats, Ints
from whatwhere.networks.graph import CONTRIB, Graph
from whatwhere.networks.precision import Precision

SIDE_STEP = 32
"""A picture's sides are multiples of this, the stride of the last stage."""

STAGES = 4
_BACKBONE = "vision_encoder.backbone"


def z_order(rows: int, columns: int, stage: int) -> Ints:
    """Each token's place in that order, on the grid of a stage (0 to 3).

    ``rows`` and ``columns`` count squares of 32 pixels.
    """
    places = np.arange(rows * columns).reshape(rows, columns)
    for _ in range(STAGES - 1 - stage):
        quarters = np.tile([[0, 1], [2, 3]], places.shape)
        places = 4 * places.repeat(2, axis=0).repeat(2, axis=1) + quarters
    return places


class EncoderInputs:
    """What the graph needs beside the pixels, which depends only on the picture's shape."""

    def __init__(self, weights: Arrays, config: Mapping[str, Any]) -> None:
        self._background = weights[f"{_BACKBONE}.pos_embed"][0].transpose(1, 2, 0)
        self._window = weights[f"{_BACKBONE}.pos_embed_window"][0].transpose(1, 2, 0)
        self._sides = config["window_size_per_stage"]
        self.for_shape = lru_cache(4)(self._for_shape)

    def _for_shape(self, rows: int, columns: int) -> Arrays:
        order = np.argsort(z_order(rows, columns, 0), axis=None)
        inputs = {"order": order, "positions": self._positions(rows, columns)[order]}
        for stage in (2, 3):
            places, side = z_order(rows, columns, stage), self._sides[stage]
            # One past the last token stands for the padding.
            pads = [(0, -length % side) for length in places.shape]
            padded = np.pad(places, pads, constant_values=places.size)
            windows = padded.reshape(-1, side, padded.shape[1] // side, side).swapaxes(1, 2)
            inputs[f"windows{stage}"] = windows.reshape(-1, side * side)
            inputs[f"merge{stage}"] = np.argsort(windows, axis=None)[: places.size]
        return inputs

    def _positions(self, rows: int, columns: int) -> Floats:
        known, (height, width) = len(self._background), (8 * rows, 8 * columns)
        down, across = (
            cv2.resize(np.eye(known, dtype=np.float32), (known, n), interpolation=cv2.INTER_CUBIC)
            for n in (height, width)
        )
        smooth = across @ (down @ self._background.reshape(known, -1)).reshape(height, known, -1)
        return np.reshape(smooth + np.tile(self._window, (rows, columns, 1)), (height * width, -1))


def build_encoder(weights: Arrays, config: Mapping[str, Any], precision: Precision) -> bytes:
    """From (1, 3, height, width) ``pixels`` to the decoder's features, each (tokens, width).

    ``stride16``, ``stride8`` and ``stride4`` have a token for each square of so many pixels.
    """
    graph, widths = Graph(weights, precision), config["embed_dim_per_stage"]
    kernel, bias = graph.parameters(f"{_BACKBONE}.patch_embed.projection")
    x = graph.node("Conv", "pixels", kernel, bias, strides=[4, 4], pads=[3] * 4)
    x = graph.node("Transpose", graph.reshape(x, widths[0], -1))
    x = graph.node("Add", graph.node("Gather", x, "order"), "positions")
    stages, number = [], 0
    for stage, blocks in enumerate(config["blocks_per_stage"]):
        for block in range(blocks):
            x = _block(graph, x, number, stage, stage > 0 and block == 0, config)
            number += 1
        stages.append(x)
    indices = {"order": 1, "windows2": 2, "merge2": 1, "windows3": 2, "merge3": 1}
    inputs = {"pixels": (np.float32, (1, 3, None, None)), "positions": (np.float32, (None, None))}
    whole = {name: (np.int64, (None,) * axes) for name, axes in indices.items()}
    return graph.serialise({**inputs, **whole}, _neck(graph, stages))


def _block(
    graph: Graph, x: str, number: int, stage: int, pools: bool, config: Mapping[str, Any]
) -> str:
    """The first block of a stage ``pools`` its queries, in the windows of the stage before."""
    at, epsilon = f"{_BACKBONE}.blocks.{number}", config["layer_norm_eps"]
    width, heads = (
        config[key][stage] for key in ("embed_dim_per_stage", "num_attention_heads_per_stage")
    )
    layers = [f"{at}.attn.qkv", *[f"{at}.proj"] * pools]
    parts = graph.normed_parts(x, f"{at}.layer_norm1", epsilon, 3 + pools, *layers)
    if pools:
        axis = np.array([1], np.int64)
        parts[0], x = (
            graph.node("ReduceMax", graph.reshape(parts[i], -1, 4, width), axis, keepdims=0)
            for i in (0, 3)
        )
    of_keys = stage - pools
    area = config["window_size_per_stage"][of_keys] ** 2
    merge = None
    if number in config["global_attention_blocks"]:
        windows = [graph.reshape(part, 1, -1, width) for part in parts]
    elif of_keys < 2:
        areas = (area // 4 if pools else area, area, area)
        windows = [graph.reshape(parts[i], -1, areas[i], width) for i in range(3)]
    else:
        # The original pads with zeros before its linear layer, so padding holds that one's bias.
        paddings = graph.weights[f"{at}.attn.qkv.bias"].reshape(3, 1, width)
        merge, windows = f"merge{stage}", []
        for i, grid in enumerate((stage, of_keys, of_keys)):
            padded = graph.node("Concat", parts[i], paddings[i], axis=0)
            windows.append(graph.node("Gather", padded, f"windows{grid}"))
    mixed = graph.node("MultiHeadAttention", *windows, num_heads=heads, domain=CONTRIB)
    mixed = graph.reshape(mixed, -1, width)
    if merge:
        mixed = graph.node("Gather", mixed, merge)
    x = graph.node("Add", x, graph.linear(mixed, *graph.parameters(f"{at}.attn.proj")))
    hidden = graph.normed_linear(x, f"{at}.layer_norm2", epsilon, f"{at}.mlp.proj_in")
    exact = graph.precision is Precision.MIXED
    last = graph.linear(
        graph.node("Gelu", hidden), *graph.parameters(f"{at}.mlp.proj_out"), exact=exact
    )
    return graph.node("Add", x, last)


def _neck(graph: Graph, stages: list[str]) -> dict[str, str]:
    """The feature pyramid, with the decoder's first linear layers folded into it."""

    def pointwise(layer: str) -> tuple[Floats, Floats]:
        weight, bias = graph.parameters(layer)
        return weight[:, :, 0, 0], bias

    laterals = [pointwise(f"vision_encoder.neck.convs.{STAGES - 1 - n}") for n in range(STAGES)]
    outputs = {}
    for stage, name in enumerate(("stride4", "stride8")):
        (weight, bias), (narrow, offset) = laterals[stage], pointwise(f"mask_decoder.conv_s{stage}")
        outputs[name] = graph.linear(
            stages[stage], narrow @ weight, narrow @ bias + offset, exact=True
        )
    weight, bias = laterals[2]
    width, bias = len(bias), bias + graph.weights["no_memory_embedding"].ravel()
    fine = graph.reshape(graph.linear(stages[2], weight, bias, exact=True), -1, 4, width)
    coarse = graph.reshape(graph.linear(stages[3], *laterals[3], exact=True), -1, 1, width)
    return outputs | {"stride16": graph.reshape(graph.node("Add", fine, coarse), -1, width)}
