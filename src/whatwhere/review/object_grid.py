"""The objects of a job's undecided pictures, as tiles that are checked many at a time.

An object's name is its picture's content hash, a dot, and a digest of its class and mask.
"""

import base64
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from whatwhere.arrays import Arrays, Floats
from whatwhere.errors import PictureError, UsageError
from whatwhere.outputs.checked import Fate, Weighed, weigh
from whatwhere.outputs.checks import Checks
from whatwhere.outputs.decisions import Decisions
from whatwhere.outputs.doubles import doubles
from whatwhere.outputs.records import Check, Record
from whatwhere.outputs.review_file import StaleDecisionError
from whatwhere.results import Object
from whatwhere.review.crops import Crops, decoded, path_in_crop, shape_of, window_of
from whatwhere.review.features import Describer
from whatwhere.review.queue import QueueItem
from whatwhere.review.seriation import Seriation
from whatwhere.runtime.tensors import digest

UNCHECKED = "unchecked"
FATES = {
    UNCHECKED: {Fate.FOUND, Fate.DOUBTFUL},
    "accepted": {Fate.ACCEPTED},
    "removed": {Fate.REMOVED, Fate.DOUBLE},
    "all": set(Fate),
}
STANDING = Fate.FOUND, Fate.ACCEPTED
STAGE = "likeness"

AHEAD = 3000
"""So many objects are described after each request, which is about a minute's work."""

PATIENCE = 4
"""Seconds that the first screen waits for its like ones to be brought together."""

DECODERS = 3


class _Entry(NamedTuple):
    """An object without its mask."""

    name: str
    label: str
    fate: Fate
    score: float

    @property
    def content(self) -> str:
        return _content_of(self.name)


