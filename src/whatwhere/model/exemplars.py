"""A few training regions of each class, which show what an answer rests on.

They are pixels of the training pictures, so a model keeps them only if it is asked to.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from whatwhere.arrays import Bools, Floats, Pixels
from whatwhere.methods.method import Regions

PICTURES_PER_CLASS = 6
MOST_PICTURES = 400
REGIONS_PER_PICTURE = 2
THUMBNAIL_SIDE = 96
OUTSIDE_BRIGHTNESS = 0.35


@dataclass(frozen=True)
class Exemplar:
    """A region of a training picture, which ``picture`` numbers, with its unit-length signature."""

    label: str
    picture: int
    signature: Floats
    jpeg: bytes

    def thumbnail(self) -> Pixels:
        """The region's box, darkened outside the region."""
        return np.asarray(Image.open(io.BytesIO(self.jpeg), formats=["JPEG"]).convert("RGB"))


def choose_pictures(scores: Floats, targets: Bools) -> dict[int, list[int]]:
    """By picture index, the classes of which it is among the clearest (pictures, classes)."""
    quota = int(np.clip(MOST_PICTURES // max(targets.shape[1], 1), 1, PICTURES_PER_CLASS))
    chosen: dict[int, list[int]] = {}
    for label in range(targets.shape[1]):
        pictures = np.flatnonzero(targets[:, label])
        for picture in pictures[np.argsort(-scores[pictures, label], kind="stable")[:quota]]:
            chosen.setdefault(int(picture), []).append(label)
    return chosen


def cut_exemplars(
    number: int, pixels: Pixels, regions: Regions, wanted: Sequence[str], label: str
) -> list[Exemplar]:
    """The regions that speak most for ``label``, one of the ``wanted`` classes."""
    ranked = np.argsort(-regions.scores[:, wanted.index(label)], kind="stable")
    exemplars = []
    for region in [r for r in ranked if regions.masks[r].any()][:REGIONS_PER_PICTURE]:
        signature = regions.signatures[region].astype(np.float32)
        unit = (signature / (np.linalg.norm(signature) or 1)).astype(np.float16)
        exemplars.append(Exemplar(label, number, unit, _thumbnail(pixels, regions.masks[region])))
    return exemplars


def _thumbnail(pixels: Pixels, region: Bools) -> bytes:
    image = Image.fromarray(pixels)
    inside = Image.fromarray(region).resize(image.size, Image.Resampling.NEAREST)
    box = inside.getbbox()
    image, inside = image.crop(box), inside.crop(box)
    image = Image.composite(image, image.point(lambda v: int(v * OUTSIDE_BRIGHTNESS)), inside)
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80, optimize=True)
    return file.getvalue()
