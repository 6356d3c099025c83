"""What an audit asks, and what a person answers.

A question holds all that was shown with it. So its answer outlives the model, and holds for as
long as some model's objects raise the same question.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Bools
from whatwhere.results import Box

SAME_IOU = 0.9
"""Two boxes that overlap by so much get the same answer, unless they lie on the very limit."""


class NamedBox(NamedTuple):
    """An object, without its mask and its score."""

    label: str
    box: Box


class Miss(NamedTuple):
    """The middle of an object that has no right box."""

    label: str
    x: float
    y: float


@dataclass(frozen=True)
class Question:
    """Is the first box right? Or, with a ``place``: has each object there a right box?

    Attributes:
        content: The digest of the picture's file.
        boxes: An object, and then the surer ones of its class that it may be a double of. For a
            place, all objects that reach into it.
        place: A picture, or a part of a crowded one.
    """

    content: str
    boxes: tuple[NamedBox, ...]
    place: Box | None = None

    def is_like(self, other: "Question") -> bool:
        """Whether a person would give both one answer."""
        if self == other:
            return True
        outer = [(each.content, each.place, len(each.boxes)) for each in (self, other)]
        if outer[0] != outer[1]:
            return False
        same = same_boxes(self.boxes, other.boxes)
        return bool(
            same.any(axis=0).all() and same.any(axis=1).all() and (self.place or same[0, 0])
        )

    def part(self, halvings: int) -> Box:
        """The place, or after some halvings a part of it that is picked by lot."""
        assert self.place
        part = self.place
        for _ in range(halvings):
            part = halves(part)[lot(self.content, part) < 0.5]
        return part


@dataclass(frozen=True)
class Answer:
    """Yes, no, or with None "I cannot tell".

    Attributes:
        missed: For a place, why the answer is no.
        halvings: How often the place was halved, because too much was missed there to mark it all.
    """

    yes: bool | None
    missed: tuple[Miss, ...] = ()
    halvings: int = 0


class AnswerBook:
    """Finds the latest answer to a question, or to one like it."""

    def __init__(self, answered: Iterable[tuple[Question, Answer]] = ()) -> None:
        self._by_picture: dict[str, list[tuple[Question, Answer]]] = {}
        for question, answer in answered:
            self.add(question, answer)

    def __len__(self) -> int:
        return sum(map(len, self._by_picture.values()))

    def add(self, question: Question, answer: Answer) -> None:
        self._by_picture.setdefault(question.content, []).append((question, answer))

    def get(self, question: Question) -> Answer | None:
        earlier = reversed(self._by_picture.get(question.content, ()))
        return next((answer for asked, answer in earlier if asked.is_like(question)), None)


def same_boxes(first: Sequence[NamedBox], second: Sequence[NamedBox]) -> Bools:
    """(first, second) they have one class, and next to the same corners."""
    corners = (np.array([e.box for e in some], float).reshape(-1, 4) for some in (first, second))
    labels = [np.array([each.label for each in some], object) for some in (first, second)]
    return np.asarray((box_ious(*corners) >= SAME_IOU) & (labels[0][:, None] == labels[1]))


def halves(box: Box) -> tuple[Box, Box]:
    """Cut across its longer side."""
    if box.x1 - box.x0 >= box.y1 - box.y0:
        middle = (box.x0 + box.x1) // 2
        return box._replace(x1=middle), box._replace(x0=middle)
    middle = (box.y0 + box.y1) // 2
    return box._replace(y1=middle), box._replace(y0=middle)


def lot(*names: object) -> float:
    """A number in (0, 1) that is as good as random, and always the same for the same names."""
    digest = hashlib.blake2b(repr(names).encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48
