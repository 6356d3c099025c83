"""The TIFFs that Pillow and OpenCV misread: planes, further bands, and white as zero."""

from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Pixels
from whatwhere.data.tones import eight_bits
from whatwhere.errors import PictureError

STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# The values of the tags PhotometricInterpretation, ExtraSamples and PlanarConfiguration.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _CMYK = 0, 1, 2, 5
_PREMULTIPLIED, _ALPHA = 1, 2
_PLANES = 2
_CHANNELS = {_WHITE_IS_ZERO: 1, _BLACK_IS_ZERO: 1, _RGB: 3, _CMYK: 4}


class Tiff(NamedTuple):
    """What is known of a TIFF's first page.

    Attributes:
        pixels: Grey or RGB, perhaps with alpha. None for a plain TIFF, which others read rightly.
        unused_bands: Whether it has bands that are neither colour nor alpha.
    """

    several_pages: bool = False
    pixels: Pixels | None = None
    orientation: int = 1
    unused_bands: bool = False


def read_tiff(file: IO[bytes], check_size: Callable[[int, int], None]) -> Tiff:
    """Look at a TIFF's tags, and decode it if it is no plain one."""
    import tifffile

    file.seek(0)
    try:
        tiff = tifffile.TiffFile(file, name="picture.tif")
        page, several = tiff.pages.first, tiff.pages.is_multipage
    except Exception:
        # The other decoders forgive more, or will say what is wrong.
        return Tiff()
    with tiff:
        if page.photometric not in _CHANNELS or _is_plain(page):
            return Tiff(several)
        check_size(page.imagewidth, page.imagelength)
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise PictureError("this kind of TIFF needs an extra: pip install 'whatwhere[tiff]'")
        # The axes are planes, depth, height, width and samples.
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(stored, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        pixels, unused = _to_pixels(samples, page.photometric, page.extrasamples)
        return Tiff(several, pixels, int(page.tags.valueof("Orientation", 1)), unused)


def _is_plain(page: Any) -> bool:
    grey = _CHANNELS[page.photometric] == 1
    in_planes = page.planarconfig == _PLANES and page.samplesperpixel > 1
    if np.max(page.bitspersample) <= 8:
        odd_planes = in_planes and page.extrasamples and (grey or page.compression == 1)
        return not (odd_planes or (grey and page.samplesperpixel > 2))
    if page.photometric == _RGB:
        return not in_planes and page.extrasamples in ((), (_ALPHA,))
    if page.photometric == _CMYK:
        return not in_planes and page.dtype.kind == "u"
    return bool(page.photometric == _BLACK_IS_ZERO and page.samplesperpixel == 1)


def _to_pixels(
    samples: NDArray[Any], photometric: int, extras: tuple[int, ...]
) -> tuple[Pixels, bool]:
    """Three bands or more of no stated colour are taken for red, green and blue."""
    bands, channels = samples.shape[2], _CHANNELS[photometric]
    kinds = dict(enumerate(extras, channels))
    alpha = next((at for at, kind in kinds.items() if kind in (_PREMULTIPLIED, _ALPHA)), None)
    if channels == 1 and (alpha or bands) >= 3:
        channels = 3
    # Side by side, since eight_bits would take a fourth channel for alpha.
    height, width = samples.shape[:2]
    flat = samples[..., :channels].reshape(height, -1) if channels != 3 else samples[..., :3]
    colour = eight_bits(flat).reshape(height, width, channels)
    if photometric == _WHITE_IS_ZERO:
        colour = 255 - colour
    elif photometric == _CMYK:
        light = 255 - colour.astype(np.uint16)
        colour = (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if alpha is not None:
        opacity = eight_bits(samples[..., [alpha, alpha]])[..., 1:]
        if kinds[alpha] == _PREMULTIPLIED:
            colour = np.minimum(colour, opacity) + (255 - opacity)
        else:
            colour = np.dstack([colour, opacity])
    unused = bands > channels + (alpha is not None)
    return colour[..., 0] if colour.shape[2] == 1 else colour, unused
