"""Corrections to one picture, as a list of edits that is replayed from what was shown."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from whatwhere.errors import UsageError
from whatwhere.results import Mask, Object, Result
from whatwhere.review.segments import Segments


class Draft:
    """A picture's labels and objects while a person corrects them.

    Points are fractions of the picture's width and height. ``size`` counts segments up or down
    from the one that a click takes by default.

    Attributes:
        sizes: The least and greatest ``size`` that makes a difference to the last click.
    """

    def __init__(self, shown: Result, segments: Segments, classes: Collection[str]) -> None:
        self._shown = shown
        self._segments = segments
        self._classes = classes
        self.labels = list(shown.labels)
        self.objects = list(shown.objects)
        self.sizes = (0, 0)

    def apply(self, edit: Mapping[str, Any]) -> None:
        """Make one edit, as the page describes it."""
        count = len(self.objects)
        match edit:
            case {"label": label} if not (isinstance(label, str) and label in self._classes):
                raise UsageError(f"This job has no class {label!r}.")
            case {"object": index} if not (isinstance(index, int) and 0 <= index < count):
                raise UsageError(f"This picture has no object {index!r}.")
            case {"do": "click", "object": index}:
                self.click(index, *_click(edit))
            case {"do": "add", "label": label}:
                self.add(label, *_click(edit))
            case {"do": "step", "object": index, "rank": int(rank)}:
                self.step(index, rank)
            case {"do": "step", "label": label, "rank": int(rank)}:
                self._append(label, self._alternative(label, None, rank))
            case {"do": "relabel", "label": label}:
                self.relabel(edit.get("object"), label)
            case {"do": "remove", "object": index}:
                del self.objects[index]
            case {"do": "clear"}:
                self.clear(edit.get("label"))
            case _:
                raise UsageError(f"{edit!r} is not an edit.")

    def click(self, index: int, x: float, y: float, size: int = 0) -> None:
        """Cut a segment out of the object of this class at a point, or else add it to this one."""
        label = self.objects[index].label
        kin = [index, *(at for at, other in enumerate(self.objects) if other.label == label)]
        index = next((at for at in kin if self._segments.holds(self.objects[at].mask, x, y)), index)
        found = self.objects[index]
        mask, self.sizes = self._segments.toggled(found.mask, found.label, x, y, size)
        self.objects[index] = replace(found, mask=mask)

    def add(self, label: str, x: float, y: float, size: int = 0) -> None:
        """Make a new object of the likeliest outline round a point."""
        mask, self.sizes = self._segments.object_at(label, x, y, size)
        self._append(label, mask)

    def step(self, index: int, rank: int) -> None:
        """Swap an object's outline for the picture's ``rank``-th other candidate."""
        found = self.objects[index]
        self.objects[index] = replace(found, mask=self._alternative(found.label, found.mask, rank))

    def relabel(self, index: int | None, label: str) -> None:
        """Give an object, or a picture without any, another label."""
        if index is None:
            self.labels = [found.label for found in self.objects]
        else:
            old = self.objects[index].label
            self.objects[index] = replace(self.objects[index], label=label)
            if all(found.label != old for found in self.objects):
                self.labels.remove(old)
        self.labels = list(dict.fromkeys([*self.labels, label]))

    def clear(self, label: str | None = None) -> None:
        """Take one label, or all, off the picture, objects included."""
        self.labels = [kept for kept in self.labels if label not in (None, kept)]
        self.objects = [found for found in self.objects if found.label in self.labels]

    @property
    def result(self) -> Result:
        """The picture as it stands. An object that was clicked away to nothing is gone."""
        objects = tuple(found for found in self.objects if found.mask.area)
        return replace(self._shown, labels=tuple(self.labels), objects=objects)

    def _append(self, label: str, mask: Mask) -> None:
        self.objects.append(Object(label, 1.0, mask))
        self.labels = list(dict.fromkeys([*self.labels, label]))

    def _alternative(self, label: str, mask: Mask | None, rank: int) -> Mask:
        others = self._segments.alternatives(label, mask)
        if not 0 <= rank < len(others):
            raise UsageError("There is no further outline. Click segments in and out instead.")
        return others[rank].scaled(self._shown.width, self._shown.height)


def _click(edit: Mapping[str, Any]) -> tuple[float, float, int]:
    match edit:
        case {"x": int(x) | float(x), "y": int(y) | float(y), "size": int(size)} if (
            0 <= x < 1 and 0 <= y < 1
        ):
            return x, y, size
    raise UsageError(f"{edit!r} names no point in the picture.")
