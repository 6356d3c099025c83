"""The answers that a results folder has already: in its store, or in the journal of a later job.

Answers have a key, the digest of all that they depend on but the file. A job goes only by those
of its own key, and each key has a journal of its own. A file is known by its stamp.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from whatwhere.errors import WhatwhereError
from whatwhere.model.migrations import is_as_written
from whatwhere.outputs.rows import Answer, Row
from whatwhere.outputs.store import FILE_NAME, FILES, Store
from whatwhere.runtime.atomic import make_folder, unwritable
from whatwhere.runtime.in_step import paged

MOST_UNSAVED, LONGEST_UNSAVED = 16, 1.0
"""So many answers, or seconds' worth of them, share one wait for the disk. A kill loses those."""

# The tables of a store, less what only its readers need.
_JOURNAL = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS pictures (id INTEGER PRIMARY KEY, json TEXT, scores BLOB);
CREATE TABLE IF NOT EXISTS candidates (id INTEGER PRIMARY KEY, deflated_json BLOB);
{FILES}
COMMIT;
"""
_JOINED = "files JOIN pictures USING (id) JOIN candidates USING (id)"


class KeptAnswers:
    """Finds answers by the stamps of their files, and keeps new ones as they come.

    It may be used again after it is closed.
    """

    def __init__(self, out: Path, key: str) -> None:
        self._out, self._key = out, key
        self._path = out / f".whatwhere-answers-{key[:16]}.sqlite"
        self._unsaved: list[tuple[int, int, str, Answer]] = []
        self._saved_at = time.monotonic()
        self._twins: dict[int, int] = {}
        self._journal: sqlite3.Connection | None = None
        self._store: sqlite3.Connection | None = None
        self._is_open = self._has_store = False
        self._min_score: float | None = None

    @property
    def has_store(self) -> bool:
        """Whether the folder's results are of this key, and whole."""
        self._open()
        return self._has_store

    @property
    def min_score(self) -> float | None:
        """The threshold that an audit gave to those results, which holds for new ones too."""
        return self._min_score if self.has_store else None

    def close(self) -> None:
        """Save, and let go of the files, which Windows will not replace while they are open."""
        try:
            self.save()
        finally:
            for source in self._sources():
                source.close()
            self._journal = self._store = None
            self._is_open = False

    def add(self, stamp: int, size: int, row: str, answer: Answer) -> None:
        """Keep the answer for a file, with its ``row`` as it is placed."""
        self._unsaved.append((stamp, size, row, answer))
        waited = time.monotonic() - self._saved_at
        if len(self._unsaved) >= MOST_UNSAVED or waited >= LONGEST_UNSAVED:
            self.save()

    def save(self) -> None:
        """Bring what was added to the disk. Only then can it be found."""
        unsaved, self._unsaved = self._unsaved, []
        if not unsaved:
            return
        with self._sound(), self._journal or self._open_journal() as journal:
            for stamp, size, row, answer in unsaved:
                insert = "INSERT INTO pictures VALUES (NULL, ?, ?)"
                at = journal.execute(insert, (row, answer.scores)).lastrowid
                journal.execute("INSERT INTO candidates VALUES (?, ?)", (at, answer.candidates))
                file = stamp, size, answer.digest, at
                journal.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", file)
        self._saved_at = time.monotonic()

    def digests(self, stamps: Sequence[int]) -> dict[int, str]:
        """For those of a page of stamps that have an answer, the digests of their files."""
        return self._by_stamp("SELECT stamp, digest FROM files", stamps, lambda digest: digest)

    def answers(self, stamps: Sequence[int]) -> dict[int, Answer]:
        """Those that a page of stamps has."""
        query = f"SELECT stamp, files.digest, json, scores, deflated_json FROM {_JOINED}"
        return self._by_stamp(
            query, stamps, lambda d, row, *rest: Answer(d, json.loads(row), *rest)
        )

    def has_size(self, size: int) -> bool:
        """Whether a file of so many bytes was answered. Only then is its like worth reading."""
        return any(self._rows("SELECT 1 FROM files WHERE size = ? LIMIT 1", size))

    def recognise(self, stamp: int, size: int, digest: str) -> bool:
        """Let a file that was moved, copied or touched have the answer to the same bytes."""
        query = "SELECT stamp FROM files WHERE size = ? AND digest = ? LIMIT 1"
        for (twin,) in self._rows(query, size, digest):
            self._twins[stamp] = twin
            return True
        return False

    def rows(self) -> Iterator[tuple[int, int, Row]]:
        """Every answer's stamp, size and row, oldest first."""
        query = "SELECT stamp, size, json FROM files JOIN pictures USING (id) ORDER BY id"
        return ((stamp, size, json.loads(row)) for stamp, size, row in self._rows(query))

    def left_behind(self, stamps: Sequence[int]) -> list[int]:
        """The places in the store of the answers that none of these stamps has."""
        assert self.has_store and self._store
        used = set(self._with_twins(stamps))
        with self._sound():
            files = self._store.execute("SELECT stamp, id FROM files")
            return sorted(place for stamp, place in files if stamp not in used)

    def settle(self, stamps: Sequence[int]) -> None:
        """These are in a new store now, so the journal need not keep them. Close first."""
        used, self._twins = self._with_twins(stamps), {}
        if not self._path.exists():
            return
        with self._sound(), self._open_journal() as journal:
            for page in paged(used):
                journal.execute(f"DELETE FROM files WHERE stamp IN ({_marks(page)})", page)
            if is_needed := bool(journal.execute("SELECT 1 FROM files LIMIT 1").fetchall()):
                for table in ("pictures", "candidates"):
                    journal.execute(f"DELETE FROM {table} WHERE id NOT IN (SELECT id FROM files)")
            journal.commit()
            journal.execute("VACUUM")
        self.close()
        if not is_needed:
            with suppress(OSError):
                self._path.unlink()

    def _with_twins(self, stamps: Sequence[int]) -> list[int]:
        return [*stamps, *(self._twins[stamp] for stamp in stamps if stamp in self._twins)]

    def _by_stamp(
        self, query: str, stamps: Sequence[int], make: Callable[..., Any]
    ) -> dict[int, Any]:
        """It may hold their twins too."""
        asked = self._with_twins(stamps)
        rows = self._rows(f"{query} WHERE stamp IN ({_marks(asked)})", *asked)
        found = {stamp: make(*rest) for stamp, *rest in rows}
        return found | {s: found[self._twins[s]] for s in stamps if self._twins.get(s) in found}

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        self._open()
        with self._sound():
            for source in self._sources():
                yield from source.execute(query, values)

    def _sources(self) -> list[sqlite3.Connection]:
        return [source for source in (self._store, self._journal) if source]

    def _open(self) -> None:
        """Take up the folder's files as they are now, unless they are open."""
        if self._is_open:
            return
        self._is_open, self._has_store = True, False
        with suppress(WhatwhereError), Store(self._out) as store:
            self._has_store = store.key == self._key and is_as_written(self._out / FILE_NAME)
            self._min_score = store.min_score
        with self._sound():
            if self._has_store:
                self._store = sqlite3.connect(self._out / FILE_NAME, check_same_thread=False)
            if self._path.exists() and not self._journal:
                self._open_journal()

    def _open_journal(self) -> sqlite3.Connection:
        make_folder(self._out)
        self._journal = sqlite3.connect(self._path, check_same_thread=False)
        self._journal.executescript(_JOURNAL)
        return self._journal

    @contextmanager
    def _sound(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise unwritable(self._path, error) from error
        except sqlite3.DatabaseError as error:
            raise WhatwhereError(
                f"{self._path} is damaged: {error}. It holds the answers of a job that did not "
                "finish. Delete it, and run the same command again."
            ) from error


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
