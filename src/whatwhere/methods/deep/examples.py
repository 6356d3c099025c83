"""What a person's boxes and masks teach, beyond which tokens are which class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

from whatwhere.algorithms.boxes import box_in_shares, box_ious
from whatwhere.arrays import Bools, Floats
from whatwhere.methods.deep.box_style import BoxStyle
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.objects import segmenter_for
from whatwhere.methods.deep.outlines import PIXELS_A_TOKEN
from whatwhere.methods.deep.prompts import box_prompt
from whatwhere.methods.deep.proposals import cover_of, from_segmenter
from whatwhere.methods.deep.pseudo_labels import TokenObject
from whatwhere.methods.deep.selection import log_sizes
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.teaching import Teacher
from whatwhere.methods.deep.treatments import Step
from whatwhere.methods.method import Checked, WorkingPicture
from whatwhere.results import Object
from whatwhere.segmenters.loading import NONE

FITS_ITS_BOX = 0.25
"""A mask for a box must have this IoU with it, and else the ellipse in the box stands in."""

PRIOR_SPREAD, PRIOR_OBJECTS = 0.8, 2
"""Of the log of a class's size: a few examples say little about how much it varies."""

LEAST_RELIANCE = 0.8
"""A class gets a usual size only if it follows its examples so far."""

BETTER = Step(0.1, 0.04)
"""By how much examples must place a class better than labels do, in AP over tokens."""

UNCHECKED_AP, POOR_AP = 0.6, 0.35
"""What is expected of examples that are too few to be held out, and the least of any."""

TYPICAL = Step(0.5, 0.07)
"""How surely examples must find their class in its other pictures, as the mean best probability."""


class Detection(NamedTuple):
    """An object found in a held-out example, with its (4,) tight and voted boxes."""

    label: int
    score: float
    tight: Floats
    voted: Floats


@dataclass(frozen=True)
class OnGrid:
    """The step that takes a picture's examples to its tokens. A bare box gets a mask."""

    classes: Sequence[str]
    settings: DeepSettings

    def __call__(
        self, picture: WorkingPicture, description: Description, objects: Sequence[Object]
    ) -> list[TokenObject]:
        rows, columns = grid = description.grid
        shape = rows * PIXELS_A_TOKEN, columns * PIXELS_A_TOKEN
        settings = self.settings
        segmenter = None if settings.segmenter == NONE else segmenter_for(picture, settings)
        placed = []
        for one in objects:
            x0, y0, x1, y1 = one.mask.box
            box = np.divide(one.box, [one.mask.width, one.mask.height] * 2)
            inside = one.mask.scaled(columns * 14, rows * 14).to_array()
            if one.mask.area == (x1 - x0) * (y1 - y0) or not inside.any():
                prompts = [box_prompt(box)]
                masks = segmenter.segment(prompts) if segmenter else []
                readings = from_segmenter(prompts[: len(masks)], masks, shape)
                inside = _mask_for(box, [(p.inside, p.quality) for p in readings], shape)
            cover = cover_of(inside, grid).ravel()
            placed.append(TokenObject(self.classes.index(one.label), cover, box))
        return placed


def _mask_for(
    box: Floats, readings: Sequence[tuple[Bools, float]], shape: tuple[int, int]
) -> Bools:
    """The reading that fits a box best, cut to it."""
    y, x = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    across, down = (
        np.abs(2 * at - box[axis] - box[axis + 2]) / (box[axis + 2] - box[axis])
        for axis, at in enumerate((x, y))
    )
    radii = np.hypot(across, down)
    best, ellipse = 0.0, radii <= max(0.9, radii.min())
    chosen, within = ellipse, np.maximum(across, down) <= 1
    for inside, quality in readings:
        fit = box_ious(box_in_shares(inside)[None], box[None]).item()
        if fit >= FITS_ITS_BOX and fit * quality > best and (inside & ellipse & within).any():
            best, chosen = fit * quality, inside & within
    return np.asarray(chosen)


def usual_sizes(objects: Sequence[TokenObject], reliances: Floats) -> Floats:
    """(classes, 2): the mean and spread of the log of a box's size; NaN where there is none.

    Where labels place a class as well as its examples do, those may be a few odd ones: a review
    begins with the worst. So their size counts only where the class relies on them.
    """
    sizes = np.full((len(reliances), 2), np.nan, np.float32)
    for label in {one.label for one in objects if reliances[one.label] > LEAST_RELIANCE}:
        own = log_sizes(np.stack([one.box for one in objects if one.label == label]))
        squares = len(own) * own.var() + PRIOR_OBJECTS * PRIOR_SPREAD**2
        spread = np.sqrt(squares / (len(own) - 1 + PRIOR_OBJECTS))
        sizes[label] = own.mean(), spread
    return sizes


def reliance(truth: Bools, by_labels: Floats, by_examples: Floats) -> float:
    """How far a class should follow its examples, from held-out (tokens,) probabilities.

    ``by_examples`` is NaN for the tokens of a picture that had no other examples to learn from.
    """
    if not truth.any():
        return 0.0
    checked = np.isfinite(by_examples)
    if not truth[checked].any():
        return BETTER(UNCHECKED_AP - average_precision_score(truth, by_labels))
    labels, examples = (
        average_precision_score(truth[checked], own[checked]) for own in (by_labels, by_examples)
    )
    return BETTER(max(examples, POOR_AP) - labels)


@dataclass(frozen=True)
class Detecting:
    """The step that outlines an example with the one of some models that never saw it."""

    teachers: Sequence[Teacher]

    def __call__(
        self, picture: WorkingPicture, description: Description, given: tuple[int, list[int]]
    ) -> list[Detection]:
        fold, labels = given
        finder = self.teachers[fold].inference(picture, description).finder(labels)
        return [
            Detection(one.label, one.score, one.tight_box, one.contest.voted_box(one.number))
            for one in finder.found()
        ]


def box_styles(
    found: Mapping[int, Sequence[Detection]],
    true: Mapping[int, Sequence[TokenObject]],
    classes: int,
) -> list[BoxStyle]:
    """Each class's style, from the pictures in ``found``."""
    pairs: list[list[Floats]] = [[] for _ in range(classes)]
    for index, detections in found.items():
        for one in true[index]:
            own = [
                d for d in detections if d.label == one.label and _on_each_other(d.tight, one.box)
            ]
            if own:
                best = max(own, key=lambda detection: detection.score)
                pairs[one.label].append(np.stack([best.tight, best.voted, one.box]))
    return [BoxStyle.fit(*np.reshape(own, (-1, 3, 4)).transpose(1, 0, 2)) for own in pairs]


def _on_each_other(found: Floats, drawn: Floats) -> bool:
    """Whether the found box's centre is in the middle of the drawn one."""
    offset = np.abs(found[:2] + found[2:] - drawn[:2] - drawn[2:])
    return bool((offset < 0.6 * (drawn[2:] - drawn[:2])).all())


def check(
    found: Sequence[Detection], true: Sequence[TokenObject], styles: Sequence[BoxStyle]
) -> Iterator[Checked]:
    """Whether each of a picture's detections has an IoU of ½ with an example of its own."""
    free = np.ones(len(true), bool)
    boxes, labels = np.stack([one.box for one in true]), np.array([one.label for one in true])
    for label, score, tight, voted in sorted(found, key=lambda detection: -detection.score):
        ious = (
            box_ious(styles[label].drawn(tight, voted)[None], boxes)[0] * (labels == label) * free
        )
        free[ious.argmax()] &= ious.max() < 0.5
        yield Checked(label, score, bool(ious.max() >= 0.5))
