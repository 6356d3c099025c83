"""The TIFFs that Pillow and OpenCV misread: planes, channels, further bands and white as zero."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Pixels
from whatwhere.data.tones import Toning, opacity
from whatwhere.errors import PictureError

STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# The values of the tags PhotometricInterpretation, ExtraSamples and PlanarConfiguration.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _CMYK = 0, 1, 2, 5
_PREMULTIPLIED, _ALPHA = 1, 2
_PLANES = 2
# The bits of NewSubfileType.
_COPY_OR_MASK = 1 | 4
_CHANNELS = {_WHITE_IS_ZERO: 1, _BLACK_IS_ZERO: 1, _RGB: 3, _CMYK: 4}
# An array with so few columns at most, and more rows and pages, has its channels last.
_MOST_CHANNELS = 16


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


def is_deep_tiff(file: IO[bytes]) -> bool:
    """Whether a TIFF's samples have more than eight bits."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="picture.tif") as tiff:
        return bool(np.max(tiff.pages.first.bitspersample) > 8)


def read_tiff(file: IO[bytes], check_size: Callable[[int, int], None], toning: Toning) -> Tiff:
    """Look at a TIFF's tags, and decode it if it is no plain one. ``toning`` learns of no data."""
    import tifffile

    file.seek(0)
    try:
        tiff = tifffile.TiffFile(file, name="picture.tif")
        page = tiff.pages.first
        # A map keeps smaller copies of itself, and its mask, as further pages.
        later = islice(tiff.pages, 1, None)
        several = any(not other.aspage().subfiletype & _COPY_OR_MASK for other in later)
        axes = _channel_axes(tiff)
    except Exception:
        # The other decoders forgive more, or will say what is wrong.
        return Tiff()
    with tiff:
        with suppress(ValueError):
            toning.no_data = float(str(page.tags.valueof("GDAL_NODATA")).replace(",", "."))
        if not axes and (page.photometric not in _CHANNELS or _is_plain(page)):
            return Tiff(several)
        check_size(page.imagewidth, page.imagelength)
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise PictureError("this kind of TIFF needs an extra: pip install 'whatwhere[tiff]'")
        if axes:
            return _read_channels(tiff.series[0], axes, check_size, toning)
        # The axes are planes, depth, height, width and samples.
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(stored, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        pixels, unused = _to_pixels(samples, page.photometric, page.extrasamples, toning)
        return Tiff(several, pixels, int(page.tags.valueof("Orientation", 1)), unused)


def _channel_axes(tiff: Any) -> str | None:
    """The axes of a picture whose channels, C, are spread over pages, as its description has them.

    ImageJ and OME give each channel a page. From an array that has its channels last, tifffile
    makes each row a page.
    """
    described = tiff.is_imagej or tiff.is_ome or tiff.is_shaped
    if not described or tiff.pages.first.samplesperpixel > 1:
        return None
    axes, shape = str(tiff.series[0].axes), tiff.series[0].shape
    if axes == "QYX" and shape[2] <= _MOST_CHANNELS < min(shape[:2]):
        return "YXC"
    axes = axes.replace("S", "C")
    return axes if axes.count("C") == 1 and {*"YX"} <= {*axes} else None


def _read_channels(
    series: Any, axes: str, check_size: Callable[[int, int], None], toning: Toning
) -> Tiff:
    """The first three channels, at the first place along any other axis, such as time or depth."""
    sizes = dict(zip(axes, series.shape, strict=True))
    check_size(sizes["X"], sizes["Y"])
    several = any(size > 1 for axis, size in sizes.items() if axis not in "YXC")
    if axes.endswith("YX") and len(series.pages) > 1:
        stride = int(np.prod(series.shape[axes.index("C") + 1 : -2]))
        pages = [series.pages[at * stride] for at in range(min(sizes["C"], 3))]
        samples = np.dstack([page.asarray(maxworkers=1) for page in pages])
    else:
        check_size(series.size // sizes["C"], 1)
        first = series.asarray(maxworkers=1)[tuple(slice(None) if a in "YXC" else 0 for a in axes)]
        kept = [axis for axis in axes if axis in "YXC"]
        samples = first.transpose([kept.index(axis) for axis in "YXC"])[..., :3]
    pixels = toning.stains(samples) if sizes["C"] > 1 else toning.colours(samples[..., 0])
    return Tiff(several, pixels, unused_bands=sizes["C"] > 3)


def _is_plain(page: Any) -> bool:
    grey = _CHANNELS[page.photometric] == 1
    in_planes = page.planarconfig == _PLANES and page.samplesperpixel > 1
    if np.max(page.bitspersample) <= 8:
        odd_planes = in_planes and page.extrasamples and (grey or page.compression == 1)
        has_bands = page.samplesperpixel > 1 + (page.extrasamples == (_ALPHA,))
        return not (odd_planes or (grey and has_bands))
    if page.photometric == _RGB:
        return not in_planes and page.extrasamples in ((), (_ALPHA,))
    if page.photometric == _CMYK:
        return not in_planes and page.dtype.kind == "u"
    return bool(page.photometric == _BLACK_IS_ZERO and page.samplesperpixel == 1)


def _to_pixels(
    samples: NDArray[Any], photometric: int, extras: tuple[int, ...], toning: Toning
) -> tuple[Pixels, bool]:
    """Two bands or more of no stated colour are taken for red, green and blue."""
    bands, channels = samples.shape[2], _CHANNELS[photometric]
    kinds = dict(enumerate(extras, channels))
    alpha = next((at for at, kind in kinds.items() if kind in (_PREMULTIPLIED, _ALPHA)), None)
    if channels == 1:
        channels = min(alpha or bands, 3)
    colour = (toning.stains if channels == 2 else toning.colours)(samples[..., :channels])
    if photometric == _WHITE_IS_ZERO:
        colour = 255 - colour
    elif photometric == _CMYK:
        light = 255 - colour.astype(np.uint16)
        colour = (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if alpha is not None:
        opaque = opacity(samples[..., [alpha]])
        if kinds[alpha] == _PREMULTIPLIED:
            colour = np.minimum(colour, opaque) + (255 - opaque)
        else:
            colour = np.dstack([colour, opaque])
    unused = bands > channels + (alpha is not None)
    return colour[..., 0] if colour.shape[2] == 1 else colour, unused
