"""A picture's labels and objects while a person corrects them."""

from dataclasses import dataclass, replace
from typing import Self

from whatwhere.outputs.doubles import doubles
from whatwhere.results import Box, Mask, Object, Result
from whatwhere.review.clicks import Click


@dataclass(frozen=True)
class Piece:
    """An object, with what the person has said of it.

    Attributes:
        clicks: Those that later clicks should agree with.
        painted: Its outline is a person's work, so a click changes only what lies under it.
        framed: Its ``drawn_box`` is a person's, and stays when the outline changes.
    """

    found: Object
    clicks: tuple[Click, ...] = ()
    painted: bool = False
    framed: bool = False

    def outlined(self, mask: Mask) -> Self:
        """With another outline. A person's box grows to hold it."""
        box = self.found.drawn_box if self.framed and mask.area else None
        if box:
            box = Box(*map(min, box[:2], mask.box[:2]), *map(max, box[2:], mask.box[2:]))
        return replace(self, found=replace(self.found, mask=mask, drawn_box=box))


@dataclass(frozen=True)
class Draft:
    """An object that was clicked away to nothing keeps its place until the draft is saved.

    Attributes:
        sizes: The least and greatest ``size`` that makes a difference to the last edit.
    """

    shown: Result
    labels: tuple[str, ...]
    pieces: tuple[Piece, ...]
    sizes: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, shown: Result, *, vouched: bool = False) -> Self:
        """``vouched`` says that the objects are a person's, and not the model's."""
        pieces = tuple(Piece(found, painted=vouched, framed=vouched) for found in shown.objects)
        return cls(shown, shown.labels, pieces)

    @property
    def objects(self) -> list[Object]:
        return [piece.found for piece in self.pieces]

    @property
    def result(self) -> Result:
        """The picture as it would be saved."""
        objects = tuple(found for found in self.objects if found.mask.area)
        return replace(self.shown, labels=self.labels, objects=objects)

    def with_piece(self, index: int, piece: Piece) -> Self:
        """Replace an object or, at the index after the last, add one."""
        pieces = (*self.pieces[:index], piece, *self.pieces[index + 1 :])
        return replace(self, pieces=pieces, labels=_with(self.labels, piece.found.label))

    def without_piece(self, index: int) -> Self:
        """The label stays, as one whose outline is still to be made."""
        return replace(self, pieces=self.pieces[:index] + self.pieces[index + 1 :])

    def relabelled(self, index: int | None, label: str) -> Self:
        """Give an object, or a picture without any, another label.

        If it lies on an object that has that label already, the two become one.
        """
        if index is None:
            shown = tuple(found.label for found in self.objects)
            return replace(self, labels=_with(shown, label))
        piece = self.pieces[index]
        changed = self.with_piece(index, replace(piece, found=replace(piece.found, label=label)))
        objects = changed.objects
        [twins] = doubles(objects[index : index + 1], objects)
        kept = (
            other
            for at, other in enumerate(changed.pieces)
            if at == index or not (twins[at] and other.found.label == label)
        )
        return replace(changed, pieces=tuple(kept)).without_spare(piece.found.label)

    def without_spare(self, label: str) -> Self:
        """Without a label, if no object has it."""
        return self if any(found.label == label for found in self.objects) else self.cleared(label)

    def cleared(self, label: str | None = None) -> Self:
        """Take one label, or all, off the picture, objects included."""
        labels = tuple(kept for kept in self.labels if label not in (None, kept))
        pieces = tuple(piece for piece in self.pieces if piece.found.label in labels)
        return replace(self, labels=labels, pieces=pieces)


def _with(labels: tuple[str, ...], label: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*labels, label]))
