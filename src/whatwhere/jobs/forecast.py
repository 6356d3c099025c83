"""What a user should know before long work: the data, what can be seen in it, and the time."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from statistics import median

from whatwhere.data import Entry
from whatwhere.errors import PictureError
from whatwhere.jobs.run import Run
from whatwhere.methods.extractor import Extractor
from whatwhere.runtime.wording import counted, duration, listed, size

MOST_CLASSES_SHOWN = 200
SIZED_PICTURES = 5
TIMED_PICTURES = 5

SMALLEST_THING = 8
"""Pixels of the shrunk picture: about half of a backbone's patch, or of a local descriptor."""


def summary(entries: Sequence[Entry]) -> str:
    """The classes, and the counts of labelled, negative and unlabelled pictures."""
    sizes = Counter(label for entry in entries for label in entry.labels or ())
    labelled = sum(bool(entry.labels) for entry in entries)
    unlabelled = sum(entry.labels is None for entry in entries)
    classes = [f"{label} ({count:,})" for label, count in sorted(sizes.items())]
    return (
        f"{counted(len(entries), 'picture')}: {labelled:,} labelled, "
        f"{len(entries) - labelled - unlabelled:,} negative, {unlabelled:,} unlabelled. "
        f"{counted(len(classes), 'class', 'classes')}: "
        f"{listed(classes, MOST_CLASSES_SHOWN) or 'none'}."
    )


def tell_shrinkage(extractor: Extractor, entries: Sequence[Entry], run: Run) -> None:
    """Say how far the median of a few pictures is shrunk, and so what is too small to see."""
    sizes = []
    for entry in entries[:: math.ceil(len(entries) / SIZED_PICTURES)]:
        with suppress(PictureError):
            picture = extractor.read(entry.path)
            sizes.append((picture.width, picture.height))
    if not sizes:
        return
    width, height = sorted(sizes, key=math.prod)[len(sizes) // 2]
    factor = max(math.sqrt(width * height / extractor.method.seen_pixels), 1)
    seen = f"shrunk {factor:.1f} times" if factor >= 1.05 else "seen in full"
    run.note(
        f"A typical picture, {width}×{height}, is {seen}: things under about "
        f"{round(SMALLEST_THING * factor)} pixels across may be missed."
    )


def tell_room(needed: int, run: Run) -> None:
    """Warn if a job's descriptions will push each other out of the cache."""
    if needed > run.cache.limit:
        run.progress.warn(
            f"This job needs about {size(needed)} of cache, and the limit is "
            f"{size(run.cache.limit)}, so pictures will be described more than once. Raise it, "
            f"even now, with `whatwhere cache --limit {math.ceil(needed * 1.2e-9)}GB`."
        )


class Forecast:
    """Times the first pictures that were not in the cache, and says what the rest will take."""

    def __init__(self, run: Run, doing: str, pictures: int | None) -> None:
        self._run, self._doing, self._left = run, doing, pictures or 0
        self._seconds: list[float] = []

    def add(self, seconds: float | None) -> None:
        """Count a picture, with the time that it took unless it was cached."""
        self._left -= 1
        if seconds is None or len(self._seconds) == TIMED_PICTURES:
            return
        self._seconds.append(seconds)
        if len(self._seconds) == TIMED_PICTURES and self._left > 0:
            each, width = median(self._seconds), self._run.workers.width
            self._run.progress.say(
                f"{self._doing} takes {each:.2f} s a picture: expect about "
                f"{duration(each * self._left / width)} on {counted(width, 'core')}."
            )
