"""JPEGs that any viewer shows and Pillow refuses: with faulty EXIF, or a few bytes short."""

import io
import re
from collections.abc import Iterator

import numpy as np
from PIL import Image

START, END = b"\xff\xd8", b"\xff\xd9"

_MOST_MISSING = 0.02
"""The share of a picture that may be lost at its end."""

_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd9\xff])")
_SCAN, _EXIF = 0xDA, 0xE1
# Adobe's segment, 0xEE, says how the colours are coded, and so must stay.
_METADATA = range(0xE1, 0xEE)
_COEFFICIENTS = 64


def open_bare(content: bytes) -> Image.Image:
    """Open a JPEG without its metadata, which it is then handed only for its orientation."""
    kept, exif, at = [], None, 0
    for marker, start, end in _segments(content):
        if marker == _SCAN:
            break
        if marker in _METADATA:
            kept.append(content[at:start])
            at, body = end, content[start + 4 : end]
            if marker == _EXIF and body.startswith(b"Exif"):
                exif = exif or body
    image = Image.open(io.BytesIO(b"".join([*kept, content[at:]])), formats=["JPEG"])
    if exif:
        image.info["exif"] = exif
    return image


def lacks_little(content: bytes) -> bool:
    """Whether a JPEG that was cut short is whole but for the last of its blocks."""
    image = open_bare(content + END)
    if image.info.get("progressive"):
        return _finished_coefficients(content) >= _COEFFICIENTS * len(image.getbands())
    # The decoder leaves the blocks that it has no data for middle grey.
    image.draft("L", (1, 1))
    grey = np.asarray(image.convert("L")) == 128
    rows = np.cumprod(grey[::-1, -1]).astype(bool)
    return bool(grey[::-1][rows].sum() <= _MOST_MISSING * grey.size)


def _finished_coefficients(content: bytes) -> int:
    """How many, over all channels, have a scan that brings their last bit."""
    count = 0
    for marker, start, end in _segments(content):
        if marker == _SCAN and end <= len(content):
            first, last, bits = content[end - 3 : end]
            count += 0 if bits & 15 else content[start + 4] * (last - first + 1)
    return count


def _segments(content: bytes) -> Iterator[tuple[int, int, int]]:
    """Each segment's marker, start and end."""
    end = 0
    while found := _MARKER.search(content, end):
        end = found.end() + int.from_bytes(content[found.end() : found.end() + 2])
        yield found[1][0], found.start(), end
