"""The detector's network: a few convolutions on the frozen tokens, and finer ones on the pixels.

Every cell of a grid four times finer than the tokens says whether it is part of an object, and
votes for that object's box, as parts do in the compositions paper and cells in FCOS (Tian et al.,
2019). Every token says which class it would be. The network is written once, over ``Layers``:
``tape`` runs it for training, and ``graph`` writes it as ONNX, for Python and the ONNX file alike.
"""

from typing import Protocol, TypeVar

import numpy as np

from whatwhere.arrays import Arrays

T = TypeVar("T")

CELLS = 4
"""Along a token's side."""

CELL_PIXELS = 3
"""Along a cell's side."""

WIDTH, DILATIONS = 64, (1, 2, 4)
FINE_WIDTH, FINE_DILATIONS = 16, (1, 2)

VOTE = 5
"""A cell's outputs: a logit, and the logs of its distances, in tokens, to its box's four sides."""

LOG_DISTANCES = (-4.0, 5.0)

OUTPUTS = ("coarse_votes", "votes", "token_classes", "classes")

LEAST_CONTRAST = 10.0
"""Pixels are centred, and divided by their deviation and this, so that noise is not blown up."""


class Layers(Protocol[T]):
    """Operations on maps of features. Weights go by their layer's name."""

    def conv(self, x: T, name: str, dilation: int = 1) -> T:
        """With the layer's (side, side, in, out) kernel and its bias, padded with zeros."""

    def relu(self, x: T) -> T: ...

    def add(self, x: T, y: T) -> T: ...

    def enlarge(self, x: T) -> T:
        """From tokens to cells, bilinearly."""


def network(layers: Layers[T], tokens: T, cells: T) -> tuple[T, T]:
    """Each cell's vote and each token's class logits, from tokens and each cell's pixels."""
    coarse = _blocks(layers, layers.conv(tokens, "tokens"), "coarse", DILATIONS)
    seen = layers.relu(layers.conv(cells, "pixels"))
    fine = layers.add(seen, layers.enlarge(layers.conv(coarse, "narrow")))
    fine = _blocks(layers, fine, "fine", FINE_DILATIONS)
    votes = layers.enlarge(layers.conv(coarse, "coarse_votes"))
    classes = layers.conv(tokens, "token_classes")
    return (
        layers.add(votes, layers.conv(fine, "votes")),
        layers.add(classes, layers.conv(coarse, "classes")),
    )


def _blocks(layers: Layers[T], x: T, name: str, dilations: tuple[int, ...]) -> T:
    for dilation in dilations:
        x = layers.add(x, layers.conv(layers.relu(x), f"{name}{dilation}", dilation))
    return layers.relu(x)


def initial_weights(width: int, classes: int, rng: np.random.Generator) -> Arrays:
    """Each layer's kernel under its name, and its bias under that name and ``.bias``."""
    hidden = {
        "tokens": (1, 1, width, WIDTH),
        "pixels": (1, 1, 3 * CELL_PIXELS**2, FINE_WIDTH),
        "narrow": (1, 1, WIDTH, FINE_WIDTH),
        **{f"coarse{d}": (3, 3, WIDTH, WIDTH) for d in DILATIONS},
        **{f"fine{d}": (3, 3, FINE_WIDTH, FINE_WIDTH) for d in FINE_DILATIONS},
    }
    sizes = (WIDTH, VOTE), (FINE_WIDTH, VOTE), (width, classes), (WIDTH, classes)
    last = {name: (1, 1, *size) for name, size in zip(OUTPUTS, sizes, strict=True)}
    weights: Arrays = {}
    for name, shape in (hidden | last).items():
        reach = (1 if name in hidden else 0.1) / np.sqrt(np.prod(shape[:3]))
        weights[name] = rng.uniform(-reach, reach, shape).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros(shape[3], np.float32)
    return weights
