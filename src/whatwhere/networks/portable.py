"""ONNX graphs of standard operators alone, which any runtime takes, written as arithmetic."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from whatwhere.arrays import Floats
from whatwhere.networks.graph import Graph

OPSET = 18


class PortableGraph(Graph):
    """Spells out what ``Graph`` leaves to ONNX Runtime's own operators, which fuses most again."""

    opset = OPSET

    def attention(self, queries: str, keys: str, values: str, heads: int, width: int) -> str:
        def split(x: str, *order: int) -> str:
            return self.node("Transpose", self.reshape(x, 0, 0, heads, -1), perm=order)

        queries = self.node("Mul", queries, np.float32((width / heads) ** -0.5))
        products = self.node("MatMul", split(queries, 0, 2, 1, 3), split(keys, 0, 2, 3, 1))
        mixed = self.node("MatMul", self.node("Softmax", products), split(values, 0, 2, 1, 3))
        return self.reshape(self.node("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, width)

    def gelu(self, x: str) -> str:
        value = Tensor(self, x)
        return (value * ((value / 2**0.5).op("Erf") + 1) * 0.5).name

    def _quantised_product(self, x: str, levels: Any, step: Floats, bias: Floats) -> str:
        quantised, scale, zero = self.nodes_of("DynamicQuantizeLinear", 3, x)
        product = Tensor(self, self.node("MatMulInteger", quantised, levels, zero)).as_float()
        return (product * (Tensor(self, scale) * step) + bias).name


@dataclass(frozen=True)
class Tensor:
    """A node's output. Numbers in its arithmetic are float32, and lists are int64."""

    graph: Graph
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        """An operator with this as its first input."""
        return self._node(kind, self, *others, **attributes)

    def constant(self, values: Any) -> "Tensor":
        """In the same graph."""
        return self._node("Identity", values)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> "Tensor":
        return self._node("Sub", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self._node("Div", other, self)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self.op("Greater", other)

    def take(self, indices: Any, axis: int = 0) -> "Tensor":
        return self.op(
            "Gather", np.int64(indices) if isinstance(indices, int) else indices, axis=axis
        )

    def cut(self, start: int, stop: int, axis: int = 0) -> "Tensor":
        return self.op("Slice", [start], [stop], [axis])

    def expand(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", [axis])

    def permute(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=order)

    def reshape(self, *shape: "int | Tensor") -> "Tensor":
        """A length may be a float tensor of one axis."""
        return self.op("Reshape", self.sizes(*shape))

    def sizes(self, *shape: "int | Tensor") -> "Tensor":
        """Those lengths as one int64 tensor."""
        parts = [[n] if isinstance(n, int) else n.as_int() for n in shape]
        return self._node("Concat", *parts, axis=0)

    def reduce(self, kind: str, *axes: int, keep: bool = False) -> "Tensor":
        """``Sum``, ``Mean``, ``Max``, ``Min`` or ``Prod``."""
        return self.op(f"Reduce{kind}", list(axes), keepdims=int(keep))

    def unit(self) -> "Tensor":
        """Of length 1 along the last axis."""
        return self / (self * self).reduce("Sum", -1, keep=True).op("Sqrt").op("Max", 1e-12)

    def best_first(self, count: "Tensor | int | None" = None) -> tuple["Tensor", "Tensor"]:
        """The highest ``count`` values along the last axis, or all of one, and their places."""
        wanted = self.op("Shape") if count is None else self.sizes(count)
        values, places = self.graph.nodes_of("TopK", 2, self.name, wanted.name)
        return Tensor(self.graph, values), Tensor(self.graph, places)

    def counting(self) -> "Tensor":
        """0, 1, 2 … up to this one number."""
        return self._node("Range", 0.0, self.reduce("Sum", 0), 1.0)

    def as_float(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.FLOAT)

    def as_int(self) -> "Tensor":
        return self.op("Cast", to=TensorProto.INT64)

    def _node(self, kind: str, *inputs: Any, **attributes: Any) -> "Tensor":
        return Tensor(self.graph, self.graph.node(kind, *map(_operand, inputs), **attributes))


def _operand(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.name
    if isinstance(value, str | np.ndarray | np.generic):
        return value
    return np.array(value, np.int64 if isinstance(value, list) else np.float32)
