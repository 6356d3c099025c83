"""Coloured discs on grey, which colour alone can outline and tell apart."""

import numpy as np
from PIL import Image

from whatwhere.data.dataset import Entry
from whatwhere.data.pictures import content_digest
from whatwhere.outputs.records import Record
from whatwhere.results import Mask, Object, Result

RED, BLUE = ("red", (220, 40, 40)), ("blue", (40, 40, 220))
WIDTH, HEIGHT, RADIUS, PITCH = 192, 128, 14, 48


def disc(place):
    """The mask of one of eight places, in reading order."""
    row, column = divmod(place, WIDTH // PITCH)
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    return np.hypot(x - (column + 0.5) * PITCH, y - (row + 0.8) * PITCH) < RADIUS


def disc_record(folder, number, kinds, classes=("blue", "red")):
    """A picture with a disc of each of ``kinds``, answered rightly."""
    pixels = np.random.default_rng(number).integers(122, 134, (HEIGHT, WIDTH, 3), np.uint8)
    objects = []
    for place, (label, colour) in enumerate(kinds):
        pixels[disc(place)] = colour
        objects.append(Object(label, 0.9, Mask.from_array(disc(place))))
    Image.fromarray(pixels).save(path := folder / f"{number}.png")
    labels = tuple(sorted({found.label for found in objects}))
    scores = {label: 0.9 if label in labels else 0.02 for label in classes}
    result = Result(path.name, WIDTH, HEIGHT, labels, scores, tuple(objects))
    return Record(Entry(path.name, path, frozenset(labels)), content_digest(path), result, scores)
