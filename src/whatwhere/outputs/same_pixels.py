"""Knows a reviewed picture again when its file has changed and its pixels have not.

Jobs know a picture by the digest of its file, which is quick. The digest of its pixels takes a
decoding at full size, so it is kept only for the pictures that a person has decided on.
"""

from collections.abc import Iterable
from contextlib import suppress

from whatwhere.data.dataset import Location
from whatwhere.data.pictures import read_picture
from whatwhere.errors import PictureError
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.whereabouts import digest_of
from whatwhere.runtime.tensors import digest

MOST_PIXELS = 64_000_000
"""A larger picture is shrunk to this first, which bounds the memory."""


def pixel_digest(location: Location) -> str | None:
    """The digest of a picture as it is shown, upright. None if it cannot be read."""
    with suppress(PictureError):
        picture = read_picture(location, MOST_PIXELS)
        return digest(picture.pixel_digest, picture.width, picture.height)
    return None


def remember_pixels(decisions: Decisions, pictures: Iterable[tuple[str, Location]]) -> None:
    """Keep the digests that some decided pictures lack. Each comes with that of its file."""
    known = decisions.pixels()
    for content, location in pictures:
        if content in known:
            continue
        if (pixels := pixel_digest(location)) and digest_of(location) == content:
            decisions.keep_pixels(content, pixels)


def is_unchanged(location: Location, content: str, decisions: Decisions) -> bool:
    """Whether a file is the one that a job read or, if it was reviewed, has the same pixels."""
    if digest_of(location) == content:
        return True
    pixels = decisions.pixels_of(content)
    return pixels is not None and pixels == pixel_digest(location)
