"""The objects that a model finds in training pictures, for the next model to learn from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import expit, logit

from whatwhere.arrays import Arrays, Floats
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.inference import DeepInference
from whatwhere.methods.deep.objects import Found
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.pseudo_labels import PseudoLabels, TokenObject, from_objects
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.shape_model import Votes, votes_of
from whatwhere.methods.deep.specks import LARGEST_HALO, specks_in
from whatwhere.methods.method import TrainingSet, WorkingPicture

T = TypeVar("T")
R = TypeVar("R")

TRUSTED = 0.35
"""An object teaches from this score, and so does each class's best in a picture."""

MOST_VOTING = 8
"""So many objects of a picture teach the shape model."""


class Lesson(NamedTuple):
    """One picture's objects, and what they teach the token classifier and the shape model.

    Attributes:
        specks: By class, whether its best object holds a speck.
    """

    pseudo_labels: PseudoLabels
    votes: list[Votes]
    objects: list[TokenObject]
    specks: dict[int, bool]


def on_workers(
    training: TrainingSet,
    step: Callable[[WorkingPicture, Description, T], R],
    given: dict[int, T],
    doing: str,
) -> dict[int, R]:
    """By picture index, a step that needs the pixels, and something that is given for each."""
    signatures, pictures = training.signatures, training.pictures
    tasks = [(pictures[i : i + 1], signatures[i : i + 1], own) for i, own in given.items()]
    answers = training.workers.map(partial(_run, step), tasks)
    return dict(zip(given, training.progress.track(answers, doing, len(tasks)), strict=True))


def _run(
    step: Callable[[WorkingPicture, Description, T], R],
    task: tuple[Sequence[WorkingPicture], Sequence[Arrays], T],
) -> R:
    [picture], [signatures], given = task
    return step(picture, Description(signatures), given)


@dataclass(frozen=True)
class Teacher:
    """A model, which is sent to every worker. No inference switch changes what it teaches."""

    parameters: DeepParameters
    settings: DeepSettings

    def inference(self, picture: WorkingPicture, description: Description) -> DeepInference:
        settings = replace(self.settings, refine=True, instances=True)
        return DeepInference(picture, description, self.parameters, settings)

    def __call__(
        self, picture: WorkingPicture, description: Description, labels: list[int]
    ) -> Lesson:
        finder = self.inference(picture, description).finder(labels)
        found = list(finder.found())
        objects = sorted(_trusted(found), key=lambda one: -one.weight)
        best: Floats = finder.maps.raised[:-1].max(axis=0).ravel()
        seeds = from_objects(objects, best, description.grid, len(self.parameters.tempering))
        votes = [votes_of(description, one) for one in objects[:MOST_VOTING]]
        firsts = {one.label: one for one in reversed(found)}.values()
        specks = {o.label: bool(specks_in(o.contest, o.number, LARGEST_HALO)) for o in firsts}
        return Lesson(seeds, votes, objects, specks)


def _trusted(found: Iterable[Found]) -> Iterator[TokenObject]:
    seen = set()
    for one in found:
        if one.score >= TRUSTED or one.label not in seen:
            weight = float(expit(logit(np.clip(one.score, 1e-3, 0.999)) + 1))
            yield TokenObject(one.label, one.contest.covers[one.number], one.box, weight)
        seen.add(one.label)
