"""Objects in the order of their lots, and how many of all are right, given the first few answers.

Each object is drawn by itself, so it does not matter that those of one picture are alike. Its lot
follows from its picture and where it lies there. A new model thus meets the old questions again,
wherever it has the old objects (permanent random numbers).
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logit, softmax

from whatwhere.arrays import Floats, Ints
from whatwhere.outputs.audit.inventory import Inventory
from whatwhere.outputs.audit.questions import AnswerBook, Question, lot

DRAWS = 1000
"""From the posterior. An end of a 95% interval is then exact to about a twentieth of its arm."""

BANDS = 20
"""Scores are counted in so many bands of equal width."""

EVEN_ANSWERS = 100
"""So many give the precision to ±10 points, whatever it is. After them, rare classes catch up."""

FIRST_ANSWERS, FIRST_OF_A_CLASS = 24, 5
"""The classes share so many of the first answers evenly, up to so many each, however rare."""

ODD_CLASS = 0.2
"""The chance that a class is like none of the others."""

CELLS = 12
"""An object keeps its lot while its middle stays in one of so many by so many cells."""

_INTERCEPTS = np.linspace(-7, 7, 113)
_SLOPES = np.linspace(-1.5, 3.5, 21)
_SPREADS = np.array([0.3, 0.7, 1.5, 2.5])


class Tallied(NamedTuple):
    """The answers up to the first question that has none.

    Attributes:
        right, wrong: (classes, bands).
        asked: With those that the person could not tell.
    """

    right: Ints
    wrong: Ints
    asked: int

    @property
    def answered(self) -> int:
        return int(self.right.sum() + self.wrong.sum())


class ObjectSample:
    """Some ``rows`` of an inventory, in the order in which they are asked about.

    Args:
        by_score: The chance of being asked follows the score, as suits doubtful candidates.

    Attributes:
        counts: (classes, bands) of them all.
    """

    def __init__(
        self, inventory: Inventory, rows: Ints, seed: int = 0, *, by_score: bool = False
    ) -> None:
        objects = inventory.objects[rows]
        labels, bands = objects["label"], band_of(objects["score"])
        self.counts = np.zeros((len(inventory.classes), BANDS), int)
        np.add.at(self.counts, (labels, bands), 1)
        lots = _lots(inventory, rows, seed)
        turns = lots / (bands + 0.5) ** 2 if by_score else _turns(lots, labels)
        order = np.argsort(turns)
        self._cells = list(zip(labels[order].tolist(), bands[order].tolist(), strict=True))
        self.question = cache(lambda turn: inventory.question(int(rows[order[turn]])))

    def __len__(self) -> int:
        return len(self._cells)

    def tally(self, book: AnswerBook) -> Tallied:
        """Later answers are left out: they are of objects that stayed, and so no fair sample."""
        counts, asked = np.zeros((2, *self.counts.shape), int), 0
        while asked < len(self) and (answer := book.get(self.question(asked))):
            if answer.yes is not None:
                counts[0 if answer.yes else 1][self._cells[asked]] += 1
            asked += 1
        return Tallied(counts[0], counts[1], asked)

    def open_questions(self, book: AnswerBook, until: int) -> list[Question]:
        """Those of the first ``until`` that have no answer."""
        questions = map(self.question, range(min(until, len(self))))
        return [question for question in questions if not book.get(question)]


def band_of(scores: Floats) -> Ints:
    """A score is in band b or above if it is at least ``b / BANDS``."""
    return np.searchsorted(np.arange(1, BANDS) / BANDS, scores, "right")


def draw_right(counts: Ints, tallied: Tallied, rng: np.random.Generator) -> Ints:
    """(draws, classes, bands) how many of the ``counts`` are right.

    Those that were asked about are known. Each other one is right with the chance σ(c + b·z), where
    z is the logit of its score, less the mean. The classes' intercepts c are normal round a common
    mean, so that a class with few answers leans on the others. The posterior is summed on a grid.
    """
    right, wrong, _ = tallied
    unasked = counts - right - wrong
    draws = np.tile(right, (DRAWS, 1, 1))
    if not unasked.any():
        return draws
    z = logit((np.arange(BANDS) + 0.5) / BANDS)
    z -= np.average(z, weights=counts.sum(axis=0))
    logits = _INTERCEPTS[:, None] + _SLOPES[:, None, None] * z
    # (slopes, classes, intercepts), and then (slopes, classes, means and spreads).
    log_likelihood = log_expit(logits) @ right.T + log_expit(-logits) @ wrong.T
    log_likelihood = log_likelihood.swapaxes(1, 2)
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=(0, 2), keepdims=True))
    of_intercepts, log_prior = _priors()
    evidence = np.log(likelihood @ of_intercepts.T + 1e-300).sum(axis=1) + log_prior
    chosen = rng.choice(evidence.size, DRAWS, p=softmax(evidence).ravel())
    slope, shared = np.unravel_index(chosen, evidence.shape)
    for label in np.flatnonzero(unasked.any(axis=1)):
        cumulative = (likelihood[slope, label] * of_intercepts[shared]).cumsum(axis=1)
        intercept = (cumulative < rng.random((DRAWS, 1)) * cumulative[:, -1:]).sum(axis=1)
        draws[:, label] += rng.binomial(unasked[label], np.exp(log_expit(logits[slope, intercept])))
    return draws


@cache
def _priors() -> tuple[Floats, Floats]:
    """(means and spreads, intercepts) a class's prior, and (slopes, means and spreads) their log.

    The mean has Jeffreys's prior. The slope is normal round ½, halfway between a score that says
    nothing and one that is a probability.
    """
    means, spreads = (grid.ravel() for grid in np.meshgrid(_INTERCEPTS[::2], _SPREADS))
    of_intercepts = softmax(-0.5 * ((_INTERCEPTS - means[:, None]) / spreads[:, None]) ** 2, axis=1)
    jeffreys = softmax(-np.log(np.cosh(_INTERCEPTS / 2)))
    of_intercepts += ODD_CLASS * (jeffreys - of_intercepts)
    return of_intercepts, -0.5 * (_SLOPES[:, None] - 0.5) ** 2 - np.log(np.cosh(means / 2))


def _turns(lots: Floats, labels: Ints) -> Floats:
    """(rows,) about when each is asked. Within a class, that is in the order of the lots."""
    sizes = np.bincount(labels)
    ranks = np.lexsort((lots, labels)).argsort() - (sizes.cumsum() - sizes)[labels]
    first = np.clip(FIRST_ANSWERS // max(int(np.count_nonzero(sizes)), 1), 1, FIRST_OF_A_CLASS)
    turns = np.minimum(lots * len(lots), EVEN_ANSWERS + lots * sizes[labels])
    return np.where(ranks < first, np.minimum(turns, ranks + lots), turns)


def _lots(inventory: Inventory, rows: Ints, seed: int) -> Floats:
    """(rows,). Objects of one cell are told apart by their rank."""
    objects = inventory.objects[rows]
    sizes = np.array(inventory.sizes).reshape(-1, 2)[objects["picture"]]
    cells = (objects["box"][:, :2] + objects["box"][:, 2:]) * CELLS // (2 * sizes)
    ranks, lots = Counter[tuple[int, ...]](), []
    for picture, (x, y) in zip(objects["picture"].tolist(), cells.tolist(), strict=True):
        lots.append(lot(seed, inventory.contents[picture], x, y, ranks[picture, x, y]))
        ranks[picture, x, y] += 1
    return np.array(lots)
