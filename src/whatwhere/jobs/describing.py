"""The first passes over a data set, which fill the cache with each picture's signatures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.arrays import Arrays
from whatwhere.datasets import Entry
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.forecast import Forecast, tell_room
from whatwhere.jobs.glances import glance_at
from whatwhere.jobs.run import Run
from whatwhere.jobs.stages import CODEBOOK, Stages, identify
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest, generator
from whatwhere.runtime.wording import counted

CODEBOOK_PICTURES = 5000
"""A codebook draws on the pictures of lowest digest: a fair sample, whatever their order."""


class Seen(NamedTuple):
    """A picture that was read.

    Attributes:
        content: The digest of its file, by which review decisions know it.
        identity: The digest of its pixels, by which the cache knows it.
    """

    entry: Entry
    content: str
    identity: str
    fingerprint: NDArray[np.uint16]


@dataclass(frozen=True)
class CachedArrays(Sequence[Arrays]):
    """The pictures' signatures, each read from the cache as it is indexed.

    One that is missing is made again, so the caller holds the libraries to one thread.
    """

    stages: Stages
    pictures: Sequence[Seen]

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return CachedArrays(self.stages, self.pictures[index])
        seen = self.pictures[index]
        if (arrays := self.stages.cache.get(*self.stages.entry(seen.identity))) is not None:
            return arrays
        picture = self.stages.read(seen.entry.path)
        if identify(picture) != seen.identity:
            raise WhatwhereError(f"{seen.entry.path} changed during the job. Run it again.")
        return self.stages.signatures(picture)


def describe_all(stages: Stages, entries: Sequence[Entry], run: Run) -> list[Seen]:
    """Describe every picture, and return those that could be read."""
    paths = [entry.path for entry in entries]
    glances = run.map(partial(glance_at, stages), paths, "Describing", stages.method.batch_size)
    forecast = Forecast(run, "Describing", len(entries))
    pictures: list[Seen] = []
    notes: dict[str, list[str]] = {}
    for entry, glance in zip(entries, glances, strict=True):
        if isinstance(glance, str):
            run.skip(entry.name, glance)
            continue
        pictures.append(Seen(entry, glance.content, glance.identity, glance.fingerprint))
        forecast.add(glance.seconds)
        if len(pictures) == 1:
            tell_room(len(entries) * run.cache.size_of(*stages.entry(glance.identity)), run)
        if glance.note:
            notes.setdefault(glance.note, []).append(entry.name)
    for note, names in notes.items():
        run.note(f"{names[0]}: {note} ({counted(len(names), 'picture')} in all).")
    if not pictures:
        raise run.nothing_read()
    return pictures


def encode_all(stages: Stages, pictures: Sequence[Seen], run: Run) -> Stages:
    """Fit the codebook, if the method has one, and encode every picture with it."""
    method, jobs = stages.method, run.workers.jobs
    if method.encode_key() is None:
        return stages
    sample = sorted(pictures, key=lambda seen: seen.identity)[:CODEBOOK_PICTURES]
    key = digest(stages.describing, method.encode_key(), [seen.identity for seen in sample])

    def fit() -> Arrays:
        run.progress.say("Fitting the codebook.")
        rng = generator(digest(CODEBOOK, stages.seed))
        with one_thread():
            return method.fit_codebook(CachedArrays(stages, sample), rng, jobs)

    ready = stages.with_codebook(run.cache.fetch(CODEBOOK, key, fit))
    missing = [seen for seen in pictures if not run.cache.has(*ready.entry(seen.identity))]
    for _ in run.map(partial(_encode, ready), missing, "Encoding"):
        pass
    return ready


def _encode(stages: Stages, pictures: Sequence[Seen]) -> list[int]:
    return [len(signatures) for signatures in CachedArrays(stages, pictures)]
