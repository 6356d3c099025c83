"""DINOv2 (Oquab et al., 2023) on ONNX Runtime, one picture and one thread at a time."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np

from whatwhere.arrays import Floats, Pixels
from whatwhere.networks.backbone import Features, summary_attention
from whatwhere.networks.precision import Precision
from whatwhere.networks.quantisation import cached_graph
from whatwhere.networks.sessions import start_session
from whatwhere.networks.weights import Weights

_POSITIONS = "embeddings.position_embeddings"


class Dinov2:
    """Any size of DINOv2. Unless it is only being tried, its graph is kept in the cache."""

    def __init__(self, weights: Weights, precision: Precision, *, keep: bool = True) -> None:
        def build() -> bytes:
            from whatwhere.networks.dinov2_graph import build_graph

            return build_graph(weights.load(), weights.config, precision)

        self._weights = weights
        self.patch: int = weights.config["patch_size"]
        with weights.reading("DINOv2"):
            self._trained_positions = weights.load(_POSITIONS)[_POSITIONS][0]
            graph = cached_graph(weights, precision, build) if keep else build()
        self._session = start_session(graph)
        self._positions = functools.lru_cache(8)(self._interpolate_positions)

    def __call__(self, pictures: Sequence[Pixels]) -> list[Features]:
        return [self._features(pixels) for pixels in pictures]

    def _features(self, pixels: Pixels) -> Features:
        rows, columns = (side // self.patch for side in pixels.shape[:2])
        squares = pixels.reshape(rows, self.patch, columns, self.patch, 3).transpose(0, 2, 4, 1, 3)
        patches = squares.astype(np.float32, order="C").reshape(rows * columns, 3, -1)
        patches *= self._weights.gain[:, None]
        patches += self._weights.offset[:, None]
        inputs = {
            "patches": patches.reshape(rows * columns, -1),
            "positions": self._positions(rows, columns),
        }
        tokens, qkv = self._session.run(["tokens", "qkv"], inputs)
        queries, keys, _ = np.split(qkv, 3, axis=1)
        heads = self._weights.config["num_attention_heads"]
        return Features(
            tokens=tokens[1:].reshape(rows, columns, -1),
            keys=keys[1:].reshape(rows, columns, -1),
            attention=summary_attention(queries[0], keys[1:], heads).reshape(rows, columns),
            summary=tokens[0],
        )

    def _interpolate_positions(self, rows: int, columns: int) -> Floats:
        """(1 + rows · columns, width), bicubic from the square grid that was trained."""
        first, grid = self._trained_positions[:1], self._trained_positions[1:]
        side = round(len(grid) ** 0.5)
        down, across = (
            cv2.resize(np.eye(side, dtype=np.float32), (side, size), interpolation=cv2.INTER_CUBIC)
            for size in (rows, columns)
        )
        resized = across @ (down @ grid.reshape(side, -1)).reshape(rows, side, -1)
        return np.concatenate([first, resized.reshape(rows * columns, -1)])
