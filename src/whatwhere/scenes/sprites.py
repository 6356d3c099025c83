"""The objects of generated scenes, each with a shape and a texture of its own.

A sprite is an RGBA picture of ``SIDE`` pixels square. It is drawn on a grid of 100 by 100 units
and keeps within the grid's inscribed circle, so that turning it cuts nothing off.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw

from whatwhere.arrays import Floats

SIDE = 200
_UNIT = SIDE / 100
_INK = (28, 24, 30)
_CREAM = (250, 244, 228)

Colour = tuple[int, int, int]


class _Canvas:
    """A transparent square to draw on, in grid units."""

    def __init__(self) -> None:
        self.image = Image.new("RGBA", (SIDE, SIDE))
        self._draw = ImageDraw.Draw(self.image)

    def polygon(self, points: Floats | list[tuple[float, float]], colour: Colour) -> None:
        corners = (np.asarray(points) * _UNIT).ravel().tolist()
        self._draw.polygon(corners, fill=colour, outline=_INK, width=2)

    def oval(self, x: float, y: float, rx: float, ry: float, colour: Colour) -> None:
        bounds = [_UNIT * edge for edge in (x - rx, y - ry, x + rx, y + ry)]
        self._draw.ellipse(bounds, fill=colour, outline=_INK, width=2)

    def line(self, points: list[tuple[float, float]], width: float, colour: Colour = _INK) -> None:
        ends = (np.asarray(points) * _UNIT).ravel().tolist()
        self._draw.line(ends, fill=colour, width=round(width * _UNIT), joint="curve")


def _near(colour: Colour, rng: np.random.Generator) -> Colour:
    red, green, blue = np.clip(colour + rng.integers(-18, 19, 3), 0, 255).tolist()
    return red, green, blue


def _beetle(rng: np.random.Generator) -> Image.Image:
    canvas = _Canvas()
    canvas.oval(50, 19, 18, 15, _INK)
    canvas.oval(50, 57, 35, 39, _near((215, 45, 40), rng))
    canvas.line([(50, 19), (50, 96)], 2)
    for side in (-1, 1):
        canvas.oval(50 + side * 8, 12, 4, 4, _CREAM)
        for x, y in ((11, 33), (24, 48), (9, 54), (22, 69), (9, 81)):
            radius = rng.uniform(4.5, 6.5)
            canvas.oval(50 + side * x, y + rng.uniform(-2, 2), radius, radius, _INK)
    return canvas.image


def _fish(rng: np.random.Generator) -> Image.Image:
    canvas = _Canvas()
    fins, scales = _near((250, 200, 50), rng), _near((35, 105, 205), rng)
    canvas.polygon([(68, 50), (94, 29), (89, 50), (94, 71)], fins)
    canvas.polygon([(28, 30), (54, 14), (64, 38), (64, 62), (52, 84), (32, 70)], fins)
    canvas.oval(40, 50, 38, 26, scales)
    for x in np.linspace(27, 69, rng.integers(5, 7)):
        reach = 24.5 * np.sqrt(1 - ((x - 40) / 38) ** 2)
        canvas.line([(x, 50 - reach), (x + 3, 50), (x, 50 + reach)], 4, _CREAM)
    canvas.oval(15, 45, 5, 5, _CREAM)
    canvas.oval(14, 45, 2.5, 2.5, _INK)
    return canvas.image


def _flower(rng: np.random.Generator) -> Image.Image:
    canvas = _Canvas()
    petals = int(rng.integers(11, 15))
    around = np.linspace(0, 2 * np.pi, 20)
    for reach, colour, offset in ((48, (235, 110, 175), 0.0), (36, (250, 205, 230), 0.5)):
        shade = _near(colour, rng)
        petal = reach * (0.6 + 0.4 * np.cos(around) + 0.19j * np.sin(around))
        for index in range(petals):
            turned = petal * np.exp(2j * np.pi * (index + offset) / petals)
            canvas.polygon(50 + np.column_stack([turned.real, turned.imag]), shade)
    canvas.oval(50, 50, 13, 13, _near((245, 190, 40), rng))
    return canvas.image


def _kite(rng: np.random.Generator) -> Image.Image:
    canvas = _Canvas()
    top, right, bottom, left = np.array([(50, 2), (90, 40), (50, 98), (10, 40)], dtype=float)
    steps = np.linspace(0, 1, 7)
    u, v = steps[:, None, None], steps[None, :, None]
    knots = (1 - u) * ((1 - v) * top + v * right) + u * ((1 - v) * left + v * bottom)
    colours = _near((95, 45, 160), rng), _near((170, 240, 200), rng)
    for i, j in np.ndindex(6, 6):
        canvas.polygon(knots[[i, i, i + 1, i + 1], [j, j + 1, j + 1, j]], colours[(i + j) % 2])
    return canvas.image


SPRITES: dict[str, Callable[[np.random.Generator], Image.Image]] = {
    "beetle": _beetle,
    "fish": _fish,
    "flower": _flower,
    "kite": _kite,
}
