"""What a user should know before long work: the data, what can be seen in it, and the time."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from statistics import fmean, median

from whatwhere.data import Entry
from whatwhere.data.pictures import Picture
from whatwhere.data.targets import Targets
from whatwhere.errors import PictureError
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.run import Run
from whatwhere.methods.extractor import Extractor, identify
from whatwhere.methods.method import Workload
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.wording import counted, duration, listed, size

MOST_CLASSES_SHOWN = 200
SIZED_PICTURES = 5
TIMED_PICTURES = 5

TOGETHER, MOST_PAIRED = 0.75, 50
"""Two classes cannot be told apart if this share of the pictures of either show both."""

MOSTLY = 0.9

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


def tell_inseparable(entries: Sequence[Entry], outlined: Collection[str], run: Run) -> None:
    """Warn of classes that nearly always come together, unless a person ``outlined`` them."""
    counts = Counter(entry.labels for entry in entries if entry.labels)
    sizes, pairs = Counter[str](), Counter[tuple[str, str]]()
    for labels, count in counts.items():
        sizes.update(dict.fromkeys(labels, count))
        pairs.update(dict.fromkeys(combinations(sorted(labels)[:MOST_PAIRED], 2), count))
    close = (p for p, both in pairs.items() if both >= TOGETHER * (sum(sizes[c] for c in p) - both))
    if together := sorted({label for pair in close for label in pair} - set(outlined)):
        run.notes.append(
            f"These classes are nearly always in the same pictures as another, so labels cannot "
            f"say which is which, and their outlines will be mixed up: {listed(together)}. Draw "
            "boxes on five or ten pictures and give them with --examples, or correct a few in "
            "`whatwhere review`."
        )
        run.progress.warn(run.notes[-1])


def treatments(shares: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    """How each class was mostly treated, and how to overrule it."""
    kinds = defaultdict(list)
    for label, own in shares.items():
        kind = max(own, key=own.__getitem__)
        kinds[kind].append(label if own[kind] >= MOSTLY else f"{label} ({own[kind]:.0%})")
    if kinds:
        treated = "; ".join(f"as {kind}s: {listed(labels)}" for kind, labels in kinds.items())
        yield f"Outlined {treated}. --set things=CLASS, defects= or textures= overrules that."


def few_pictures(extractor: Extractor, entries: Sequence[Entry]) -> list[Picture]:
    """Some that can be read, the smallest first."""
    pictures: list[Picture] = []
    for entry in entries[:: math.ceil(len(entries) / SIZED_PICTURES)]:
        with suppress(PictureError):
            pictures.append(extractor.read(entry.path))
    return sorted(pictures, key=lambda picture: picture.width * picture.height)


def tell_time(
    extractor: Extractor,
    entries: Sequence[Entry],
    few: Sequence[Picture],
    examples: int,
    run: Run,
    *,
    outlines: bool,
) -> None:
    """Say how long the rest of a job that learns will take, if its method knows."""
    targets, _ = Targets.with_classes([entry.labels for entry in entries])
    if not targets.known.any():
        return
    cached = CachedExtractor.of(extractor, run.cache)
    fresh, cores = fmean(not cached.has(identify(one)) for one in few), run.workers.width
    work = Workload(targets, examples, few[len(few) // 2], fresh, outlines, cores)
    with one_thread():
        seconds = extractor.method.seconds(work)
    if seconds is not None:
        run.progress.expect(seconds)
        about = "about" if fresh else "at most about"
        run.progress.say(f"The whole job should take {about} {duration(seconds)} more.")


def tell_shrinkage(extractor: Extractor, typical: Picture, run: Run) -> None:
    """Say how far a picture of that size is shrunk, and so what is too small to see."""
    width, height = typical.width, typical.height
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
        if (
            len(self._seconds) == TIMED_PICTURES
            and self._left > 0
            and not self._run.progress.remaining()
        ):
            each, width = median(self._seconds), self._run.workers.width
            self._run.progress.say(
                f"{self._doing} takes {each:.2f} s a picture: expect about "
                f"{duration(each * self._left / width)} on {counted(width, 'core')}."
            )
