"""Eight-bit graphs, each checked against its float self before it is used.

Some networks hide a few huge activations in their blocks' last layers. Eight bits ruin those
networks without any error: ``facebook/dinov2-base`` keeps a cosine of 0.3 to its true tokens.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from whatwhere.arrays import Arrays, Floats, Pixels, unit
from whatwhere.networks.precision import Precision
from whatwhere.networks.weights import STAGE, Weights
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.tensors import digest, digest_file

LEAST_COSINE = 0.95
"""Between a quantised network's tokens and the float ones, in the mean over a test picture."""

TEST_SIDE = 224


def cached_graph(weights: Weights, precision: Precision, build: Callable[[], bytes]) -> bytes:
    """A network's graph, which is built once for each precision."""
    graph = _fetch(weights, precision, lambda: {"graph": np.frombuffer(build(), np.uint8)})
    return graph["graph"].tobytes()


def cached_small_graph(key: str, source: Path, build: Callable[[], bytes]) -> bytes:
    """The graph of some weights, as the code in a folder builds it."""
    graph = Cache.at(writes=Writes.IF_POSSIBLE).fetch(
        STAGE,
        digest(key, _source_digest(source), _builders_digest()),
        lambda: {"graph": np.frombuffer(build(), np.uint8)},
    )
    return graph["graph"].tobytes()


def fastest_sound_precision(
    weights: Weights, tokens: Callable[[Precision, Pixels], Floats]
) -> Precision:
    """The first precision whose (..., width) ``tokens`` of a test picture are nearly exact."""

    def check() -> Arrays:
        pixels = _test_picture()
        exact = unit(tokens(Precision.FLOAT32, pixels))
        for rank, precision in enumerate((Precision.INT8, Precision.MIXED)):
            if (unit(tokens(precision, pixels)) * exact).sum(axis=-1).mean() >= LEAST_COSINE:
                return {"rank": np.array(rank)}
        return {"rank": np.array(len(Precision) - 1)}

    return list(Precision)[int(_fetch(weights, "check", check)["rank"])]


def _fetch(weights: Weights, what: str, compute: Callable[[], Arrays]) -> Arrays:
    key = digest(weights.digest, weights.config, what, _builders_digest())
    return Cache.at(writes=Writes.IF_POSSIBLE).fetch(STAGE, key, compute)


def _builders_digest() -> str:
    return _source_digest(Path(__file__).parent)


@cache
def _source_digest(folder: Path) -> str:
    return digest([digest_file(path) for path in sorted(folder.glob("*.py"))])


def _test_picture() -> Pixels:
    """A "dead leaves" picture: overlapping discs, whose statistics are like a photograph's."""
    rng, pixels = np.random.default_rng(0), np.full((TEST_SIDE, TEST_SIDE, 3), 128, np.uint8)
    for rank in range(1, 200):
        centre, colour = rng.integers(TEST_SIDE, size=2), rng.integers(40, 215, size=3)
        cv2.circle(pixels, centre.tolist(), round(TEST_SIDE / 2 / rank**0.7), colour.tolist(), -1)
    return np.asarray(pixels + rng.integers(-12, 13, pixels.shape), np.uint8)
