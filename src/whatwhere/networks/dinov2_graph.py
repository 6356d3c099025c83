"""DINOv2's forward pass as an ONNX graph, built from its Hugging Face weights.

Inputs are ``patches`` (tokens, 3·patch²) and ``positions`` (1 + tokens, width), so one graph serves
every grid. Outputs are ``tokens`` (1 + tokens, width), the class token first, and
``qkv`` (1 + tokens, 3·width), the last block's queries, keys and values.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.networks.graph import Graph
from whatwhere.networks.precision import Precision


def build_graph(weights: Arrays, config: Mapping[str, Any], precision: Precision) -> bytes:
    """The serialised model."""
    graph, first = Graph(weights, precision), np.array([0], np.int64)
    x = graph.node("Unsqueeze", embed_patches(graph, "patches"), first)
    x = graph.node("Concat", weights["embeddings.cls_token"], x, axis=1)
    tokens, qkv = encode(graph, graph.node("Add", x, "positions"), config)
    outputs = {"qkv": qkv, "tokens": tokens}
    return graph.serialise(
        dict.fromkeys(("patches", "positions"), (np.float32, (None, None))),
        {name: graph.node("Squeeze", value, first) for name, value in outputs.items()},
    )


def embed_patches(graph: Graph, patches: str) -> str:
    """(..., width) from (..., 3·patch²)."""
    kernel, bias = graph.parameters("embeddings.patch_embeddings.projection")
    return graph.linear(patches, kernel.reshape(len(kernel), -1), bias, exact=True)


def encode(graph: Graph, x: str, config: Mapping[str, Any]) -> tuple[str, str]:
    """The blocks, on (batch, 1 + tokens, width): their output, and the last one's ``qkv``."""
    qkv = ""
    for layer in range(config["num_hidden_layers"]):
        x, qkv = _block(graph, x, f"encoder.layer.{layer}", config)
    return graph.norm(x, *graph.parameters("layernorm"), config["layer_norm_eps"]), qkv


def _block(graph: Graph, x: str, at: str, config: Mapping[str, Any]) -> tuple[str, str]:
    """One transformer block: its output, and its queries, keys and values."""
    width, epsilon = config["hidden_size"], config["layer_norm_eps"]
    projections = [f"{at}.attention.attention.{part}" for part in ("query", "key", "value")]
    qkv = graph.normed_linear(x, f"{at}.norm1", epsilon, *projections)
    queries, keys, values = (graph.columns(qkv, i * width, (i + 1) * width) for i in range(3))
    mixed = graph.attention(queries, keys, values, config["num_attention_heads"], width)
    x = _residual(graph, x, mixed, f"{at}.attention.output.dense", f"{at}.layer_scale1", False)
    if config.get("use_swiglu_ffn"):
        both = graph.normed_linear(x, f"{at}.norm2", epsilon, f"{at}.mlp.weights_in")
        half = len(graph.weights[f"{at}.mlp.weights_in.bias"]) // 2
        gate, up = graph.columns(both, 0, half), graph.columns(both, half, 2 * half)
        hidden = graph.node("Mul", graph.node("Mul", gate, graph.node("Sigmoid", gate)), up)
        last = f"{at}.mlp.weights_out"
    else:
        hidden = graph.gelu(graph.normed_linear(x, f"{at}.norm2", epsilon, f"{at}.mlp.fc1"))
        last = f"{at}.mlp.fc2"
    exact = graph.precision is Precision.MIXED
    return _residual(graph, x, hidden, last, f"{at}.layer_scale2", exact), qkv


def _residual(graph: Graph, x: str, branch: str, layer: str, layer_scale: str, exact: bool) -> str:
    weight, bias = graph.parameters(layer)
    scale = graph.weights[f"{layer_scale}.lambda1"]
    scaled = graph.linear(branch, weight * scale[:, None], bias * scale, exact=exact)
    return graph.node("Add", x, scaled)
