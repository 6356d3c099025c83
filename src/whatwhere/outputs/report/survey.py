"""One pass over a results store, into the arrays that a report is drawn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.model.decision import EVEN, DecisionRule
from whatwhere.outputs.store import Store


@dataclass(frozen=True)
class Survey:
    """Every picture of a job, without its masks.

    In ``judged`` and ``not_found``, a burst counts once, by its clearest picture.

    Attributes:
        known: (pictures,) labelled or negative.
        given: (pictures, classes) the user's labels.
        judged: (pictures,) known, and scored by a model that did not learn from it.
        not_found: (pictures, classes) given labels without an object.
        probabilities: (pictures, classes), held out where there is such a score.
        answers: (pictures, classes) the labels that go with those probabilities.
        outlines: (pictures, classes) the best object's score, NaN where there is no object.
        unusual: (pictures,) the score of the most unusual region, or NaN.
        objects: (classes,) how many were outlined.
        groups: (pictures,) numbers, equal within a group and for copies of a file.
        bursts: How many there are, clips included.
        pixels: The mean size of a picture.
    """

    known: Bools
    given: Bools
    judged: Bools
    not_found: Bools
    probabilities: Floats
    answers: Bools
    outlines: Floats
    unusual: Floats
    objects: Ints
    groups: Ints
    bursts: int
    pixels: float

    @classmethod
    def of(cls, store: Store) -> Self:
        job, count = store.job, len(store)
        column = {label: index for index, label in enumerate(job.classes)}
        shape = (count, len(column))
        known, held_out = np.zeros((2, count), bool)
        given, answers = np.zeros((2, *shape), bool)
        probabilities, outlines = np.full((2, *shape), np.nan, np.float32)
        unusual, objects = np.full(count, np.nan), np.zeros(len(column), int)
        groups, first_of_group, pixels = np.zeros(count, int), dict[str, int](), 0
        bursts, first_of_burst = np.arange(count), dict[tuple[str, object], int]()
        for row, record in enumerate(store.records()):
            entry, result = record.entry, record.result
            known[row], held_out[row] = entry.labels is not None, record.held_out is not None
            given[row, [column[label] for label in entry.given or () if label in column]] = True
            answers[row, [column[label] for label in result.labels]] = True
            probabilities[row] = list((record.held_out or result.scores).values())
            for found in result.objects:
                at = column[found.label]
                outlines[row, at] = np.fmax(outlines[row, at], found.score)
                objects[at] += 1
            unusual[row] = result.unusual.score if result.unusual else np.nan
            groups[row] = first_of_group.setdefault(
                entry.group or entry.burst or record.digest, row
            )
            if entry.burst:
                bursts[row] = first_of_burst.setdefault((entry.burst, entry.given), row)
            pixels += result.width * result.height
        thresholds = np.array([job.thresholds.get(label, EVEN) for label in column], np.float32)
        answers[held_out] = DecisionRule(job.exclusive, thresholds).decide(probabilities[held_out])
        by_clarity = np.lexsort((-probabilities.max(axis=1), bursts))
        leading = np.zeros(count, bool)
        leading[by_clarity[np.unique(bursts[by_clarity], return_index=True)[1]]] = True
        outlined = np.zeros(shape, bool)
        np.logical_or.at(outlined, bursts, ~np.isnan(outlines))
        return cls(
            known=known,
            given=given,
            judged=leading & (known & held_out if job.kind == "label" else known),
            not_found=given & ~outlined[bursts] & leading[:, None],
            probabilities=probabilities,
            answers=answers,
            outlines=outlines,
            unusual=unusual,
            objects=objects,
            groups=groups,
            bursts=len({name for name, _ in first_of_burst}),
            pixels=pixels / max(count, 1),
        )
