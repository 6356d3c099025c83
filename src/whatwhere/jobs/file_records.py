"""What a job keeps of a file. It is cached, so that a known file need not be decoded for it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whatwhere.data.dataset import Location
from whatwhere.data.pictures import Picture, content_digest
from whatwhere.data.thumbnails import Thumbnail, thumbnail
from whatwhere.errors import PictureError
from whatwhere.jobs.extraction import CachedExtractor, source_digest, try_to_read
from whatwhere.methods.extractor import identify
from whatwhere.runtime.tensors import digest

STAGE = "file"


class FileRecord(NamedTuple):
    """A file that was read.

    Attributes:
        content: The digest of its bytes, by which review decisions know it.
        identity: The digest of its pixels, by which the cache knows it.
        thumbnail: By which its copies are found.
        note: What the user should be told about how it was read.
        seconds: What describing it took. None if its description was cached.
    """

    content: str
    identity: str
    thumbnail: Thumbnail
    note: str | None
    seconds: float | None = None


def describe_files(cached: CachedExtractor, paths: Sequence[Location]) -> list[FileRecord | str]:
    """Describe a batch of files, where need be. For one that cannot be read it gives the reason."""
    started = time.perf_counter()
    opened = [_open(cached, path) for path in paths]
    fresh = [picture for record, picture in opened if picture and not cached.has(identify(picture))]
    cached.signatures(fresh)
    seconds = (time.perf_counter() - started) / len(fresh) if fresh else None
    return [r if isinstance(r, str) else r._replace(seconds=seconds) for r, _ in opened]


def _open(cached: CachedExtractor, path: Location) -> tuple[FileRecord | str, Picture | None]:
    """The record, and the picture if it had to be decoded."""
    try:
        content = content_digest(path)
    except PictureError as error:
        return error.reason, None
    extractor, cache = cached.extractor, cached.cache
    ignored = extractor.ignored.to_json() if extractor.ignored else None
    key = digest(source_digest(), extractor.method.max_pixels, ignored, extractor.scale, content)
    if (kept := cache.get(STAGE, key)) is not None:
        identity, note = (kept[name].tobytes().decode() for name in ("identity", "note"))
        if cached.has(identity):
            return FileRecord(content, identity, kept["thumbnail"], note or None), None
    if isinstance(picture := try_to_read(extractor, path), str):
        return picture, None
    record = FileRecord(content, identify(picture), thumbnail(picture.pixels), picture.note)
    texts = {"identity": record.identity, "note": record.note or ""}
    kept = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    cache.put(STAGE, key, {"thumbnail": record.thumbnail, **kept})
    return record, picture
