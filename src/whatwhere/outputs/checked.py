"""What checks on single objects mean for their picture.

They change those objects and their doubles, and nothing else. Even if every object has been
checked, nobody has looked for missed ones. So the picture stays undecided, and is no example.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from whatwhere.outputs.doubles import ONE_SPOT, doubles, mask_ious, same_class
from whatwhere.outputs.records import Check
from whatwhere.results import Object, Result


class Fate(StrEnum):
    """What has become of an object. A ``DOUBLE`` has given way to one that was accepted."""

    FOUND = "found"
    DOUBTFUL = "doubtful"
    ACCEPTED = "accepted"
    REMOVED = "removed"
    DOUBLE = "double"


class Weighed(NamedTuple):
    """An object as a model gave it, its fate, and the class that it has now."""

    found: Object
    fate: Fate
    label: str

    @property
    def now(self) -> Object:
        """No score filter should drop what a person has accepted."""
        score = 1.0 if self.fate is Fate.ACCEPTED else self.found.score
        return replace(self.found, label=self.label, score=score)


def weigh(result: Result, checks: Sequence[Check]) -> list[Weighed]:
    """Every checked object, the latest first, and then the model's others.

    The checks may be of an earlier model. An accepted object then stands in place of the new
    model's on its spot, and a removed one takes with it the new one that is most like it.
    """
    checked = {(check.found.label, check.found.mask) for check in checks}
    own = [Weighed(each, Fate.FOUND, each.label) for each in result.objects]
    own += [Weighed(each, Fate.DOUBTFUL, each.label) for each in result.doubtful]
    if not checks:
        return own
    present = {(each.label, each.found.mask) for each in own}
    rest = [each for each in own if (each.label, each.found.mask) not in checked]
    for check in checks:
        # What lies on the spot of a removed double may be the one that was to stay.
        is_earlier = (check.found.label, check.found.mask) not in present
        if is_earlier and not (check.label or check.was_double):
            others = [each.found for each in rest]
            [overlaps] = mask_ious([check.found], others) * same_class([check.found], others)
            if overlaps.max(initial=0) >= ONE_SPOT:
                del rest[overlaps.argmax()]

    judged = [
        Weighed(c.found, Fate.ACCEPTED if c.label else Fate.REMOVED, c.label or c.found.label)
        for c in reversed(checks)
    ]
    objects, kept = [each.now for each in judged], list[int]()
    twins = doubles(objects) & same_class(objects, objects)
    for at, each in enumerate(judged):
        if each.fate is Fate.ACCEPTED and twins[at, kept].any():
            judged[at] = each._replace(fate=Fate.DOUBLE)
        elif each.fate is Fate.ACCEPTED:
            kept.append(at)
    displaced = doubles([each.found for each in rest], [objects[at] for at in kept])
    return judged + [
        each._replace(fate=Fate.DOUBLE) if by.any() else each
        for each, by in zip(rest, displaced, strict=True)
    ]


def with_checks(result: Result, checks: Sequence[Check]) -> Result:
    """The result with the objects that the checks leave it."""
    if not checks:
        return result
    weighed = weigh(result, checks)
    objects = (each.now for each in weighed if each.fate in (Fate.ACCEPTED, Fate.FOUND))
    doubtful = (each.found for each in weighed if each.fate is Fate.DOUBTFUL)
    return replace(result, objects=tuple(objects), doubtful=tuple(doubtful))


def checked_labels(
    labels: Iterable[str], result: Result, checks: Sequence[Check], given: Collection[str] | None
) -> tuple[str, ...]:
    """A picture's labels after its checks. ``result`` is without them.

    A label stays when its last object is removed, since the outline may have been a bad one of a
    true thing, and the picture must not pass for one without it. Only a label that was not
    ``given``, and whose objects were all of other classes, goes.
    """
    weighed = weigh(result, checks)
    shown = [each.label for each in weighed if each.fate in (Fate.ACCEPTED, Fate.FOUND)]
    own = [each for each in weighed if each.found not in result.doubtful]
    misnamed = {each.found.label for each in own if each.fate in (Fate.ACCEPTED, Fate.DOUBLE)}
    removed = {each.label for each in own if each.fate is Fate.REMOVED}
    gone = misnamed - removed - set(given or ())
    return tuple(dict.fromkeys([*shown, *(label for label in labels if label not in gone)]))
