"""Places in the order of their lots, and how many objects are missed, given the first few answers.

A place is a picture, or a part of a crowded one. Misses come together, so it is places that are
counted as independent, and never the objects in them. A place is drawn the sooner, the more misses
are to be expected there, and then stands for so many fewer others (priority sampling).
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.object_sample import DRAWS
from whatwhere.outputs.audit.questions import AnswerBook, Question, halves, lot
from whatwhere.results import Box

MOST_BOXES = 8
"""A place with more is halved, so that it can be taken in at a glance."""

LEAST_SIDE = 48

# A guess at the misses: for a label, for each of its usual objects if it has none, for each object
# that it has or is short of, and for each unit of the doubtful candidates' scores. A bad guess
# makes the interval wider, and does not move it.
PER_PICTURE, PER_LABEL, PER_LABEL_NOT_FOUND, PER_OBJECT, PER_SCORE = 0.05, 0.15, 0.85, 0.25, 0.5

TAIL_SHARE, TAIL_SIZE = 0.15, 3
"""Where misses come in heaps, a few places hold most, and a small sample may have none of those.
So that share of a place is added, with so many times the largest heap that was seen."""


class Searched(NamedTuple):
    """The answers up to the first question that has none, but for those that could not be told.

    Attributes:
        turns: (answers,) each one's place in the order.
        missed: (answers, classes).
        shares: (answers,) how much of the place was searched.
    """

    turns: Ints
    missed: Ints
    shares: Floats
    asked: int

    @property
    def answered(self) -> int:
        return len(self.turns)


class PlaceSample:
    """The places of an inventory, in the order in which they are asked about.

    A picture that the user has called negative has none, since nothing can be missed there.
    """

    def __init__(self, inventory: Inventory, seed: int = 0) -> None:
        self._inventory = inventory
        places, guesses, usual = [], [], _usual_counts(inventory)
        for picture in np.flatnonzero(~inventory.known | inventory.presence.any(axis=1)).tolist():
            for place, guess in _places_of(inventory, picture, usual):
                places.append((picture, place))
                guesses.append(guess)
        expected = np.array(guesses, np.float32).reshape(len(places), len(inventory.classes))
        # Counts spread as the root of their mean. A miss of a rare class moves the F1 the more.
        weights = np.sqrt(expected @ (expected.sum(axis=0) + 1) ** -1.0)
        keys = np.array([lot(seed, inventory.contents[p], place) for p, place in places]) / weights
        order = np.argsort(keys)
        self._places = [places[at] for at in order]
        self._expected, self._weights, self._keys = expected[order], weights[order], keys[order]
        self.question = cache(self._question)

    def __len__(self) -> int:
        return len(self._places)

    def tally(self, book: AnswerBook) -> Searched:
        """Later answers are left out: they are of places that stayed, and so no fair sample."""
        classes, rows, asked = self._inventory.classes, [], 0
        while asked < len(self) and (answer := book.get(self.question(asked))):
            if answer.yes is not None:
                labels = [miss.label for miss in answer.missed]
                rows.append((asked, answer.halvings, *map(labels.count, classes)))
            asked += 1
        table = np.array(rows, int).reshape(len(rows), 2 + len(classes))
        return Searched(table[:, 0], table[:, 2:], 0.5 ** table[:, 1], asked)

    def open_questions(self, book: AnswerBook, until: int) -> list[Question]:
        """Those of the first ``until`` that have no answer."""
        questions = map(self.question, range(min(until, len(self))))
        return [question for question in questions if not book.get(question)]

    def draw_missed(self, searched: Searched, rng: np.random.Generator) -> Ints:
        """(draws, classes) how many objects have no right box, in all the places.

        Those that were marked are known. For the rest, the guess is scaled by the ratio of marks
        to guesses in the sample, under a Bayesian bootstrap of its places. Half a miss is
        added, as in Jeffreys's prior, so that a sample with no miss still leaves a doubt.
        """
        turns, missed, shares, asked = searched
        expected = self._expected[turns] * shares[:, None]
        rest = (self._expected.sum(axis=0, dtype=float) - expected.sum(axis=0)).clip(0)
        if len(turns) == len(self) and (shares == 1).all():
            return np.tile(missed.sum(axis=0), (DRAWS, 1))
        if not len(turns):
            return np.asarray(rng.poisson(rest * rng.exponential(size=(DRAWS, 1))))
        limit = self._keys[asked] if asked < len(self) else np.inf
        chances = np.minimum(limit * self._weights[turns], 1) * shares
        stands_for = np.maximum(1 / chances - 1, 1e-3)
        weights = rng.exponential(size=(DRAWS, len(turns))) * stands_for
        marks, guesses = weights @ missed, weights @ expected
        heap = ((missed.sum(axis=1) - 1).clip(0) * stands_for).max()
        unseen = rng.gamma(0.5, stands_for.mean(), (DRAWS, 1))
        unseen += rng.gamma(TAIL_SHARE, TAIL_SIZE * heap, (DRAWS, 1))
        marks += unseen * rest / rest.sum()
        # Each class gets one more of its usual places, with the ratio of all classes together.
        common = marks.sum(axis=1, keepdims=True) / guesses.sum(axis=1, keepdims=True)
        one_more = stands_for.mean() * np.average(self._expected, 0, self._expected + 1e-9)
        marks += one_more * common * rng.exponential(size=marks.shape)
        return np.asarray(missed.sum(axis=0) + rng.poisson(rest * marks / (guesses + one_more)))

    def _question(self, turn: int) -> Question:
        inventory, (picture, place) = self._inventory, self._places[turn]
        rows = inventory.found_in(picture)
        boxes = inventory.objects["box"][rows]
        reaches = ((boxes[:, :2] < place[2:]) & (boxes[:, 2:] > place[:2])).all(axis=1)
        return Question(inventory.contents[picture], inventory.named(rows[reaches]), place)


def _usual_counts(inventory: Inventory) -> Floats:
    """(classes,) the mean number of objects in the pictures that have any, and at least one.

    Among crowds, a picture in which little was found may hide as many misses as all the others.
    """
    found, classes = inventory.objects[inventory.objects["found"]], len(inventory.classes)
    pairs = np.unique(found["picture"] * classes + found["label"])
    objects = np.bincount(found["label"], minlength=classes)
    pictures = np.bincount(pairs % max(classes, 1), minlength=classes)
    return np.asarray(np.maximum(objects / np.maximum(pictures, 1), 1))


def _places_of(inventory: Inventory, picture: int, usual: Floats) -> Iterator[tuple[Box, Floats]]:
    """Each with the (classes,) misses that are to be expected there."""
    objects, classes = inventory.objects[inventory.rows_of(picture)], len(inventory.classes)
    width, height = inventory.sizes[picture]
    middles = (objects["box"][:, :2] + objects["box"][:, 2:]) / 2
    labels, found = objects["label"], objects["found"]
    each = np.where(found, PER_OBJECT, PER_SCORE * objects["score"])
    counts = np.bincount(labels[found], minlength=classes)
    lacking = np.where(counts, PER_OBJECT, PER_LABEL_NOT_FOUND) * (usual - counts).clip(0)
    of_labels = inventory.presence[picture] * (PER_LABEL + lacking)
    of_labels += PER_PICTURE / classes
    waiting = [Box(0, 0, width, height)]
    while waiting:
        x0, y0, x1, y1 = place = waiting.pop()
        inside: Bools = ((middles >= (x0, y0)) & (middles < (x1, y1))).all(axis=1)
        if found[inside].sum() > MOST_BOXES and max(x1 - x0, y1 - y0) >= 2 * LEAST_SIDE:
            waiting += halves(place)
            continue
        of_objects = np.bincount(labels[inside], each[inside], classes)
        yield place, of_labels * ((x1 - x0) * (y1 - y0) / (width * height)) + of_objects
