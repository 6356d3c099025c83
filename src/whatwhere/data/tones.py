"""Samples of any depth and colour mode to 8-bit RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.arrays import Pixels

# The bit depths of sensors, whatever the depth of the file that holds their data.
_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
# Data that fills less of its range than this, as a thermal camera's does, is stretched.
_LEAST_SPAN = 1 / 16
# So few pixels may be stuck at an extreme without setting the range.
_STUCK_PERCENT = 0.01
_STRIP_PIXELS = 1 << 20


def to_rgb(
    image: Image.Image,
    size: tuple[int, int],
    box: tuple[float, float, float, float] | None = None,
) -> Image.Image:
    """Bring ``box`` of an image to ``size``, in RGB, with anything transparent laid on white."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = Image.fromarray(eight_bits(np.asarray(image)))
    if image.mode not in ("RGB", "L") or image.has_transparency_data:
        # Converting a strip at a time spares a large picture two more copies.
        factor = max(1, min(image.width // size[0], image.height // size[1]) // 2)
        x0, y0, x1, y1 = (edge / factor for edge in box or (0, 0, *image.size))
        image, box = _flatten(image, factor), (x0, y0, x1, y1)
    image = image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=2)
    return image if image.mode == "RGB" else image.convert("RGB")


def _flatten(image: Image.Image, factor: int) -> Image.Image:
    flat = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)), "white")
    rows = factor * max(1, _STRIP_PIXELS // (image.width * factor))
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if image.has_transparency_data:
            strip = (strip.convert("LA") if strip.mode == "La" else strip).convert("RGBA")
            strip = strip.reduce(factor)
            flat.paste(strip, (0, top // factor), strip)
        else:
            flat.paste(strip.convert("RGB").reduce(factor), (0, top // factor))
    return flat


def eight_bits(samples: NDArray[Any]) -> Pixels:
    """Scale (height, width[, channels]) samples to 0…255. The second or fourth channel is alpha.

    White is the top of the least bit depth that holds the data, so pictures from one camera are
    scaled alike. NaN is black.
    """
    if samples.dtype == np.uint8:
        return samples
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        colour, alpha = samples[..., :-1], samples[..., -1]
        return np.dstack([eight_bits(colour), _scale(alpha, 0, _white(alpha.max(), alpha.dtype))])
    return _scale(samples, *_black_and_white(samples))


def _black_and_white(samples: NDArray[Any]) -> tuple[float, float]:
    step = max(1, int(np.sqrt(samples.size / _STRIP_PIXELS)))
    some = samples[::step, ::step].astype(np.float64)
    some = some[np.isfinite(some)]
    if not some.size:
        return 0, 1
    low, high = np.percentile(some, [_STUCK_PERCENT, 100 - _STUCK_PERCENT], method="nearest")
    white = _white(high, samples.dtype)
    ordinary = white == 1 or (white == 255 and samples.dtype.kind != "f")
    narrow = high - low < _LEAST_SPAN * white and not ordinary
    return (low, high) if high > low and (low < 0 or narrow) else (0, white)


def _white(high: float, dtype: np.dtype[Any]) -> float:
    if high <= 1 and dtype.kind in "bf":
        return 1
    return next((white for white in _WHITES if high <= white), high)


def _scale(samples: NDArray[Any], black: float, white: float) -> Pixels:
    pixels = np.empty(samples.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // samples[0].size)
    for top in range(0, len(samples), rows):
        strip = (samples[top : top + rows].astype(np.float64) - black) / (white - black)
        pixels[top : top + rows] = np.rint(255 * np.nan_to_num(strip.clip(0, 1)))
    return pixels
