"""Generated inspection pictures whose truth is known: large metal plates, some with a tiny flaw.

Good plates have grain, uneven light and bolts of their own, so a flaw is not the only thing in a
picture that differs from its surroundings.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from whatwhere.arrays import Bools, Pixels
from whatwhere.results import Mask, Object
from whatwhere.scenes import BACKGROUND, Scene, SceneFiles, save_scenes

# Each kind's colour, and its breadth as a share of its length.
_KINDS = {
    "pit": ((45, 45, 50), 0.9),
    "rust": ((150, 85, 45), 0.7),
    "scratch": ((245, 245, 245), 0.2),
}
FLAWS = tuple(_KINDS)
_BOLT_INSET = 0.08


def draw_plate(
    flaw: str | None,
    rng: np.random.Generator,
    size: tuple[int, int] = (4000, 3000),
    flaw_pixels: int = 20,
) -> Scene:
    """Draw a plate of (width, height), with one flaw about ``flaw_pixels`` long or with none."""
    pixels = _plate(size, rng)
    if flaw is None:
        return Scene(pixels, ())
    colour, breadth = _KINDS[flaw]
    shape = _flaw_shape(flaw_pixels, breadth, rng)
    clear = np.array(size) * 2 * _BOLT_INSET
    x, y = rng.uniform(clear, size - clear - flaw_pixels).astype(int)
    window = np.s_[y : y + flaw_pixels, x : x + flaw_pixels]
    cover = 0.85 * cv2.GaussianBlur(shape.astype(np.float32), (0, 0), 0.6)[..., None]
    pixels[window] = (1 - cover) * pixels[window] + cover * colour
    inside = np.zeros(pixels.shape[:2], bool, order="F")
    inside[window] = shape
    return Scene(pixels, (Object(flaw, 1.0, Mask.from_array(inside)),))


def write_plates(
    folder: Path,
    *,
    classes: Sequence[str] = FLAWS[:1],
    per_class: int = 12,
    negatives: int = 12,
    size: tuple[int, int] = (4000, 3000),
    flaw_pixels: int = 20,
    seed: int = 0,
) -> SceneFiles:
    """Write a data set of flawed plates, and of good ones as its negatives."""
    rng = np.random.default_rng(seed)

    def draw(subfolder: str) -> Scene:
        return draw_plate(None if subfolder == BACKGROUND else subfolder, rng, size, flaw_pixels)

    counts = dict.fromkeys(classes, per_class) | {BACKGROUND: negatives}
    return save_scenes(folder, classes, counts, draw)


def _plate(size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    width, height = size
    light = rng.uniform(125, 175, (3, 4)).astype(np.float32)
    brushing = 5 * rng.standard_normal((height // 2 + 1, width // 60 + 1), np.float32)
    tone = cv2.resize(light, size, interpolation=cv2.INTER_CUBIC) + cv2.resize(brushing, size)
    grey = tone.astype(np.uint8) + rng.integers(0, 7, (height, width), np.uint8)
    radius = max(2, min(size) // 30)
    for corner in np.ndindex(2, 2):
        place = np.abs(np.array(corner) - _BOLT_INSET * rng.uniform(0.8, 1.2, 2)) * size
        for share, shade in ((1, 70), (0.9, 195), (0.4, 55)):
            cv2.circle(grey, place.astype(int), round(share * radius), shade, -1, cv2.LINE_AA)
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.uint8)


def _flaw_shape(length: int, breadth: float, rng: np.random.Generator) -> Bools:
    """(length, length): an oval at any angle."""
    steps = np.linspace(-1, 1, length + 2)[1:-1]
    points = (steps + 1j * steps[:, None]) * np.exp(1j * rng.uniform(0, np.pi))
    return np.asarray(np.hypot(points.real, points.imag / breadth) <= 1)
