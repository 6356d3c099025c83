"""What other tools' files say of a picture, in our geometry."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from whatwhere.results import Mask

VOID = ""
"""The class of the pixels that no score counts."""


@dataclass(frozen=True, slots=True)
class Annotation:
    """One true object. A ``difficult`` one need not be found, and finding it is no mistake."""

    label: str
    box: tuple[float, float, float, float]
    difficult: bool = False


@dataclass(frozen=True, slots=True)
class AnnotatedPicture:
    """A picture with its true objects.

    Attributes:
        name: As the file gives it, with forward slashes.
        path: Where the picture should be.
        labels: Its classes: those of its objects, difficult ones too, and any that have no box.
        size: (width, height), if the file says.
        read_outlines: Given (width, height), each class's pixels and perhaps those of ``VOID``.
            None where the picture has boxes only.
    """

    name: str
    path: Path
    labels: frozenset[str]
    size: tuple[int, int] | None
    objects: tuple[Annotation, ...]
    read_outlines: Callable[[int, int], dict[str, Mask]] | None = None
