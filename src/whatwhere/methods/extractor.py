"""Pixels to a method's signatures, in memory.

A picture is known by its decoded pixels. So a renamed file, a lossless copy and the same picture
as an array draw the same random numbers, and get the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from whatwhere.arrays import Arrays
from whatwhere.data.ignore import IgnoredArea
from whatwhere.data.pictures import Picture, Source, read_picture
from whatwhere.data.scale import Scale
from whatwhere.methods.method import AnyMethod, WorkingPicture
from whatwhere.runtime.cache import Cache
from whatwhere.runtime.tensors import contiguous, digest, generator

DESCRIBE, CODEBOOK, ENCODE, LEARN = "describe", "codebook", "encode", "learn"
"""The stages. Their names seed their random numbers, and so can never change."""


def identify(picture: Picture) -> str:
    """The digest of a picture as a method sees it."""
    return digest(picture.pixel_digest, picture.pixels.shape, picture.width, picture.height)


@dataclass(frozen=True)
class Extractor:
    """A method's steps that need no labels, with the codebook once there is one.

    Attributes:
        scale: Brings pictures to eight bits. One that it does not cover goes by its own values.
    """

    method: AnyMethod
    seed: int = 0
    ignored: IgnoredArea | None = None
    codebook: Arrays = field(default_factory=dict)
    scale: Scale = field(default_factory=dict)

    def read(self, source: Source, cache: Cache | None = None) -> WorkingPicture:
        """Decode at the size that the method works at, and blank what is ignored."""
        reread = partial(self._read, source)
        one = reread(self.method.max_pixels)
        return WorkingPicture(
            one.pixels, one.width, one.height, one.note, reread=reread, cache=cache
        )

    def _read(self, source: Source, max_pixels: int) -> Picture:
        picture = read_picture(source, max_pixels, self.scale)
        return self.ignored.blank(picture) if self.ignored else picture

    def describe(self, pictures: Sequence[Picture], *, kept: bool = True) -> list[Arrays]:
        """Each picture's description, made in one batch. One that is not ``kept`` may be lazy."""
        describe = self.method.describe_batch if kept else self.method.describe_lazily
        rngs = [self.rng(DESCRIBE, identify(picture)) for picture in pictures]
        return list(map(contiguous, describe(pictures, rngs)))

    def encode(self, picture: Picture, description: Arrays) -> Arrays:
        """A picture's signatures, from its description."""
        rng = self.rng(ENCODE, identify(picture))
        return contiguous(self.method.encode(description, self.codebook, rng))

    def signatures(self, pictures: Sequence[Picture]) -> list[Arrays]:
        """Both steps, for pictures that are not kept."""
        return list(map(self.encode, pictures, self.describe(pictures, kept=False)))

    def rng(self, stage: str, *identity: str) -> np.random.Generator:
        """The random numbers of a stage, for one picture or for all."""
        return generator(digest(stage, self.seed, *identity))
