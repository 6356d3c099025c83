"""DINOv2 from pixels of any size, within one graph: the scaling and windows of ``windows`` too."""

from typing import NamedTuple

import numpy as np

from whatwhere.networks.dinov2_graph import embed_patches, encode
from whatwhere.networks.portable import Tensor
from whatwhere.networks.weights import Weights
from whatwhere.networks.windows import OVERLAP, WINDOW_SIDE

MOST_SAMPLES = 4
"""In shrinking, a pixel is the mean of up to so many samples along each side."""


class _Axis(NamedTuple):
    """(1,) windows and (1,) their length; the tokens that they see, and where each is read."""

    windows: Tensor
    length: Tensor
    seen: Tensor
    kept: Tensor


def scaled(image: Tensor, size: Tensor, target: Tensor) -> Tensor:
    """(3, height, width) floats at the (2,) ``target`` size, from uint8 with channels last."""
    samples = (size / target * 0.8).reduce("Max", 0, keep=True).op("Ceil").op("Min", MOST_SAMPLES)
    planes = image.permute(2, 0, 1).as_float().expand(0)
    fine = planes.op("Resize", "", "", image.sizes(1, 3, target * samples), mode="linear")
    rows = fine.reshape(3, target.cut(0, 1), samples, -1).reduce("Mean", 2)
    return rows.reshape(3, target.cut(0, 1), target.cut(1, 2), samples).reduce("Mean", 3)


def features(planes: Tensor, grid: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
    """(rows, columns, width) tokens and the (width,) summary, from planes scaled to the grid."""
    graph, patch, width = planes.graph, weights.config["patch_size"], weights.config["hidden_size"]
    rows, columns = grid.cut(0, 1), grid.cut(1, 2)
    normal = planes * weights.gain.reshape(3, 1, 1) + weights.offset.reshape(3, 1, 1)
    patches = normal.reshape(3, rows, patch, columns, patch).permute(1, 3, 0, 2, 4)
    x = Tensor(graph, embed_patches(graph, patches.reshape(rows, columns, 3 * patch**2).name))

    down, across = _axis(rows, columns), _axis(columns, rows)
    windows = down.windows * across.windows
    x = x.take(down.seen).take(across.seen, 2).permute(0, 2, 1, 3, 4).reshape(windows, -1, width)
    x = _encoded(x, down.length, across.length, weights)
    tokens = x.cut(1, 2**31 - 1, 1).reshape(down.windows, across.windows, down.length, -1, width)
    tokens = tokens.permute(0, 2, 1, 3, 4).reshape(down.windows * down.length, -1, width)
    return tokens.take(down.kept).take(across.kept, 1), x.take(0, 1).reduce("Mean", 0)


def crop_tokens(crops: Tensor, side: int, weights: Weights) -> Tensor:
    """(n, side, side, width), from the (n, pixels, 3) of squares of so many tokens a side."""
    patch, length = weights.config["patch_size"], crops.constant(np.array([side], np.float32))
    normal = (crops * weights.gain + weights.offset).reshape(0, side, patch, side, patch, 3)
    patches = normal.permute(0, 1, 3, 5, 2, 4).reshape(0, side**2, -1)
    x = _encoded(
        Tensor(crops.graph, embed_patches(crops.graph, patches.name)), length, length, weights
    )
    return x.cut(1, 2**31 - 1, 1).reshape(0, side, side, -1)


def _encoded(x: Tensor, rows: Tensor, columns: Tensor, weights: Weights) -> Tensor:
    """(n, 1 + tokens, width), from (n, tokens, width) embedded patches."""
    graph, width = x.graph, weights.config["hidden_size"]
    trained = graph.weights["embeddings.position_embeddings"][0]
    side = round((len(trained) - 1) ** 0.5)
    square = x.constant(trained[1:].reshape(side, side * width))
    positions = (_cubic(side, rows) @ square).reshape(-1, side, width)
    x = x + (_cubic(side, columns) @ positions).reshape(-1, width)
    first = x.constant(graph.weights["embeddings.cls_token"] + trained[0])
    count = x.op("Shape").cut(0, 1).as_float()
    x = first.op("Expand", x.sizes(count, 1, width)).op("Concat", x, axis=1)
    return Tensor(graph, encode(graph, x.name, weights.config)[0])


def _cubic(side: int, length: Tensor) -> Tensor:
    """(length, side) weights of bicubic scaling. As products, it is many times faster."""
    identity = length.constant(np.eye(side, dtype=np.float32)[None, None])
    weights = identity.op("Resize", "", "", length.sizes(1, 1, length, side), mode="cubic")
    return weights.reshape(length, side)


def _axis(tokens: Tensor, other: Tensor) -> _Axis:
    longest = (WINDOW_SIDE**2 / other.op("Min", WINDOW_SIDE)).op("Floor")
    several = (tokens * other > WINDOW_SIDE**2).as_float()
    windows = ((tokens - OVERLAP) / (longest - OVERLAP) * several).op("Ceil").op("Max", 1)
    length = ((tokens + (windows - 1) * OVERLAP) / windows).op("Ceil")
    starts = (windows.counting() * (tokens - length) / (windows - 1).op("Max", 1)).op("Round")
    # A token is read in the window whose middle is nearest.
    apart = (tokens.counting().expand(1) + 0.75 - (starts + length / 2)).op("Abs")
    window = apart.op("ArgMin", axis=1, keepdims=0)
    kept = window.as_float() * length + tokens.counting() - starts.take(window)
    return _Axis(windows, length, (starts.expand(1) + length.counting()).as_int(), kept.as_int())
