"""The disk cache in front of an ``Extractor``, and the keys that name what it keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

import cv2
import PIL

from whatwhere.arrays import Arrays
from whatwhere.data.pictures import Picture, Source
from whatwhere.errors import PictureError
from whatwhere.methods.extractor import DESCRIBE, ENCODE, Extractor, identify
from whatwhere.methods.method import WorkingPicture
from whatwhere.runtime.cache import Cache, Writes
from whatwhere.runtime.tensors import digest, digest_arrays, digest_file


@cache
def source_digest() -> str:
    """For the keys of steps that have no version to forget to raise: new code redoes them."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    decoders = PIL.__version__, cv2.__version__, version("av")
    return digest([digest_file(path) for path in sources], decoders)


def try_to_read(
    extractor: Extractor, source: Source, cache: Cache | None = None
) -> WorkingPicture | str:
    """The picture, or the reason why there is none."""
    try:
        return extractor.read(source, cache)
    except PictureError as error:
        return error.reason


@dataclass(frozen=True)
class CachedExtractor:
    """Takes pictures to their signatures, from the cache as far as it reaches.

    Attributes:
        describing: The digest of all but the picture that a description depends on.
        encoding: The same for signatures. None while descriptions serve as signatures.
    """

    extractor: Extractor
    cache: Cache
    describing: str
    encoding: str | None = None

    @classmethod
    def of(cls, extractor: Extractor, cache: Cache) -> Self:
        """Weights are fetched here, once, before any worker needs them."""
        seed = extractor.seed if extractor.method.describes_at_random else 0
        cached = cls(extractor, cache, digest(extractor.method.describe_key(), seed))
        return cached.with_codebook(extractor.codebook) if extractor.codebook else cached

    def with_codebook(self, codebook: Arrays) -> Self:
        """Ready to encode."""
        key = digest(self.describing, self.extractor.method.encode_key(), digest_arrays(codebook))
        return replace(self, extractor=replace(self.extractor, codebook=codebook), encoding=key)

    def entry(self, identity: str) -> tuple[str, str]:
        """The stage and key under which a picture's signatures are cached."""
        if self.encoding is None:
            return self._description_entry(identity)
        return ENCODE, digest(self.encoding, identity)

    def has(self, identity: str) -> bool:
        """Whether a picture's signatures are cached."""
        return self.cache.has(*self.entry(identity))

    def signatures(self, pictures: Sequence[Picture]) -> list[Arrays]:
        """Each picture's signatures. Those that the cache lacks are described in one batch."""
        if self.encoding is None:
            return self._describe(pictures)
        entries = [self.entry(identify(picture)) for picture in pictures]
        found = [self.cache.get(*entry) for entry in entries]
        missing = [at for at, signatures in enumerate(found) if signatures is None]
        for at, made in zip(missing, self._describe([pictures[at] for at in missing]), strict=True):
            found[at] = signatures = self.extractor.encode(pictures[at], made)
            self.cache.put(*entries[at], signatures)
        return [signatures or {} for signatures in found]

    def _describe(self, pictures: Sequence[Picture]) -> list[Arrays]:
        identities = [identify(picture) for picture in pictures]
        by_identity = dict(zip(identities, pictures, strict=True))
        found = {name: self.cache.get(*self._description_entry(name)) for name in by_identity}
        if missing := [name for name, description in found.items() if description is None]:
            kept = self.cache.writes is not Writes.NEVER
            made = self.extractor.describe([by_identity[name] for name in missing], kept=kept)
            for name, description in zip(missing, made, strict=True):
                self.cache.put(*self._description_entry(name), description)
                found[name] = description
        return [found[name] or {} for name in identities]

    def _description_entry(self, identity: str) -> tuple[str, str]:
        return DESCRIBE, digest(self.describing, identity)