class ObjectGrid:
    """Reads the job's objects once, and a picture's again when its checks change.

    Args:
        pictures: By content hash.
        read: Gives one of them, without its checks.
    """

    def __init__(
        self,
        pictures: Mapping[str, QueueItem],
        read: Callable[[str], Record],
        scan: Callable[[], Iterable[Record]],
        decisions: Decisions,
        crops: Crops,
        describer: Describer,
    ) -> None:
        self._pictures, self._read, self._scan = pictures, read, scan
        self._decisions, self._checks = decisions, Checks(decisions.path.parent)
        self._crops, self._describer = crops, describer
        self._seriation, self._lock = Seriation(self._describe), threading.Lock()
        self._index: dict[str, list[_Entry]] = {}
        self._stamps: dict[str, str] = {}

    def groups(
        self, classes: Sequence[str], state: str, search: str, *, wait: bool = False
    ) -> dict[str, Any]:
        """The names of the objects in one of ``FATES``, class by class, and then the doubtful ones.

        Like ones are together as far as they have been described, and ``unsorted`` counts the rest.
        """
        if state not in FATES:
            raise UsageError(f"{state!r} is not a state of objects.")
        kinds = defaultdict[tuple[bool, str], list[_Entry]](list)
        for entry in sorted(self._open_entries(search), key=lambda each: -each.score):
            kinds[entry.fate is Fate.DOUBTFUL, entry.label].append(entry)
        shown = {
            (doubtful, label): own
            for doubtful in (False, True)
            for label in classes
            if (own := [each for each in kinds[doubtful, label] if each.fate in FATES[state]])
        }
        waiting = [
            [each.content for each in own if not self._seriation.has(each.content)]
            for (doubtful, _), own in shown.items()
            if not doubtful
        ]
        self._seriation.want(islice(chain(*waiting), AHEAD))
        if wait and waiting:
            self._seriation.wait(waiting[0], PATIENCE)
        unsorted, groups = sum(not self._seriation.has(each) for each in chain(*waiting)), []
        for (doubtful, label), own in shown.items():
            names = [each.name for each in own]
            if not doubtful:
                # With the checked ones among them, the order stays the same as the work goes on.
                ordered = self._seriation.ordered([each.name for each in kinds[False, label]])
                names = list(filter(set(names).__contains__, ordered))
            groups.append({"label": label, "doubtful": doubtful, "objects": names})
        return {"groups": groups, "unsorted": unsorted, "fault": self._seriation.fault}

    def tiles(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """What the page needs to draw some objects. Those that are gone are left out."""
        with ThreadPoolExecutor(DECODERS) as threads:
            drawn = threads.map(lambda pair: self._tiles(*pair), self._by_picture(names).items())
            tiles = {tile["name"]: tile for tile in chain(*drawn)}
        return [tiles[name] for name in names if name in tiles]

    def check(self, seen: Mapping[str, str], *, keep: bool, label: str | None = None) -> int:
        """Accept or remove objects in one step, whose number is returned.

        Args:
            seen: By name, what each one's tile said of it.
            label: Their right class, if it is another.
        """
        by_picture, checks = self._by_picture(seen), []
        for content, names in by_picture.items():
            record, weighed = self._weighed(content)
            if any(name not in weighed or _seen(weighed[name]) != seen[name] for name in names):
                raise _changed_elsewhere()
            chosen = sorted((weighed[name] for name in names), key=lambda each: each.found.score)
            for each, rivals in zip(chosen, _rivals(chosen, weighed.values()), strict=True):
                check = Check(
                    each.found, (label or each.label) if keep else None, each.found.label in rivals
                )
                checks.append((content, record.entry.name, check))
        if len(checks) < len(seen):
            raise _changed_elsewhere()
        return self._checks.record(checks)

    def of_step(self, step: int) -> list[str]:
        """The objects that a step has checked."""
        return [_name(content, check.found) for content, check in self._checks.of_step(step)]

    def counts(self) -> Counter[tuple[str, bool]]:
        """The objects that an export would hold, by class and whether a person vouches for them."""
        decisions, counts = self._decisions.all(), Counter[tuple[str, bool]]()
        for content, entries in self._entries().items():
            if decision := decisions.get(content):
                counts.update((found.label, True) for found in decision.objects)
                continue
            example = self._pictures[content].example
            counts.update(
                (each.label, example or each.fate is Fate.ACCEPTED)
                for each in entries
                if each.fate in STANDING
            )
        return counts

    def _entries(self) -> dict[str, list[_Entry]]:
        with self._lock:
            stamps = self._checks.stamps()
            if not self._index:
                checks = self._checks.all()
                self._index = {r.digest: _listed(r, checks.get(r.digest, ())) for r in self._scan()}
            else:
                for content in {key for key, _ in stamps.items() ^ self._stamps.items()}:
                    if content in self._index:
                        self._index[content] = _listed(
                            self._read(content), self._checks.get(content)
                        )
            self._stamps = stamps
            return self._index

    def _open_entries(self, search: str) -> Iterable[_Entry]:
        entries, decided = self._entries(), self._decisions.verdicts()
        for content, item in self._pictures.items():
            if content not in decided and not item.example and (not search or item.matches(search)):
                yield from entries[content]

    def _by_picture(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Without the objects of pictures that are decided, or that the job does not have."""
        decided, by_picture = self._decisions.verdicts(), defaultdict(list)
        for name in names:
            if (content := _content_of(name)) in self._pictures and content not in decided:
                by_picture[content].append(name)
        return by_picture

    def _weighed(self, content: str) -> tuple[Record, dict[str, Weighed]]:
        record = self._read(content)
        weighed = weigh(record.result, self._checks.get(content))
        return record, {_name(content, each.found): each for each in weighed}

    def _tiles(self, content: str, names: Sequence[str]) -> list[dict[str, Any]]:
        record, weighed = self._weighed(content)
        if not (own := {name: weighed[name] for name in names if name in weighed}):
            return []
        try:
            jpegs, fault = self._crops.of(record, (each.found for each in weighed.values())), None
        except PictureError as error:
            jpegs, fault = {}, str(error)
        rivals = _rivals(list(own.values()), weighed.values())
        return [
            {
                "name": name,
                "seen": _seen(each),
                "content": content,
                "picture": record.entry.name,
                "label": each.label,
                "was": each.found.label,
                "fate": each.fate,
                "score": each.found.score,
                "box": each.found.box,
                "doubles": sorted(others),
                "canvas": shape_of(window_of(each.found))[::-1],
                "path": path_in_crop(each.found),
                "jpeg": base64.b64encode(jpegs.get(each.found, b"")).decode(),
                "fault": fault,
            }
            for (name, each), others in zip(own.items(), rivals, strict=True)
        ]

    def _describe(self, content: str) -> dict[str, Floats]:
        record, weighed = self._weighed(content)
        objects = [each.found for each in weighed.values()]
        wanted = {name: w.found for name, w in weighed.items() if w.fate is not Fate.DOUBTFUL}

        def compute() -> Arrays:
            jpegs = self._crops.of(record, objects)
            describe = self._describer.signature
            return {
                name: describe(decoded(jpegs[o])).astype(np.float16) for name, o in wanted.items()
            }

        key = digest(self._crops.key(record, objects), self._describer.name, sorted(wanted))
        return self._crops.cache.fetch(STAGE, key, compute)


def _listed(record: Record, checks: Sequence[Check]) -> list[_Entry]:
    """A doubtful candidate on the spot of a found object has nothing to add, and is left out."""
    weighed = weigh(record.result, checks)
    doubtful = [each for each in weighed if each.fate is Fate.DOUBTFUL]
    kept = [each for each in weighed if each.fate is not Fate.DOUBTFUL]
    kept += [each for each, on in zip(doubtful, _rivals(doubtful, weighed), strict=True) if not on]
    named = {_name(record.digest, each.found): each for each in kept}
    return [_Entry(name, each.label, each.fate, each.found.score) for name, each in named.items()]


def _rivals(some: Sequence[Weighed], weighed: Iterable[Weighed]) -> list[set[str]]:
    """For each of some objects, the classes of the others that stand on its spot."""
    others = [each for each in weighed if each.fate in STANDING] if some else []
    on_spot = doubles([each.now for each in some], [each.now for each in others])
    return [
        {others[at].label for at in np.flatnonzero(row) if others[at] is not each}
        for each, row in zip(some, on_spot, strict=True)
    ]


def _name(content: str, found: Object) -> str:
    return f"{content}.{digest(found.label, found.mask.counts)[:12]}"


def _content_of(name: str) -> str:
    return name.partition(".")[0]


def _seen(each: Weighed) -> str:
    return f"{each.fate} {each.label}"


def _changed_elsewhere() -> StaleDecisionError:
    return StaleDecisionError(
        "Not saved: some of these objects were changed by another tab or a new job. Here they are "
        "as they stand now."
    )
