"""The network's layers in NumPy, each of which records how to pass a gradient back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.deep.detector.network import CELLS


@dataclass
class Value:
    """A (height, width, channels) map, and the loss's gradient by it. An input needs none."""

    data: Floats
    gradient: Floats | None = None
    is_input: bool = False

    def receive(self, gradient: Floats) -> None:
        self.gradient = gradient if self.gradient is None else self.gradient + gradient


class Tape:
    """``Layers`` for one pass forwards, and one back."""

    def __init__(self, weights: Arrays) -> None:
        self._weights = weights
        self._gradients: Arrays = {}
        self._steps: list[tuple[Value, Callable[[Floats], None]]] = []

    def backward(self) -> Arrays:
        """The gradient by each weight, once the outputs have received theirs."""
        # The steps refer to the tape, so their arrays would else wait for the garbage collector.
        while self._steps:
            value, step = self._steps.pop()
            assert value.gradient is not None
            step(value.gradient)
        return self._gradients

    def conv(self, x: Value, name: str, dilation: int = 1) -> Value:
        kernel, shape = self._weights[name], (*x.data.shape[:2], -1)
        side = len(kernel)
        strips = _strips(x.data, side, dilation)

        def back(gradient: Floats) -> None:
            rows = gradient.reshape(len(strips[0]), -1)
            by_kernel = np.stack([strip.T @ rows for strip in strips])
            self._gradients[name] = by_kernel.reshape(kernel.shape)
            self._gradients[f"{name}.bias"] = np.ones(len(rows), rows.dtype) @ rows
            if not x.is_input:
                turned = kernel[::-1, ::-1].transpose(0, 1, 3, 2)
                x.receive(_correlated(_strips(gradient, side, dilation), turned).reshape(shape))

        out = _correlated(strips, kernel)
        out += self._weights[f"{name}.bias"]
        return self._record(out.reshape(shape), back)

    def relu(self, x: Value) -> Value:
        return self._record(np.maximum(x.data, 0), lambda own: x.receive(own * (x.data > 0)))

    def add(self, x: Value, y: Value) -> Value:
        def back(gradient: Floats) -> None:
            x.receive(gradient)
            y.receive(gradient)

        return self._record(x.data + y.data, back)

    def enlarge(self, x: Value) -> Value:
        down, across = map(_enlarging, x.data.shape[:2])
        return self._record(
            _resampled(down, across, x.data),
            lambda own: x.receive(_resampled(down.T, across.T, own)),
        )

    def _record(self, data: Floats, back: Callable[[Floats], None]) -> Value:
        self._steps.append((value := Value(data), back))
        return value


def _strips(x: Floats, side: int, dilation: int) -> list[Floats]:
    """For each row of a kernel, the (pixels, side · channels) that it sees. They share memory."""
    height, width, channels = x.shape
    if side == 1:
        return [x.reshape(-1, channels)]
    strips = np.zeros((height + 2 * dilation, width, side, channels), x.dtype)
    inner = strips[dilation:-dilation]
    inner[:, dilation:, 0], inner[:, :, 1] = x[:, :-dilation], x
    inner[:, :-dilation, 2] = x[:, dilation:]
    return [strips[row * dilation :][:height].reshape(height * width, -1) for row in range(side)]


def _correlated(strips: list[Floats], kernel: Floats) -> Floats:
    rows = kernel.reshape(len(kernel), -1, kernel.shape[3])
    out = strips[0] @ rows[0]
    for strip, row in zip(strips[1:], rows[1:], strict=True):
        out += strip @ row
    return np.asarray(out)


@lru_cache(64)
def _enlarging(tokens: int) -> Floats:
    """(cells, tokens) weights of bilinear scaling."""
    return np.asarray(cv2.resize(np.eye(tokens, dtype=np.float32), (tokens, tokens * CELLS)))


def _resampled(down: Floats, across: Floats, x: Floats) -> Floats:
    wide = across @ x
    return np.asarray(down @ wide.reshape(len(x), -1)).reshape(len(down), *wide.shape[1:])
