"""Samples of any depth and colour mode to 8-bit RGB."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.arrays import Floats, Pixels
from whatwhere.data.scale import FLOAT, INTEGER, Range, Scale, is_ordinary, own_range, white_of
from whatwhere.errors import PictureError

# So few pixels may be stuck at an extreme without setting the range.
_STUCK_PERCENT = 0.01
# Maps mark missing data with these, and with a float's largest values, even without saying so.
_NO_DATA, _LARGEST = (-9999, -32768), 1e30
# With more than this share of a picture beyond black or white, nothing in it can be judged.
_MOST_CLIPPED = 0.9
_STRIP_PIXELS = 1 << 20


def is_deep(image: Image.Image) -> bool:
    """Whether Pillow holds an image in more than eight bits."""
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def to_rgb(
    image: Image.Image,
    size: tuple[int, int],
    box: tuple[float, float, float, float] | None = None,
) -> Image.Image:
    """Bring ``box`` of an image to ``size``, in RGB, with anything transparent laid on white."""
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


@dataclass
class Toning:
    """Brings one picture's samples to 0…255, by a scale or else by their own range.

    Attributes:
        no_data: The value that the file gives to missing samples. They become black, as NaN does.
        extremes: The lowest and highest values that were met.
        by_itself: The scale did not cover the picture, whose own values then set its brightness.
    """

    scale: Scale
    no_data: float | None = None
    extremes: dict[str, Range] = field(default_factory=dict)
    by_itself: bool = False

    def colours(self, samples: NDArray[Any]) -> Pixels:
        """Of (height, width[, channels]) samples, whose channels are all scaled alike."""
        if samples.ndim == 3 and _kind(samples) not in self.scale and self._has_stains(samples):
            return self.stains(samples)
        return self._toned(samples, _kind(samples))

    def with_alpha(self, samples: NDArray[Any]) -> Pixels:
        """The same, where a second or fourth channel is alpha."""
        if samples.dtype == np.uint8 or samples.ndim == 2 or samples.shape[2] not in (2, 4):
            return self.colours(samples)
        return np.dstack([self.colours(samples[..., :-1]), opacity(samples[..., -1])])

    def stains(self, samples: NDArray[Any]) -> Pixels:
        """Two or three channels as red, green and blue. Each has a range of its own."""
        pixels = np.zeros((*samples.shape[:2], 3), np.uint8)
        for at in range(samples.shape[2]):
            pixels[..., at] = self._toned(samples[..., at], f"{_kind(samples)} {at + 1}")
        return pixels

    def _has_stains(self, samples: NDArray[Any]) -> bool:
        return samples.shape[2] == 3 and f"{_kind(samples)} 3" in self.scale

    def _toned(self, samples: NDArray[Any], kind: str) -> Pixels:
        if samples.dtype == np.uint8:
            return samples
        if samples.dtype == np.bool_:
            return np.where(samples, 255, 0).astype(np.uint8)
        step = max(1, int(np.sqrt(samples.size / _STRIP_PIXELS)))
        some = _numbers(samples[::step, ::step], self.no_data)
        if not (some := some[~np.isnan(some)]).size:
            return _scaled(samples, (0, 1), self.no_data)
        shares = [_STUCK_PERCENT, 100 - _STUCK_PERCENT]
        low, high = self.extremes[kind] = tuple(
            np.percentile(some, shares, method="nearest").tolist()
        )
        if (ends := self._range(kind, high)) is None:
            ends = own_range(low, high, kind)
            self.by_itself |= not is_ordinary(ends, kind)
        elif np.mean((some < ends[0]) | (some > ends[1])) > _MOST_CLIPPED:
            raise PictureError(
                f"its values, {low:g} to {high:g}, lie outside the model's scale of {ends[0]:g} "
                f"to {ends[1]:g}; check the camera, or train with more such pictures"
            )
        return _scaled(samples, ends, self.no_data)

    def _range(self, kind: str, high: float) -> Range | None:
        """Counts are the same counts in a float's type, but floats up to 1 are not counts."""
        if kind in self.scale:
            return self.scale[kind]
        other = kind.replace(FLOAT, INTEGER) if FLOAT in kind else kind.replace(INTEGER, FLOAT)
        ends = self.scale.get(other)
        return ends if ends and min(high, ends[1]) > 1 else None


def opacity(alpha: NDArray[Any]) -> Pixels:
    """An alpha channel as 0…255."""
    return _scaled(alpha, (0, white_of(alpha.max(), _kind(alpha))), None)


def _kind(samples: NDArray[Any]) -> str:
    return INTEGER if samples.dtype.kind in "iu" else FLOAT


def _numbers(samples: NDArray[Any], no_data: float | None) -> Floats:
    """With NaN for missing data."""
    numbers = samples.astype(np.float64)
    # A file gives its value in a few digits, which are exact only in the samples' own type.
    if no_data is not None:
        with np.errstate(over="ignore"):
            numbers[samples == no_data] = np.nan
    if samples.dtype.kind != "u":
        numbers[np.isin(numbers, _NO_DATA) | (np.abs(numbers) >= _LARGEST)] = np.nan
    return numbers


def _scaled(samples: NDArray[Any], ends: Range, no_data: float | None) -> Pixels:
    (black, white), pixels = ends, np.empty(samples.shape, np.uint8)
    rows = max(1, _STRIP_PIXELS // samples[0].size)
    for top in range(0, len(samples), rows):
        strip = (_numbers(samples[top : top + rows], no_data) - black) / (white - black)
        pixels[top : top + rows] = np.rint(255 * np.nan_to_num(strip.clip(0, 1)))
    return pixels
