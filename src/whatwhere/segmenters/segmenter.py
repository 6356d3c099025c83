"""What every segmenter provides: an embedding of a picture, and then masks for prompts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from whatwhere.arrays import Arrays, Floats, Pixels

AREA = 512**2
"""By default a network sees about so many pixels: a quarter of what SAM 2 was trained on."""

Point = tuple[float, float]


@dataclass(frozen=True)
class Prompt:
    """A hint at one object. Coordinates are (x, y), as shares of the picture's width and height.

    Attributes:
        include, exclude: Points on the object, and off it.
        box: ``x0, y0, x1, y1`` round it.
    """

    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    box: tuple[float, float, float, float] | None = None


class Masks(NamedTuple):
    """What a prompt may mean.

    The first reading suits a prompt that leaves no doubt, such as a box or several points. The
    others are alternatives: a part, the object, its surroundings.

    Attributes:
        logits: (readings, height, width) over the whole picture, positive inside. They are made
            to be enlarged bilinearly.
        ious: (readings,) how well the segmenter expects each to fit some object.
    """

    logits: Floats
    ious: Floats


class Segmenter(ABC):
    """Finds the edges that go with a hint. Several threads may share one."""

    @property
    def key(self) -> object:
        """What its answers depend on, besides the picture and the prompt, as JSON values."""
        return type(self).__name__

    @abstractmethod
    def embed(self, pixels: Pixels) -> Arrays:
        """All the work on a picture that does not depend on the prompts."""

    @abstractmethod
    def segment(
        self, embedding: Arrays, prompts: Sequence[Prompt], prior: Floats | None = None
    ) -> list[Masks]:
        """The masks of each prompt.

        Args:
            prior: (height, width) logits of a mask that the prompts are to mend, at any size.
        """
