"""DINOv2's forward pass as an ONNX graph, built from its Hugging Face weights.

Inputs are ``patches`` (tokens, 3·patch²) and ``positions`` (1 + tokens, width), so one graph serves
every grid. Outputs are ``tokens`` (1 + tokens, width), the class token first, and
``qkv`` (1 + tokens, 3·width), the last block's queries, keys and values.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from whatwhere.arrays import Arrays, Floats

CONTRIB = "com.microsoft"

# Without VNNI, x86 adds two 8-bit products in 16 bits: 2 · 255 · 63 is the most that fits.
INT8_WEIGHT_RANGE = 63


class _Graph:
    """Collects nodes and constants. Each call adds a node and returns its output's name."""

    def __init__(self, weights: Arrays, epsilon: float, int8: bool) -> None:
        self.weights, self.epsilon, self.int8 = weights, epsilon, int8
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, op: str, *inputs: str | NDArray[Any], name: str = "", **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = name or f"{op}{len(self.nodes)}"
        # ONNX Runtime 1.21 names a fused node after its parts, and refuses two of one name.
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def constant(self, values: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name

    def parameters(self, *layers: str) -> tuple[Floats, Floats]:
        """The weights and biases of layers that share an input, stacked."""
        weight, bias = (
            np.concatenate([self.weights[f"{layer}.{part}"] for layer in layers])
            for part in ("weight", "bias")
        )
        return weight, bias

    def norm(self, x: str, scale: Floats, shift: Floats, name: str = "") -> str:
        return self.node("LayerNormalization", x, scale, shift, epsilon=self.epsilon, name=name)

    def linear(self, x: str, weight: Floats, bias: Floats, exact: bool = False) -> str:
        if exact or not self.int8:
            return self.node("Add", self.node("MatMul", x, weight.T), bias)
        step = np.maximum(np.abs(weight).max(axis=1), 1e-12) / INT8_WEIGHT_RANGE
        levels = np.round(weight.T / step).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", x, levels, step, "", bias, domain=CONTRIB)

    def normed_linear(self, x: str, norm: str, *layers: str) -> str:
        """Layer norm, then a linear layer.

        Eight bits are spread over the whole input, so a few large channels would starve the rest.
        Half of the norm's gain, in the log, therefore moves into the weights (as in SmoothQuant,
        Xiao et al. 2023), and its shift into the bias.
        """
        gain, shift = self.parameters(norm)
        weight, bias = self.parameters(*layers)
        kept = np.sqrt(np.maximum(np.abs(gain), 1e-6))
        x = self.norm(x, kept, np.zeros_like(shift))
        return self.linear(x, weight * (gain / kept), bias + weight @ shift)

    def residual(self, x: str, branch: str, layer: str, layer_scale: str) -> str:
        weight, bias = self.parameters(layer)
        scale = self.weights[f"{layer_scale}.lambda1"]
        return self.node("Add", x, self.linear(branch, weight * scale[:, None], bias * scale))


def _block(graph: _Graph, x: str, at: str, config: Mapping[str, Any]) -> tuple[str, str]:
    """One transformer block: its output, and its queries, keys and values."""
    width = config["hidden_size"]
    projections = [f"{at}.attention.attention.{part}" for part in ("query", "key", "value")]
    qkv = graph.normed_linear(x, f"{at}.norm1", *projections)
    parts = [_columns(graph, qkv, i * width, (i + 1) * width) for i in range(3)]
    heads = config["num_attention_heads"]
    mixed = graph.node("MultiHeadAttention", *parts, num_heads=heads, domain=CONTRIB)
    x = graph.residual(x, mixed, f"{at}.attention.output.dense", f"{at}.layer_scale1")
    if config.get("use_swiglu_ffn"):
        both = graph.normed_linear(x, f"{at}.norm2", f"{at}.mlp.weights_in")
        half = len(graph.weights[f"{at}.mlp.weights_in.bias"]) // 2
        gate, up = _columns(graph, both, 0, half), _columns(graph, both, half, 2 * half)
        hidden = graph.node("Mul", graph.node("Mul", gate, graph.node("Sigmoid", gate)), up)
        last = f"{at}.mlp.weights_out"
    else:
        hidden = graph.node("Gelu", graph.normed_linear(x, f"{at}.norm2", f"{at}.mlp.fc1"))
        last = f"{at}.mlp.fc2"
    return graph.residual(x, hidden, last, f"{at}.layer_scale2"), qkv


def _columns(graph: _Graph, x: str, start: int, stop: int) -> str:
    return graph.node("Slice", x, np.array([start]), np.array([stop]), np.array([-1]))


def build_graph(weights: Arrays, config: Mapping[str, Any], *, int8: bool) -> bytes:
    """The serialised model. With ``int8``, the blocks' linear layers multiply in eight bits."""
    graph = _Graph(weights, config["layer_norm_eps"], int8)
    kernel, bias = graph.parameters("embeddings.patch_embeddings.projection")
    x = graph.linear("patches", kernel.reshape(len(kernel), -1), bias, exact=True)
    x = graph.node("Unsqueeze", x, np.array([0]))
    x = graph.node("Concat", weights["embeddings.cls_token"], x, axis=1)
    x = graph.node("Add", x, "positions")
    outputs = {}
    for layer in range(config["num_hidden_layers"]):
        x, outputs["qkv"] = _block(graph, x, f"encoder.layer.{layer}", config)
    outputs["tokens"] = graph.norm(x, *graph.parameters("layernorm"))
    for name, value in outputs.items():
        graph.node("Squeeze", value, np.array([0]), name=name)

    def declare(*names: str) -> list[Any]:
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, None]) for n in names]

    body = helper.make_graph(
        graph.nodes, "dinov2", declare("patches", "positions"), declare(*outputs), graph.constants
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid(CONTRIB, 1)]
    return bytes(helper.make_model(body, opset_imports=opsets, ir_version=9).SerializeToString())
