"""A file, a clip's frame, a PIL image or an array to upright 8-bit RGB."""

import hashlib
import math
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from whatwhere.arrays import Pixels
from whatwhere.data import jpeg, tiff
from whatwhere.data.clips import all_frames, clip_shot, decode_frame
from whatwhere.data.dataset import Frame, Location, Shot, file_of
from whatwhere.data.exif import exif_shot
from whatwhere.data.quiet import no_stderr, no_warnings
from whatwhere.data.scale import Scale
from whatwhere.data.suffixes import CLIPS, suffix_of
from whatwhere.data.tones import Toning, is_deep, to_rgb
from whatwhere.errors import PictureError
from whatwhere.runtime.tensors import digest, digest_file

Source: TypeAlias = Location | Image.Image | NDArray[Any]

MAX_PIXELS = 250_000_000
# Phones take 200 megapixels, which is past Pillow's own limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

# Of Pillow's other formats some start programs, as EPS does.
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "PPM")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_GLIMPSE_PIXELS = 64 * 64
_TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} megapixels; shrink it or cut it up"
_FRAMES_NOTE = "only the first of several frames was read"
_BANDS_NOTE = "only the first of its bands were read, as grey or as red, green and blue"
_SCALE_NOTE = "its brightness was scaled by itself, as the model has no scale for its depth"
_SHORT_NOTE = "the file lacks its last few bytes, and was read without them"


BLANK_LEVELS = 2
"""A picture whose colours differ by no more, of 255, shows nothing. Compression moves them so."""


@dataclass(frozen=True)
class Picture:
    """Upright RGB pixels, perhaps shrunk, with the size of the upright original.

    Attributes:
        note: What the user should be told about how it was read.
    """

    pixels: Pixels
    width: int
    height: int
    note: str | None = None

    @cached_property
    def pixel_digest(self) -> str:
        """The SHA-256 of the pixels."""
        return hashlib.sha256(self.pixels.tobytes()).hexdigest()

    @cached_property
    def is_blank(self) -> bool:
        """Whether it is of one colour, as with a lens cap on. A sample settles most."""
        ranges = (np.ptp(self.pixels[::step, ::step], axis=(0, 1)) for step in (16, 1))
        return all(own.max() <= BLANK_LEVELS for own in ranges)


def read_picture(
    source: Source, max_pixels: int | None = None, scale: Scale | None = None
) -> Picture:
    """Decode a picture, shrunk to at most about ``max_pixels`` pixels with its shape kept.

    A JPEG is decoded straight to an eighth, a quarter or half of its size where that is enough.
    An array is (height, width) or has 1 to 4 channels last, in RGB order. A picture of more than
    eight bits is brought to eight by its job's ``scale``, or else by its own values.
    """
    with _reasons(source):
        picture = _read(source, max_pixels, toning := Toning(scale or {}))
    if toning.by_itself:
        return replace(picture, note=", and ".join(filter(None, [picture.note, _SCALE_NOTE])))
    return picture


def read_extremes(path: Path) -> Scale:
    """A picture's lowest and highest values. Empty if it has eight bits, or cannot be read."""
    toning = Toning({})
    with suppress(PictureError), _reasons(path), _opened(path) as file:
        if file.read(4) in tiff.STARTS:
            with no_stderr():
                deep = tiff.is_deep_tiff(file)
        else:
            deep = (image := _open(file)) is None or is_deep(image) or _is_deep_colour(image)
        if deep:
            _read_file(file, _GLIMPSE_PIXELS, toning)
    return toning.extremes


def _read(source: Source, max_pixels: int | None, toning: Toning) -> Picture:
    if isinstance(source, np.ndarray):
        samples = _checked(source)
        # Grey with alpha is Pillow's, and has eight bits.
        two_stains = samples.shape[2:] == (2,) and samples.dtype != np.uint8
        pixels = (toning.stains if two_stains else toning.with_alpha)(samples)
        return _finish(Image.fromarray(pixels), max_pixels)
    if isinstance(source, Image.Image):
        source.load()
        return _finish(_eight_bits(source, toning), max_pixels, _orientation(source))
    with _opened(source) as file:
        if isinstance(source, Frame):
            image, orientation = decode_frame(file, source)
            return _finish(image, max_pixels, orientation)
        if suffix_of(source) in CLIPS:
            raise PictureError("a clip; name one frame of it, with a time such as #t=2.5 after it")
        return _read_file(file, max_pixels, toning)


def read_size(location: Location) -> tuple[int, int]:
    """The width and height of a picture, upright."""
    picture = read_picture(location, _GLIMPSE_PIXELS)
    return picture.width, picture.height


