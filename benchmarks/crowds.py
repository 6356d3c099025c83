"""Generated crowds whose truth is known: many small things a picture, some of them touching."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from whatwhere.arrays import Floats
from whatwhere.results import Mask, Object
from whatwhere.scenes import BACKGROUND, Scene, SceneFiles, draw_scene, save_scenes, write_scenes
from whatwhere.scenes.sprites import SPRITES

Size = tuple[int, int]

STAINS = {
    "glowing": ((12, 12, 16), (70, 190, 120)),
    "inked": ((225, 205, 220), (95, 50, 140)),
    "rusted": ((150, 150, 155), (130, 75, 40)),
}
"""Each kind of slide's ground, and the colour of its grains."""

WEAVES = {"brushed": (90, 8), "grained": (120, 120), "mottled": (45, 45)}
"""The rows and columns of each texture's pattern."""

YARDS = dict(zip(SPRITES, ("road", "pad", "pad"), strict=False))
"""What each class stands on."""


def scattered(
    count: int, radius: float, size: Size, rng: np.random.Generator, apart: float
) -> Iterator[Floats]:
    """Up to ``count`` centres, at least ``apart`` radii from each other."""
    centres = np.zeros((0, 2))
    for centre in rng.uniform(radius + 1, np.subtract(size, radius + 1), (30 * count, 2)):
        if len(centres) < count and (np.hypot(*(centres - centre).T) >= apart * radius).all():
            centres = np.vstack([centres, centre])
            yield centre


def draw_discs(count: int, rng: np.random.Generator, size: Size = (640, 480)) -> Scene:
    """Plain discs on a plain ground, none touching."""
    pixels = np.full((*size[::-1], 3), rng.integers(35, 60), np.uint8)
    pixels += rng.integers(0, 8, (*size[::-1], 1), np.uint8)
    objects = []
    for centre in scattered(count, 9, size, rng, 2.4):
        inside = np.zeros(size[::-1], np.uint8)
        cv2.circle(inside, centre.astype(int), int(rng.integers(7, 10)), 1, -1)
        pixels[inside > 0] = 230, 200, 70
        objects.append(Object("disc", 1.0, Mask.from_array(inside > 0)))
    return Scene(pixels, tuple(objects))


def draw_slide(stain: str, rng: np.random.Generator, size: Size = (448, 336)) -> Scene:
    """Blurred, mottled grains, whose label only says how the whole slide was stained."""
    (ground, grain), radius = np.array(STAINS[stain], float), np.exp(rng.uniform(1.6, 3))
    cover, numbers = np.zeros(size[::-1], np.float32), np.zeros(size[::-1], np.uint16)
    count = int(rng.uniform(0.02, 0.3) * size[0] * size[1] / (np.pi * radius**2)) + 2
    for number, centre in enumerate(scattered(count, radius, size, rng, 1.8), 1):
        oval = centre.tolist(), (radius * rng.uniform(1.4, 2.5, 2)).tolist(), rng.uniform(0, 180)
        cv2.ellipse(cover, oval, rng.uniform(0.45, 1), -1)
        cv2.ellipse(numbers, oval, number, -1)
    mottle, haze = (
        cv2.resize(rng.normal(0, 1, (cells, cells)), size, interpolation=cv2.INTER_CUBIC)
        for cells in (70, 12)
    )
    cover = cv2.GaussianBlur(cover * (1 + 0.15 * mottle), (0, 0), rng.uniform(0.7, 2))
    mixed = (cover + rng.uniform(0, 0.1) * haze)[..., None] * rng.uniform(0.4, 1)
    pixels = ground + mixed * (grain - ground) + rng.normal(0, 3, (*size[::-1], 3))
    masks = (Mask.from_array(numbers == number) for number in np.unique(numbers)[1:])
    return Scene(pixels.clip(0, 255).astype(np.uint8), tuple(Object(stain, 1.0, m) for m in masks))


