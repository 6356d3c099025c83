"""The first passes over a data set, which fill the cache with each picture's signatures."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from whatwhere.arrays import Arrays
from whatwhere.data import Entry
from whatwhere.errors import WhatwhereError
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.file_records import FileRecord, describe_files
from whatwhere.jobs.forecast import Forecast, tell_room
from whatwhere.jobs.run import Run
from whatwhere.methods.extractor import CODEBOOK, identify
from whatwhere.methods.method import WorkingPicture
from whatwhere.runtime.parallel import one_thread
from whatwhere.runtime.tensors import digest

T = TypeVar("T")

CODEBOOK_PICTURES = 5000
"""A codebook draws on the pictures of lowest digest: a fair sample, whatever their order."""


class IndexedPicture(NamedTuple):
    """A picture that was read. Its place in the list of those is its index throughout a job."""

    entry: Entry
    file: FileRecord


@dataclass(frozen=True)
class _OnDemand(Sequence[T]):
    """Something of each picture, fetched as it is indexed. A slice can be sent to a worker."""

    cached: CachedExtractor
    pictures: Sequence[IndexedPicture]

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, pictures=self.pictures[index])
        return self._fetch(*self.pictures[index])

    @abstractmethod
    def _fetch(self, entry: Entry, file: FileRecord) -> T: ...

    def _read(self, entry: Entry, file: FileRecord) -> WorkingPicture:
        picture = self.cached.extractor.read(entry.path, self.cached.cache)
        if identify(picture) != file.identity:
            raise WhatwhereError(f"{entry.path} changed during the job. Run it again.")
        return picture


class DecodedPictures(_OnDemand[WorkingPicture]):
    """The pictures' pixels."""

    def _fetch(self, entry: Entry, file: FileRecord) -> WorkingPicture:
        return self._read(entry, file)


class CachedSignatures(_OnDemand[Arrays]):
    """The pictures' signatures, from the cache.

    One that is missing is made again, so the caller holds the libraries to one thread.
    """

    def _fetch(self, entry: Entry, file: FileRecord) -> Arrays:
        if (arrays := self.cached.cache.get(*self.cached.entry(file.identity))) is not None:
            return arrays
        return self.cached.signatures([self._read(entry, file)])[0]


def describe_all(
    cached: CachedExtractor, entries: Sequence[Entry], run: Run
) -> list[IndexedPicture]:
    """Describe every picture, and return those that could be read."""
    paths, batch = [entry.path for entry in entries], cached.extractor.method.batch_size
    files = run.map(partial(describe_files, cached), paths, "Describing", batch)
    forecast = Forecast(run, "Describing", len(entries))
    pictures: list[IndexedPicture] = []
    notes: dict[str, list[str]] = {}
    for entry, file in zip(entries, files, strict=True):
        if isinstance(file, str):
            run.skip(entry.name, file)
            continue
        pictures.append(IndexedPicture(entry, file))
        forecast.add(file.seconds)
        if len(pictures) == 1:
            described = len(entries) * run.cache.size_of(*cached.entry(file.identity))
            outlined = sum(entry.labels != frozenset() for entry in entries)
            tell_room(described + outlined * cached.extractor.method.outlining_bytes, run)
        if file.note:
            notes.setdefault(file.note, []).append(entry.name)
    run.note_pictures(notes)
    if not pictures:
        raise run.nothing_read()
    return pictures


def encode_all(
    cached: CachedExtractor, pictures: Sequence[IndexedPicture], run: Run
) -> CachedExtractor:
    """Fit the codebook, if the method has one, and encode every picture with it."""
    extractor, method = cached.extractor, cached.extractor.method
    if method.encode_key() is None:
        return cached
    sample = sorted(pictures, key=lambda picture: picture.file.identity)[:CODEBOOK_PICTURES]
    key = digest(cached.describing, method.encode_key(), [p.file.identity for p in sample])

    def fit() -> Arrays:
        run.progress.say("Fitting the codebook.")
        with one_thread():
            descriptions = CachedSignatures(cached, sample)
            return method.fit_codebook(descriptions, extractor.rng(CODEBOOK), run.workers.jobs)

    ready = cached.with_codebook(run.cache.fetch(CODEBOOK, key, fit))
    missing = [picture for picture in pictures if not ready.has(picture.file.identity)]
    for _ in run.map(partial(_encode, ready), missing, "Encoding"):
        pass
    return ready


def _encode(cached: CachedExtractor, pictures: Sequence[IndexedPicture]) -> list[int]:
    return [len(signatures) for signatures in CachedSignatures(cached, pictures)]