def is_cut_short(path: Path) -> bool:
    """Whether a picture, which must be readable, was read without its last few bytes."""
    return _SHORT_NOTE in (read_picture(path, _GLIMPSE_PIXELS).note or "")


def content_digest(location: Location) -> str:
    """The SHA-256 of a file's bytes or, for a frame, a digest of its clip and timestamp."""
    with _reasons(location), _opened(location):
        if not isinstance(location, Frame):
            return digest_file(location)
        status = location.clip.stat()
        stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return frame_digest(_clip_digest(location.clip, stamp), location.pts, location.pixel_aspect)


def frame_digest(clip_digest: str, pts: int, pixel_aspect: float) -> str:
    """What decisions know a frame by, whatever the rate at which frames were taken."""
    stretched = [] if pixel_aspect == 1 else [pixel_aspect]
    return digest("frame", clip_digest, pts, *stretched)


@lru_cache(maxsize=256)
def _clip_digest(clip: Path, stamp: object) -> str:
    return digest_file(clip)


def read_frames(clip: Path) -> list[Frame]:
    """Every frame of a clip, each of which ``read_picture`` takes."""
    with _reasons(clip), _opened(clip) as file:
        return all_frames(file, clip)


def read_shot(path: Path) -> Shot:
    """When and by which camera a picture or a clip was taken, as far as its file says."""
    with suppress(PictureError), _reasons(path), _opened(path) as file:
        if suffix_of(path) in CLIPS:
            return clip_shot(file)
        if image := _open(file):
            return exif_shot(image)
    return Shot()


def is_plain(path: Path) -> bool:
    """Whether any tool would see a file as we do: an upright 8-bit JPEG or PNG with no alpha."""
    with _reasons(path), _opened(path) as file:
        image = _open(file)
        if image is None or image.mode not in ("RGB", "L") or image.has_transparency_data:
            return False
        suffixes = {"JPEG": (".jpg", ".jpeg"), "MPO": (".jpg", ".jpeg"), "PNG": (".png",)}
        named_right = path.suffix.lower() in suffixes.get(image.format or "", ())
        if not named_right or _is_deep_colour(image) or _orientation(image) != 1:
            return False
        # One that had to be mended is read from memory, and one that is short has a note.
        was_mended = getattr(image, "fp", None) is not file
        return image.format == "PNG" or not (was_mended or _read_file(file, 1, Toning({})).note)


def _opened(location: Location) -> IO[bytes]:
    """Opening a named pipe would wait for ever."""
    path = file_of(location)
    if not stat.S_ISREG(path.stat().st_mode):
        raise PictureError("not a file, but a folder, a pipe or a device")
    return path.open("rb")


@contextmanager
def _reasons(source: Source) -> Iterator[None]:
    """Decoders raise a dozen kinds of error on damaged input; all mean one picture is skipped."""
    place = source if isinstance(source, Path | Frame) else None
    try:
        with no_warnings():
            yield
    except PictureError as error:
        raise PictureError(error.reason, place) from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise PictureError(_TOO_LARGE, place) from error
    except MemoryError as error:
        raise PictureError("too large for the memory that is free", place) from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"damaged ({error})"
        raise PictureError(reason, place) from error


def _read_file(file: IO[bytes], max_pixels: int | None, toning: Toning) -> Picture:
    file.seek(0)
    start = file.read(4)
    if start in tiff.STARTS:
        with no_stderr():
            return _read_tiff(file, max_pixels, toning)
    image = _open(file)
    try:
        return _decode(image, file, max_pixels, toning)
    except OSError:
        file.seek(0)
        if not (start.startswith(jpeg.START) and jpeg.lacks_little(content := file.read())):
            raise
    return replace(
        _decode(jpeg.open_bare(content + jpeg.END), file, max_pixels, toning), note=_SHORT_NOTE
    )


def _read_tiff(file: IO[bytes], max_pixels: int | None, toning: Toning) -> Picture:
    found = tiff.read_tiff(file, _check_size, toning)
    if found.pixels is None:
        picture = _decode(_open(file), file, max_pixels, toning)
    else:
        picture = _finish(Image.fromarray(found.pixels), max_pixels, found.orientation)
    notes = [_FRAMES_NOTE] * found.several_pages + [_BANDS_NOTE] * found.unused_bands
    return replace(picture, note=", and ".join(notes) or None)


