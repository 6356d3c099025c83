"""Builds an ONNX graph node by node, from a network's weights."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from whatwhere.arrays import Arrays, Floats
from whatwhere.networks.precision import Precision

CONTRIB = "com.microsoft"

# Without VNNI, x86 adds two 8-bit products in 16 bits: 2 · 255 · 63 is the most that fits.
INT8_WEIGHT_RANGE = 63


class Graph:
    """Collects nodes and constants. Each call adds a node and returns its output's name."""

    opset = 20

    def __init__(self, weights: Arrays, precision: Precision = Precision.FLOAT32) -> None:
        self.weights, self.precision = weights, precision
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names: dict[object, str] = {}

    def node(
        self, op: str, *inputs: str | NDArray[Any] | np.generic, name: str = "", **attributes: Any
    ) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = name or f"{op}{len(self.nodes)}"
        # ONNX Runtime 1.21 names a fused node after its parts, and refuses two of one name.
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def nodes_of(self, op: str, outputs: int, *inputs: str, **attributes: Any) -> list[str]:
        """A node with several outputs."""
        name = self.node(op, *inputs, **attributes)
        self.nodes[-1].output.extend(f"{name}_{number}" for number in range(1, outputs))
        return list(self.nodes[-1].output)

    def constant(self, values: NDArray[Any] | np.generic) -> str:
        """Equal ones are kept once, so a network that runs twice has one set of weights."""
        array = np.asarray(values, order="C")
        key = (
            array.dtype.str,
            array.shape,
            hashlib.sha1(array.tobytes(), usedforsecurity=False).digest(),
        )
        if key not in self._names:
            self._names[key] = f"constant{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]

    def parameters(self, *layers: str) -> tuple[Floats, Floats]:
        """The weights and biases of layers that share an input, stacked."""
        weight, bias = (
            np.concatenate([self.weights[f"{layer}.{part}"] for layer in layers])
            for part in ("weight", "bias")
        )
        return weight, bias

    def reshape(self, x: str, *shape: int) -> str:
        """A 0 keeps the length of that axis."""
        return self.node("Reshape", x, np.array(shape, np.int64))

    def columns(self, x: str, start: int, stop: int, axis: int = -1) -> str:
        return self.node("Slice", x, *(np.array([n], np.int64) for n in (start, stop, axis)))

    def norm(self, x: str, scale: Floats, shift: Floats, epsilon: float) -> str:
        return self.node("LayerNormalization", x, scale, shift, epsilon=epsilon)

    def linear(self, x: str, weight: Floats, bias: Floats, *, exact: bool = False) -> str:
        """x · weightᵀ + bias, in eight bits unless the graph or this layer is exact."""
        if exact or self.precision is Precision.FLOAT32:
            return self.node("Add", self.node("MatMul", x, weight.T), bias)
        step = np.maximum(np.abs(weight).max(axis=1), 1e-12) / INT8_WEIGHT_RANGE
        levels = np.round(weight.T / step).astype(np.int8)
        return self._quantised_product(x, levels, step, bias)

    def _quantised_product(
        self, x: str, levels: NDArray[np.int8], step: Floats, bias: Floats
    ) -> str:
        return self.node("DynamicQuantizeMatMul", x, levels, step, "", bias, domain=CONTRIB)

    def attention(self, queries: str, keys: str, values: str, heads: int, width: int) -> str:
        """Of (batch, tokens, width) inputs."""
        return self.node(
            "MultiHeadAttention", queries, keys, values, num_heads=heads, domain=CONTRIB
        )

    def gelu(self, x: str) -> str:
        return self.node("Gelu", x)

    def normed_linear(self, x: str, norm: str, epsilon: float, *layers: str) -> str:
        """Layer norm, then a linear layer."""
        return self.normed_parts(x, norm, epsilon, 1, *layers)[0]

    def normed_parts(
        self, x: str, norm: str, epsilon: float, parts: int, *layers: str
    ) -> list[str]:
        """The same, with the output in equal parts. For many tokens that beats slicing it.

        Eight bits are spread over the whole input, so a few large channels would starve the rest.
        Half of the norm's gain, in the log, therefore moves into the weights (as in SmoothQuant,
        Xiao et al. 2023), and its shift into the bias.
        """
        gain, shift = self.parameters(norm)
        weight, bias = self.parameters(*layers)
        kept = np.sqrt(np.maximum(np.abs(gain), 1e-6))
        x = self.norm(x, kept, np.zeros_like(shift), epsilon)
        stacked = weight * (gain / kept), bias + weight @ shift
        split = zip(*(np.split(array, parts) for array in stacked), strict=True)
        return [self.linear(x, *part) for part in split]

    def serialise(
        self, inputs: Mapping[str, tuple[type, Sequence[int | None]]], outputs: Mapping[str, str]
    ) -> bytes:
        """The model, from its inputs' types and shapes, and the node behind each output."""
        for name, node in outputs.items():
            self.node("Identity", node, name=name)
        declared = [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
            for n, (kind, shape) in inputs.items()
        ]
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        body = helper.make_graph(self.nodes, "whatwhere", declared, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(body, opset_imports=opsets, ir_version=9)
        return bytes(model.SerializeToString())
