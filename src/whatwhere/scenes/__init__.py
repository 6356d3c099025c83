"""Generated scenes whose truth is known: sprites on cluttered ground.

The ground is drawn without regard to the class, so only the object tells what a picture shows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from whatwhere.arrays import Floats, Pixels
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.outputs.tables import write_sheet
from whatwhere.results import Mask, Object, Result
from whatwhere.scenes.sprites import SPRITES

CLASSES = tuple(SPRITES)
BACKGROUND = "background"
UNLABELLED = "unlabelled"

# Sand, moss, slate, clay, meadow and shallow water.
_GROUNDS = np.array(
    [
        (200, 180, 140),
        (105, 135, 90),
        (125, 135, 145),
        (160, 120, 95),
        (155, 175, 110),
        (115, 160, 160),
    ]
)


@dataclass(frozen=True)
class Scene:
    """(height, width, 3) pixels, and the true objects in them."""

    pixels: Pixels
    objects: tuple[Object, ...]


@dataclass(frozen=True)
class SceneFiles:
    """Scenes on disk.

    Attributes:
        folder: A subfolder for each class, and ``background`` and ``unlabelled`` if asked for.
            A picture of several classes is filed under the first.
        table: The same pictures, with all their labels.
        truth: Their objects, as COCO.
    """

    folder: Path
    table: Path
    truth: Path


def draw_scene(
    labels: Sequence[str],
    rng: np.random.Generator,
    size: tuple[int, int] = (256, 192),
    *,
    tiled_ground: bool = False,
) -> Scene:
    """Draw one object for each of ``labels``, none touching another, at (width, height)."""
    image = _ground(size, rng, tiled_ground)
    lane = np.array(size) // (max(len(labels), 1), 1)
    objects = []
    for label, place in zip(labels, rng.permutation(len(labels)), strict=True):
        side = int(min(rng.uniform(0.5, 0.75) * min(size), 0.95 * lane[0]))
        x, y = (rng.integers(0, lane - side + 1) + np.array([place * lane[0], 0])).tolist()
        sprite = SPRITES[label](rng).rotate(rng.uniform(-50, 50), Image.Resampling.BILINEAR)
        sprite = sprite.resize((side, side), Image.Resampling.BICUBIC)
        cover = Image.new("L", size)
        cover.paste(sprite.getchannel("A"), (x, y))
        shadow = sprite.getchannel("A").filter(ImageFilter.BoxBlur(side / 40))
        image.paste(0, (x + side // 40, y + side // 30), shadow.point(lambda alpha: alpha // 4))
        image.paste(sprite, (x, y), sprite)
        objects.append(Object(label, 1.0, Mask.from_array(np.asarray(cover) > 127)))
    grain = rng.integers(-4, 5, (size[1], size[0], 1), dtype=np.int16)
    return Scene(np.clip(np.asarray(image) + grain, 0, 255).astype(np.uint8), tuple(objects))


def write_scenes(
    folder: Path,
    *,
    classes: Sequence[str] = CLASSES[:3],
    per_class: int = 12,
    negatives: int = 0,
    unlabelled: int = 0,
    most_objects: int = 1,
    size: tuple[int, int] = (256, 192),
    shortcut: str | None = None,
    seed: int = 0,
) -> SceneFiles:
    """Write a data set of scenes.

    Args:
        most_objects: A picture holds from one to this many objects; the extra ones are of any
            of the classes.
        shortcut: A class whose pictures, and no others, have tiled ground.
    """
    rng = np.random.default_rng(seed)

    def draw(subfolder: str) -> Scene:
        shown = rng.choice(classes, rng.integers(most_objects) + 1).tolist()
        if subfolder != UNLABELLED:
            shown = [] if subfolder == BACKGROUND else [subfolder, *shown[1:]]
        return draw_scene(shown, rng, size, tiled_ground=shortcut in shown)

    counts = dict.fromkeys(classes, per_class) | {BACKGROUND: negatives, UNLABELLED: unlabelled}
    return save_scenes(folder, classes, counts, draw)


def save_scenes(
    folder: Path, classes: Sequence[str], counts: Mapping[str, int], draw: Callable[[str], Scene]
) -> SceneFiles:
    """Fill each subfolder in ``counts`` with that many scenes, which ``draw`` makes for it."""
    files = SceneFiles(folder / "pictures", folder / "labels.csv", folder / "truth.json")
    rows, truths = [], []
    for subfolder, count in counts.items():
        for number in range(count):
            scene = draw(subfolder)
            name = f"pictures/{subfolder}/{subfolder}_{number:03}.jpg"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (image := Image.fromarray(scene.pixels)).save(folder / name, quality=92)
            labels = tuple(sorted({found.label for found in scene.objects}))
            rows.append((name, "?" if subfolder == UNLABELLED else ";".join(labels)))
            truths.append(Result(name, *image.size, labels, {}, scene.objects))
    write_sheet(files.table, ("picture", "labels"), rows)
    write_coco(files.truth, classes, truths)
    return files


def _ground(size: tuple[int, int], rng: np.random.Generator, tiled: bool) -> Image.Image:
    """Two colours that blend in patches, strewn with pebbles and stalks."""
    first, second = _GROUNDS[rng.choice(len(_GROUNDS), 2, replace=False)]
    blend = rng.uniform(0, 0.6, (3, 4, 1))
    patches = Image.fromarray((first + blend * (second - first)).astype(np.uint8))
    image = patches.resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image, "RGBA")
    unit = min(size) / 100
    for _ in range(rng.integers(25, 60)):
        centre = rng.uniform(0, size)
        tone = _GROUNDS[rng.integers(len(_GROUNDS))] * rng.uniform(0.6, 1.25)
        colour = (*tone.astype(int).tolist(), 150)
        if rng.random() < 0.6:
            draw.polygon((centre + unit * _pebble(rng)).ravel().tolist(), fill=colour)
        else:
            stalk = centre + unit * np.cumsum(rng.normal(rng.normal(0, 3, 2), 1.2, (5, 2)), axis=0)
            draw.line(stalk.ravel().tolist(), fill=colour, width=max(1, round(unit)))
    if tiled:
        step = round(11 * unit)
        for x, y in np.ndindex(size[0] // step + 1, size[1] // step + 1):
            tile = (x * step, y * step, (x + 1) * step, (y + 1) * step)
            draw.rectangle(tile, fill=(240, 245, 250, 215), outline=(40, 60, 90))
    return image.filter(ImageFilter.GaussianBlur(0.35 * unit))


def _pebble(rng: np.random.Generator) -> Floats:
    """The corners of a rough oval about the origin, a few units across."""
    around = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    rim = (np.cos(around) + 0.65j * np.sin(around)) * rng.uniform(0.9, 1.1, len(around))
    rim *= rng.uniform(1.5, 7) * np.exp(1j * rng.uniform(0, np.pi))
    return np.column_stack([rim.real, rim.imag])
