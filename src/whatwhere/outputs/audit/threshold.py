"""Whether objects should be found from another score, by what an audit says of each score."""

from typing import NamedTuple

import numpy as np

from whatwhere.outputs.audit.audit import Audit
from whatwhere.outputs.audit.measurement import Draws, Interval
from whatwhere.outputs.audit.object_sample import BANDS, draw_right
from whatwhere.outputs.audit.questions import Question

DOUBTFUL_ANSWERS = 30

LEAST_GAIN = 0.01
"""Of F1. Less is not worth other objects in every file."""


class Proposal(NamedTuple):
    """A threshold, the change in F1, and how many objects it would add and drop."""

    min_score: float
    gain: Interval
    added: int
    dropped: int


def threshold_questions(audit: Audit) -> list[Question]:
    """Those on doubtful candidates that are still open."""
    return audit.sampler.doubtful.open_questions(audit.book, DOUBTFUL_ANSWERS)


def propose(audit: Audit) -> Proposal | None:
    """The threshold whose gain is surest, if the whole of its interval is a gain.

    The true objects are the same at any threshold. It is lowered only once ``threshold_questions``
    are answered.
    """
    sampler, now = audit.sampler, audit.draws
    found, doubtful, true = sampler.objects.counts, sampler.doubtful.counts, now.right + now.missed
    tallied = sampler.doubtful.tally(audit.book)
    right = audit.right_by_band + draw_right(doubtful, tallied, np.random.default_rng(2))
    may_lower, proposals = not threshold_questions(audit), []
    for band in range(1, BANDS):
        added, dropped = int(doubtful[:, band:].sum()), int(found[:, :band].sum())
        if may_lower or not added:
            then_right = np.minimum(right[..., band:].sum(axis=2), true)
            then = Draws((found + doubtful)[:, band:].sum(axis=1), then_right, true - then_right)
            gain = Interval.of(then.f1() - now.f1())
            proposals.append(Proposal(band / BANDS, gain, added, dropped))
    sure = [each for each in proposals if each.gain.low > 0 and each.gain.value >= LEAST_GAIN]
    return max(sure, key=lambda each: each.gain.value + each.gain.low, default=None)