def draw_yard(label: str | None, rng: np.random.Generator, size: Size = (640, 480)) -> Scene:
    """Small things in rows on a road or a pad, as from the air. Few negatives have either."""
    image = Image.fromarray(draw_scene((), rng, size).pixels)
    side, turn = rng.uniform(26, 60), np.exp(1j * rng.uniform(0, np.pi))
    on_a_road = YARDS[label] == "road" if label else rng.random() < 0.5
    rows, columns = (2, 24) if on_a_road else rng.integers(1, 6, 2)
    middle = complex(*rng.uniform(0.35, 0.65, 2) * size)
    if label or rng.random() < 0.3:
        corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) * side / 2
        corners = middle + turn * (corners.real * (columns + 1) + 1j * corners.imag * (rows + 1))
        tone = int(rng.integers(70, 100) if on_a_road else rng.integers(170, 210))
        ImageDraw.Draw(image).polygon([(c.real, c.imag) for c in corners], (tone,) * 3)
    numbers, taken = np.zeros(size[::-1], np.uint16), 0.25 if on_a_road else rng.uniform(0.5, 1)
    for number, (row, column) in enumerate(np.ndindex(rows, columns) if label else (), 1):
        if rng.random() < taken or (row, column) == (0, columns // 2):
            at = middle + turn * side * complex(column - (columns - 1) / 2, row - (rows - 1) / 2)
            sprite = SPRITES[label](rng).rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR)
            sprite = sprite.resize((round(1.1 * side),) * 2, Image.Resampling.LANCZOS)
            corner = round(at.real - sprite.width / 2), round(at.imag - sprite.height / 2)
            if min(corner) >= 0 and (np.add(corner, sprite.width) <= size).all():
                image.paste(sprite, corner, sprite)
                cover = Image.new("L", size)
                cover.paste(sprite.getchannel("A"), corner)
                numbers[np.asarray(cover) > 127] = number
    masks = (Mask.from_array(numbers == number) for number in np.unique(numbers)[1:])
    return Scene(np.asarray(image), tuple(Object(label, 1.0, mask) for mask in masks))


def draw_weave(weave: str, rng: np.random.Generator, size: Size = (256, 256)) -> Scene:
    """A texture, which is no crowd, though it has like spots. Its object is the whole picture."""
    cells = (np.array(WEAVES[weave]) * rng.uniform(0.8, 1.25)).astype(int)
    pattern, light = (
        cv2.resize(rng.normal(0, 1, shape), size, interpolation=cv2.INTER_CUBIC)
        for shape in (cells, (3, 3))
    )
    pattern = -np.maximum(pattern, 0) if weave == "mottled" else pattern / 2
    grey = rng.uniform(90, 170) + rng.uniform(10, 30) * pattern + 15 * light
    grey += rng.normal(0, 6, size[::-1])
    pixels = grey.clip(0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)
    return Scene(pixels, (Object(weave, 1.0, Mask.from_array(np.ones(size[::-1], bool))),))


def write_discs(
    folder: Path,
    pictures: int = 30,
    negatives: int = 10,
    size: Size = (640, 480),
    most: int = 300,
    seed: int = 0,
) -> SceneFiles:
    """From 3 to the ``most`` discs a picture."""
    rng, counts = np.random.default_rng(seed), iter(np.geomspace(3, most, pictures).round())

    def draw(subfolder: str) -> Scene:
        return draw_discs(0 if subfolder == BACKGROUND else int(next(counts)), rng, size)

    return save_scenes(folder, ["disc"], {"disc": pictures, BACKGROUND: negatives}, draw)


def write_slides(folder: Path, seed: int = 0) -> SceneFiles:
    rng = np.random.default_rng(seed)
    return save_scenes(folder, [*STAINS], dict.fromkeys(STAINS, 16), lambda s: draw_slide(s, rng))


def write_yards(folder: Path, seed: int = 0) -> SceneFiles:
    rng, counts = np.random.default_rng(seed), dict.fromkeys([*YARDS, BACKGROUND], 20)
    return save_scenes(
        folder, [*YARDS], counts, lambda s: draw_yard(None if s == BACKGROUND else s, rng)
    )


def write_weaves(folder: Path, seed: int = 0) -> SceneFiles:
    rng = np.random.default_rng(seed)
    return save_scenes(folder, [*WEAVES], dict.fromkeys(WEAVES, 10), lambda w: draw_weave(w, rng))


CROWDS: dict[str, Callable[..., SceneFiles]] = {
    "discs": write_discs,
    "slides": write_slides,
    "sprites": partial(write_scenes, per_class=10, negatives=6, most_objects=2),
    "weaves": write_weaves,
    "yards": write_yards,
}
