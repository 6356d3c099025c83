"""What the user's own data says of a picture, to tell whether it has changed since a review."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from whatwhere.outputs.class_names import ClassChange, name_after
from whatwhere.results import Box, Object

# Other tools round boxes, and turn masks into polygons.
EDGE_PIXELS = 2
AREA_SHARE = 0.05


class Drawn(NamedTuple):
    """An example's object in brief. A bare box has no ``area``."""

    label: str
    box: Box
    area: int | None

    @classmethod
    def of(cls, found: Object) -> Self:
        x0, y0, x1, y1 = found.box
        area = found.mask.area
        return cls(found.label, found.box, None if area == (x1 - x0) * (y1 - y0) else area)

    def is_like(self, other: Self) -> bool:
        shifts = (abs(a - b) for a, b in zip(self.box, other.box, strict=True))
        grown = abs(self.area / other.area - 1) if self.area and other.area else 0
        return self.label == other.label and max(shifts) <= EDGE_PIXELS and grown <= AREA_SHARE


class Statement(NamedTuple):
    """A picture's labels, None if it is unlabelled, and its objects if it is an example."""

    labels: frozenset[str] | None
    example: tuple[Drawn, ...] | None = None

    @classmethod
    def of(cls, labels: Iterable[str] | None, objects: Iterable[Object] | None = None) -> Self:
        return cls(
            None if labels is None else frozenset(labels),
            None if objects is None else tuple(map(Drawn.of, objects)),
        )

    def adds_to(self, other: Self) -> bool:
        """Whether it says something else. To take a label or an example away says nothing."""
        if self.example is None:
            return self.labels not in (None, other.labels)
        theirs = other.example
        if theirs is None or self.labels != other.labels or len(self.example) != len(theirs):
            return True
        return not all(any(map(drawn.is_like, theirs)) for drawn in self.example)

    def to_json(self, changes: Sequence[ClassChange]) -> str:
        """``changes`` are those that its classes go by."""
        labels = None if self.labels is None else sorted(self.labels)
        return json.dumps([labels, self.example, len(changes)])

    @classmethod
    def from_json(cls, text: str, changes: Sequence[ClassChange]) -> Self:
        """With the names that its classes have after all ``changes``."""
        labels, example, known = json.loads(text)
        later = changes[known:]
        return cls(
            None if labels is None else frozenset(name_after(label, later) for label in labels),
            None
            if example is None
            else tuple(Drawn(name_after(name, later), Box(*box), a) for name, box, a in example),
        )
