"""Classes that are specks: stark, and far smaller than a token or a cell of the segmenter's masks.

The mask that is chosen for a speck is mostly its halo, so the speck takes its place. But a speck
may also be a glint on a stain, or an animal's eye-shine. So that is done only for a class whose
best object holds a speck in most pictures.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from whatwhere.arrays import Floats
from whatwhere.methods.deep.proposals import Origin
from whatwhere.methods.deep.pseudo_labels import TokenObject
from whatwhere.methods.deep.selection import Choice, Contest
from whatwhere.methods.deep.treatments import Step

LARGEST_HALO = 20.0
"""In tokens."""

LARGEST_EXAMPLE = 2.0
"""A box of more tokens is drawn round something else than a speck."""

MOSTLY = Step(0.5, 0.08)


def specks_in(contest: Contest, number: int, halo: float) -> list[int]:
    """The proposals that are specks in one of them, unless that has more tokens than ``halo``."""
    if contest.covers[number].sum() > halo:
        return []
    rivals = np.flatnonzero(contest.rivals(number)).tolist()
    return [rival for rival in rivals if contest.proposals[rival].origin is Origin.SPECK]


def without_halos(contest: Contest, choices: Iterable[Choice], halo: float) -> list[Choice]:
    """Specks get the scores of the masks that hold them. The rest of a halo is dropped."""
    small = contest.covers.sum(axis=1) <= halo
    in_a_halo = np.zeros(len(small), bool)
    scores: dict[int, float] = {}
    for number, score in choices:
        specks = specks_in(contest, number, halo)
        for speck in specks:
            scores.setdefault(speck, score)
            for holder in np.flatnonzero(contest.rivals(speck) & small).tolist():
                in_a_halo |= contest.rivals(holder) & small
        if not (specks or in_a_halo[number]):
            scores[number] = score
    return [Choice(*pair) for pair in scores.items()]


def halos(
    pictures: Sequence[dict[int, bool]], examples: Iterable[TokenObject], classes: int
) -> Floats:
    """(classes,) the most tokens of a mask that gives way to the specks in it.

    Each of ``pictures`` says, by class, whether its best object holds a speck. A class's examples
    have the last word if they are larger.
    """
    small: list[list[bool]] = [[] for _ in range(classes)]
    for one in examples:
        tokens = np.prod(one.box[2:] - one.box[:2]) * len(one.cover)
        small[one.label].append(bool(tokens <= LARGEST_EXAMPLE))
    shares = [
        min(fmean([own[label] for own in pictures if label in own] or [0]), fmean(drawn or [1]))
        for label, drawn in enumerate(small)
    ]
    return np.array([LARGEST_HALO * MOSTLY(share) if share else 0 for share in shares], np.float32)
