"""The disk cache of each stage's arrays, which any number of runs may share.

An entry is ``FOLDER/STAGE/KEY[:2]/KEY.arrays``: safetensors, then its CRC-32. Entries are
immutable and appear by rename, so there are no locks. One that is missing, damaged or trimmed
away in the middle of a run is computed again. An entry's modification time is its last use.
"""

import os
import re
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Self

import platformdirs
import safetensors.numpy

from whatwhere.arrays import Arrays
from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import PARTIAL, AnyPath, write_bytes, write_text
from whatwhere.runtime.tensors import contiguous, to_bytes

DEFAULT_LIMIT = 20 * 10**9
"""Bytes: room for all that is kept of some fifteen thousand pictures."""

TRIM_INTERVAL = 60.0
"""The fewest seconds between trims during a job, since each reads the whole directory."""

TRIM_SHARE = 0.02
"""The most of a job's time that trims may take, where the directory is large or far away."""

ABANDONED_AFTER = 3600.0
"""Seconds after which an unfinished write is taken for that of a killed run."""

_ENTRY = re.compile(r"[0-9a-f]{64}\.arrays")
_CRC_BYTES = 4


class Writes(Enum):
    """Whether a job adds to the cache. Any job takes what it finds there."""

    ALWAYS = "it needs its entries again, so a cache that cannot be written stops it"
    IF_POSSIBLE = "it can do without"
    NEVER = "it sees each picture once"


class CachedFile(NamedTuple):
    """An entry on disk. They sort from the least recently used."""

    used: float
    size: int
    stage: str
    path: Path


@dataclass(frozen=True)
class Cache:
    """Arrays by stage and key. A key is a ``digest`` of all that the arrays depend on."""

    folder: Path
    writes: Writes = Writes.ALWAYS

    @classmethod
    def at(cls, folder: AnyPath | None = None, writes: Writes = Writes.ALWAYS) -> Self:
        """The cache in ``folder``, else in ``$WHATWHERE_CACHE``, else in the user's own."""
        chosen = folder or os.environ.get("WHATWHERE_CACHE")
        return cls(Path(chosen or platformdirs.user_cache_path("whatwhere")).absolute(), writes)

    def has(self, stage: str, key: str) -> bool:
        """Whether there is an entry, sound or not. Asking counts as a use."""
        path = self._path(stage, key)
        _mark_used(path)
        # Path.exists would raise in a forbidden folder.
        return os.path.exists(path)  # noqa: PTH110

    def size_of(self, stage: str, key: str) -> int:
        """The bytes of an entry; 0 if there is none."""
        with suppress(OSError):
            return self._path(stage, key).stat().st_size
        return 0

    def get(self, stage: str, key: str) -> Arrays | None:
        """The entry, or None if it is missing or damaged."""
        path = self._path(stage, key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        body, checksum = content[:-_CRC_BYTES], content[-_CRC_BYTES:]
        if not body or _checksum(body) != checksum:
            return None
        _mark_used(path)
        return safetensors.numpy.load(body)

    def put(self, stage: str, key: str, arrays: Arrays) -> None:
        """Store an entry. It does not wait for the disk: the checksum catches a torn file."""
        if self.writes is Writes.NEVER:
            return
        body = to_bytes(arrays)
        with suppress(*[WhatwhereError] * (self.writes is Writes.IF_POSSIBLE)):
            write_bytes(self._path(stage, key), body + _checksum(body), durable=False)

    def fetch(self, stage: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The entry, computed and stored first if need be."""
        arrays = self.get(stage, key)
        if arrays is None:
            arrays = contiguous(compute())
            self.put(stage, key, arrays)
        return arrays

    @property
    def limit(self) -> int:
        """The bytes that jobs trim this cache to."""
        try:
            return int((self.folder / ".whatwhere-limit").read_text())
        except (OSError, ValueError):
            return DEFAULT_LIMIT

    def set_limit(self, size: int) -> None:
        """Change the limit, for every later run."""
        write_text(self.folder / ".whatwhere-limit", f"{size}\n")

    def files(self) -> Iterator[CachedFile]:
        """Every entry, and every write that a killed run left unfinished. No other file."""
        for path in self.folder.glob("*/[0-9a-f][0-9a-f]/*.arrays"):
            with suppress(FileNotFoundError):
                status = path.stat()
                abandoned = (
                    path.name.startswith(PARTIAL)
                    and time.time() - status.st_mtime > ABANDONED_AFTER
                )
                if abandoned or _ENTRY.fullmatch(path.name):
                    yield CachedFile(status.st_mtime, status.st_size, path.parts[-3], path)

    def trim(self, size: int | None = None) -> int:
        """Drop the least recently used entries, down to ``size`` or the limit. Bytes freed."""
        files = sorted(self.files())
        excess = sum(file.size for file in files) - (self.limit if size is None else size)
        freed = 0
        for file in files:
            if freed >= excess:
                break
            with suppress(OSError):
                file.path.unlink()
                freed += file.size
        return freed

    def trim_if_due(self) -> None:
        """Trim to the limit, unless some run did so a moment ago."""
        if self.writes is Writes.NEVER:
            return
        stamp = self.folder / ".whatwhere-trimmed"
        with suppress(OSError):
            started = time.time()
            if not stamp.exists() or started - stamp.stat().st_mtime > TRIM_INTERVAL:
                stamp.touch()
                self.trim()
                rest = max((time.time() - started) / TRIM_SHARE - TRIM_INTERVAL, 0)
                os.utime(stamp, (time.time() + rest,) * 2)

    def _path(self, stage: str, key: str) -> Path:
        return self.folder / stage / key[:2] / f"{key}.arrays"


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CRC_BYTES, "little")


def _mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)
