"""A file, a PIL image or an array to upright 8-bit RGB."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from whatwhere.arrays import Pixels
from whatwhere.errors import PictureError

Source: TypeAlias = Path | Image.Image | NDArray[Any]

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".avif"}
    | {".heic", ".heif", ".ppm", ".pgm", ".pbm"}
)


@dataclass(frozen=True)
class Picture:
    """Upright RGB pixels, perhaps shrunk, with the size of the upright original."""

    pixels: Pixels
    width: int
    height: int


def read_picture(source: Source, max_pixels: int | None = None) -> Picture:
    """Decode a picture, shrunk to at most about ``max_pixels`` pixels with its shape kept."""
    try:
        image = Image.open(source) if isinstance(source, Path) else source
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image = ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise PictureError(f"{source}: {error}") from error
    width, height = image.size
    if max_pixels is not None and width * height > max_pixels:
        scale = (max_pixels / (width * height)) ** 0.5
        image = image.resize((max(1, round(width * scale)), max(1, round(height * scale))))
    return Picture(np.asarray(image), width, height)
