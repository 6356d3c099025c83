"""What is done with a part: pass, fail or hold."""

from collections.abc import Sequence
from dataclasses import replace
from math import dist, hypot

from whatwhere.arrays import Floats
from whatwhere.data.sizes import Sizes
from whatwhere.measurement import size_of
from whatwhere.results import Disposition, Object, Result

DOUBTFUL = 1 / 3
"""A picture with no label is held from this chance of a defect: half as likely as none."""

UNUSUAL_BLUR = 0.1
"""How much longer than its cause an unusual region may be, as a share of the picture's diagonal."""


def disposition(
    labelled: bool, probabilities: Floats, unusual: float, *, exclusive: bool, unusual_limit: float
) -> Disposition:
    """The rule, for a picture that was read and is not blank. Any other is held.

    Args:
        labelled: It was given a label.
        probabilities: (classes,). If ``exclusive``, they come from one softmax, and add up.
        unusual: Its score, or NaN if it has none.
    """
    if labelled:
        return "fail"
    defect = probabilities.sum() if exclusive else probabilities.max(initial=0)
    return "hold" if defect >= DOUBTFUL or unusual >= unusual_limit else "pass"


def within_limits(result: Result, sizes: Sizes) -> tuple[Result, list[Object]]:
    """Without the objects whose length does not count, and beside it the found ones among those.

    A label goes with the last of its objects. One that had none stays, as its size is unknown.
    """

    def counts(one: Object) -> bool:
        return one.label not in sizes.limits or sizes.counts(one.label, size_of(one.mask).length)

    kept, dropped = list[Object](), list[Object]()
    for one in result.objects:
        (kept if counts(one) else dropped).append(one)
    dismissed = {one.label for one in dropped} - {one.label for one in kept}
    limited = replace(
        result,
        labels=tuple(label for label in result.labels if label not in dismissed),
        objects=tuple(kept),
        doubtful=tuple(filter(counts, result.doubtful)),
        dismissed=tuple(sorted(dismissed)),
    )
    return limited, dropped


def is_explained(region: Object, objects: Sequence[Object]) -> bool:
    """Whether an unusual region is one of some objects: it touches one, and is little longer."""
    blur = UNUSUAL_BLUR * hypot(region.mask.width, region.mask.height)
    return any(
        one.mask.intersection(region.mask).area and _diagonal(region) <= _diagonal(one) + blur
        for one in objects
    )


def _diagonal(one: Object) -> float:
    return dist(one.box[:2], one.box[2:])
