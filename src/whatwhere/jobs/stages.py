"""A method's two cached steps, describe and encode, and the keys that name their results.

A picture is known by its decoded pixels. So a renamed file, a lossless copy and the same picture
as an array share one cache entry, and draw the same random numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import cv2
import PIL

from whatwhere.arrays import Arrays
from whatwhere.datasets.ignore import IgnoredArea
from whatwhere.errors import PictureError, WhatwhereError
from whatwhere.methods.method import Method
from whatwhere.methods.model_file import Trained
from whatwhere.pictures import Picture, Source, read_picture
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.tensors import contiguous, digest, digest_arrays, digest_file, generator

GLANCE, DESCRIBE, CODEBOOK, ENCODE, LEARN = "glance", "describe", "codebook", "encode", "learn"


@cache
def source_digest() -> str:
    """For the keys of steps that have no version to forget to raise: new code redoes them."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([digest_file(path) for path in sources], PIL.__version__, cv2.__version__)


def identify(picture: Picture) -> str:
    """The digest of a picture as a method sees it."""
    return digest(picture.pixel_digest, picture.pixels.shape, picture.width, picture.height)


@dataclass(frozen=True)
class Stages:
    """Takes pictures to their signatures. It is sent to every worker.

    Attributes:
        describing: The digest of all but the picture that a description depends on.
        encoding: The same for signatures. None while descriptions serve as signatures.
    """

    method: Method[Any]
    seed: int
    cache: Cache
    describing: str
    ignored: IgnoredArea | None = None
    codebook: Arrays = field(default_factory=dict)
    encoding: str | None = None

    @classmethod
    def new(
        cls, method: Method[Any], seed: int, cache: Cache, ignored: IgnoredArea | None = None
    ) -> Self:
        """With no codebook yet. Weights are fetched here, once, before any worker needs them."""
        return cls(method, seed, cache, digest(method.describe_key(), seed), ignored)

    @classmethod
    def of(cls, trained: Trained, cache: Cache) -> Self:
        """As a model was trained."""
        if trained.method.describe_key().get("weights") != trained.describe_key.get("weights"):
            raise WhatwhereError(
                "The backbone's weights are not those that the model was trained with. "
                "Give --backbone the same ones, or train again."
            )
        stages = cls.new(trained.method, trained.seed, cache, trained.ignored)
        return stages.with_codebook(trained.codebook)

    def with_codebook(self, codebook: Arrays) -> Self:
        """Ready to encode, if the method has such a step."""
        if (key := self.method.encode_key()) is None:
            return self
        encoding = digest(self.describing, key, digest_arrays(codebook))
        return replace(self, codebook=codebook, encoding=encoding)

    def entry(self, identity: str) -> tuple[str, str]:
        """The stage and key under which a picture's signatures are cached."""
        if self.encoding is None:
            return self._description_entry(identity)
        return ENCODE, digest(self.encoding, identity)

    def read(self, source: Source) -> Picture:
        """Decode at the size that the method works at, and blank what is ignored."""
        picture = read_picture(source, self.method.max_pixels)
        return self.ignored.blank(picture) if self.ignored else picture

    def try_to_read(self, source: Source) -> Picture | str:
        """The picture, or the reason why there is none."""
        try:
            return self.read(source)
        except PictureError as error:
            return error.reason

    def describe(self, pictures: Sequence[Picture]) -> list[Arrays]:
        """Each picture's description. Those that the cache lacks are made in one batch."""
        identities = [identify(picture) for picture in pictures]
        found = {name: self.cache.get(*self._description_entry(name)) for name in identities}
        by_identity = dict(zip(identities, pictures, strict=True))
        missing = [name for name, description in found.items() if description is None]
        if missing:
            rngs = [generator(digest(DESCRIBE, self.seed, name)) for name in missing]
            made = self.method.describe_batch([by_identity[name] for name in missing], rngs)
            for name, description in zip(missing, map(contiguous, made), strict=True):
                self.cache.put(*self._description_entry(name), description)
                found[name] = description
        return [found[name] or {} for name in identities]

    def signatures(self, picture: Picture) -> Arrays:
        """A picture's signatures, from the cache as far as it reaches."""
        if self.encoding is None:
            return self.describe([picture])[0]
        identity = identify(picture)
        rng = generator(digest(ENCODE, self.seed, identity))
        return self.cache.fetch(
            *self.entry(identity),
            lambda: self.method.encode(self.describe([picture])[0], self.codebook, rng),
        )

    def prepare(self, pictures: Sequence[Picture]) -> int:
        """Describe, together, the pictures that the cache lacks. Returns how many those were."""
        missing = [p for p in pictures if not self.cache.has(*self.entry(identify(p)))]
        self.describe(missing)
        return len(missing)

    def _description_entry(self, identity: str) -> tuple[str, str]:
        return DESCRIBE, digest(self.describing, identity)