def _decode(
    image: Image.Image | None, file: IO[bytes], max_pixels: int | None, toning: Toning
) -> Picture:
    if image is None:
        return _finish(_decode_deep_colour(file, toning), max_pixels)
    # A phone's JPEG carries previews and depth maps as further frames.
    several = image.format != "MPO" and getattr(image, "is_animated", False)
    if _is_deep_colour(image):
        # OpenCV turns a TIFF upright itself.
        orientation = 1 if image.format == "TIFF" else _orientation(image)
        picture = _finish(_decode_deep_colour(file, toning), max_pixels, orientation)
    else:
        size = image.size
        draft = image.draft(None, _shrunk(size, max_pixels))
        image.load()
        drafted = (size, draft[1]) if draft else None
        picture = _finish(_eight_bits(image, toning), max_pixels, _orientation(image), drafted)
    return replace(picture, note=_FRAMES_NOTE) if several else picture


def _open(file: IO[bytes]) -> Image.Image | None:
    """Read the header and check the size. None is a TIFF that Pillow has no mode for."""
    file.seek(0)
    start = file.read(12)
    formats: tuple[str, ...] = _FORMATS
    if start[4:8] == b"ftyp" and start[8:] not in (b"avif", b"avis"):
        formats += _heif()
    try:
        image = Image.open(file, formats=formats)
    except UnidentifiedImageError:
        if start.startswith(jpeg.START):
            file.seek(0)
            with suppress(UnidentifiedImageError):
                _check_size(*(bare := jpeg.open_bare(file.read())).size)
                return bare
        if not start.startswith((b"II*\0", b"MM\0*")):
            raise PictureError("not a picture, or damaged" if start else "an empty file") from None
        file.seek(0)
        (tags := Image.Exif()).load_from_fp(file)
        _check_size(tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])
        return None
    _check_size(*image.size)
    return image


def _heif() -> tuple[str]:
    try:
        import pillow_heif
    except ImportError:
        raise PictureError("HEIC needs an extra: pip install 'whatwhere[heif]'") from None
    pillow_heif.register_heif_opener()
    return ("HEIF",)


def _is_deep_colour(image: Image.Image) -> bool:
    """Whether Pillow would keep only the high byte of 16, which leaves 12-bit data black."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    return image.format == "PNG" and ";16" in str(getattr(image, "tile", ""))


def _decode_deep_colour(file: IO[bytes], toning: Toning) -> Image.Image:
    import cv2

    file.seek(0)
    with no_stderr():
        samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise PictureError("damaged, or a kind of TIFF that cannot be read; save it as PNG")
    if samples.ndim == 3 and samples.shape[2] > 2:
        samples[..., [0, 2]] = samples[..., [2, 0]]
    return Image.fromarray(toning.with_alpha(samples))


def _eight_bits(image: Image.Image, toning: Toning) -> Image.Image:
    return Image.fromarray(toning.colours(np.asarray(image))) if is_deep(image) else image


def _checked(array: NDArray[Any]) -> NDArray[Any]:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or not 1 <= channels <= 4 or array.dtype.kind not in "biuf":
        raise PictureError(
            f"an array of {array.dtype} and shape {array.shape} is not a picture; "
            "give numbers as (height, width) or (height, width, channels)"
        )
    _check_size(array.shape[1], array.shape[0])
    return array.reshape(array.shape[:2]) if channels == 1 else array


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise PictureError(f"{width}×{height} is {_TOO_LARGE if width * height else 'empty'}")


def _orientation(image: Image.Image) -> int:
    """The turn that is still owed. Pillow has turned a loaded TIFF or HEIC already."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        return int(orientation) if orientation in _UPRIGHT else 1
    except Exception:
        # Viewers show a picture whose EXIF is damaged as it is stored.
        return 1


def _shrunk(size: tuple[int, int], max_pixels: int | None) -> tuple[int, int]:
    width, height = size
    if max_pixels is None or width * height <= max_pixels:
        return size
    scale = math.sqrt(max_pixels / (width * height))
    width, height = (min(max(1, round(side * scale)), max_pixels) for side in size)
    return width, height


def _finish(
    image: Image.Image,
    max_pixels: int | None,
    orientation: int = 1,
    draft: tuple[tuple[int, int], tuple[float, float, float, float]] | None = None,
) -> Picture:
    """Shrink, and then turn, which is cheaper than the other way round.

    Args:
        draft: Where the image was decoded small: its full size, and the box that this became.
    """
    (width, height), box = draft or (image.size, None)
    _check_size(width, height)
    image = to_rgb(image, _shrunk((width, height), max_pixels), box)
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    if orientation > 4:
        width, height = height, width
    return Picture(np.asarray(image), width, height)
