"""How a model labels pictures that it has not learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.model.answers import Answers
from whatwhere.model.predictor import Predictor


@dataclass(frozen=True)
class LabelRecord:
    """Plain counts, which a results folder can keep. The lists have an entry for each class.

    Attributes:
        pictures, exact: How many were tried, a burst as one, and how many got exactly their labels.
        given, found, answered: The user's labels, those of them that the model gave, and all its.
        like_chance: Its probabilities tell the classes apart no better than chance.
    """

    pictures: int
    exact: int
    given: list[int]
    found: list[int]
    answered: list[int]
    like_chance: bool

    @classmethod
    def of(cls, answers: Answers) -> Self:
        matrices = answers.given, answers.given & answers.answered, answers.answered
        given, found, answered = (matrix.sum(axis=0).tolist() for matrix in matrices)
        exact = int((~answers.wrong).sum())
        return cls(len(answers), exact, given, found, answered, answers.learned_nothing)

    @classmethod
    def of_model(cls, predictor: Predictor) -> Self | None:
        """From its training pictures while they were held out, if it has kept any."""
        record = predictor.record
        if not (len(record.labels) and predictor.classes):
            return None
        answered = predictor.rule.decide(record.probabilities, -np.inf)
        return cls.of(Answers.of(record.labels, answered, record.probabilities, record.bags))

    @property
    def weakest(self) -> int | None:
        """The place of the class with the lowest F1, if there are several and it has a mistake."""
        rows = enumerate(zip(self.given, self.found, self.answered, strict=True))
        f1 = {at: 2 * found / (given + answered) for at, (given, found, answered) in rows if given}
        return min(f1, key=f1.__getitem__) if len(f1) > 1 and min(f1.values()) < 1 else None
