"""Replaces a set of files in a folder together, and never a file that somebody else wrote.

A receipt in the folder lists, by name, the digests of what was written. A file that is not on
it, or that has changed since, is the user's.
"""

import json
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from filelock import FileLock

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import (
    PARTIAL,
    check_writable,
    make_folder,
    patiently,
    scratch_folder,
    unwritable,
    write_text,
)
from whatwhere.runtime.tensors import digest_file

ABANDONED_AFTER = 24 * 3600
"""Seconds without a write, after which unfinished files are taken for those of a killed job."""

_LOCK = ".whatwhere-lock"


@dataclass(frozen=True)
class Exceptions:
    """Files that are treated in another way than the rest of a set.

    Attributes:
        kept: These stay, though they are not written again.
        unguarded: Patterns of names that stay ours when they change, as no person edits them.
        outdated: Patterns of files that other programs derive from the set, and that go with it.
    """

    kept: Collection[str] = ()
    unguarded: Collection[str] = ()
    outdated: Collection[str] = ()


NONE = Exceptions()


@contextmanager
def staged(
    folder: Path, kind: str, exceptions: Exceptions = NONE, *, durable: bool = False
) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the last set if the block ends well.

    Up to then ``folder`` is as it was. The move is only renames, which need no space, and is
    taken back if one of them fails. Jobs that end at once move in one after the other.

    Args:
        kind: Names the receipt. Sets of different kinds can share a folder.
        durable: Wait for the disk, so that not even a power cut can leave a torn file.
    """
    try:
        make_folder(folder)
        _sweep(folder)
        with scratch_folder(folder) as stage:
            yield stage
            with FileLock(folder / _LOCK):
                _move_in(stage, folder, _receipt(folder, kind), exceptions, durable)
    except OSError as error:
        raise unwritable(folder, error) from error


def check_replaceable(
    folder: Path, kind: str, names: Iterable[str], exceptions: Exceptions = NONE
) -> None:
    """Fail before the work, if ``staged`` would refuse these files after it."""
    check_writable(folder)
    written = _read(_receipt(folder, kind))
    for name in names:
        _check_ours(folder, name, written.get(name, []), exceptions)
        # Windows lets nobody else write to a file that a spreadsheet has open.
        if os.access(path := folder / name, os.W_OK):
            try:
                path.open("rb+").close()
            except PermissionError as error:
                raise unwritable(path, error) from error


def written_into(folder: Path) -> dict[str, dict[str, list[str]]]:
    """For each kind that has a receipt in a folder, the names of its files and their digests."""
    return {
        receipt.stem.removeprefix(".whatwhere-"): _read(receipt)
        for receipt in folder.glob(_receipt(Path(), "*").name)
    }


def _move_in(
    stage: Path, folder: Path, receipt: Path, exceptions: Exceptions, durable: bool
) -> None:
    files = {p.relative_to(stage).as_posix(): p for p in stage.rglob("*") if p.is_file()}
    new, old = {name: [digest_file(path)] for name, path in files.items()}, _read(receipt)
    stale = sorted(old.keys() - new.keys() - set(exceptions.kept))
    for name in sorted({*new, *stale}):
        _check_ours(folder, name, old.get(name, []), exceptions, new.get(name, []))
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if durable:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    # Both versions count as ours until the end, so that the same command mends a killed one.
    _write(receipt, old | {name: old.get(name, []) + digests for name, digests in new.items()})
    moves: dict[Path, Path | None] = {folder / name: None for name in stale}
    moves |= {path: None for pattern in exceptions.outdated for path in folder.glob(pattern)}
    with scratch_folder(folder) as backups:
        _swap(moves | {folder / name: path for name, path in files.items()}, backups)
    for parent in {(folder / name).parent for name in stale} - {folder}:
        with suppress(OSError):
            parent.rmdir()
    with suppress(WhatwhereError):
        _write(receipt, {name: old[name] for name in exceptions.kept if name in old} | new)


def _swap(moves: Mapping[Path, Path | None], backups: Path) -> None:
    """Put each source in the place of its target, or delete the target: all of them, or none."""
    for done, (target, source) in enumerate(moves.items()):
        try:
            _back_up(target, backups / str(done))
            patiently(partial(source.replace, target) if source else partial(target.unlink, True))
        except OSError as error:
            if not target.exists() and (backups / str(done)).exists():
                (backups / str(done)).replace(target)
            for number, earlier in enumerate(list(moves)[:done]):
                backup = backups / str(number)
                patiently(
                    partial(backup.replace, earlier)
                    if backup.exists()
                    else partial(earlier.unlink, True)
                )
            raise unwritable(target, error) from error


def _back_up(path: Path, backup: Path) -> None:
    """A second name for the file, or where the disk has no such thing, another name."""
    if path.exists():
        try:
            backup.hardlink_to(path)
        except (OSError, NotImplementedError):
            patiently(partial(path.replace, backup))


def _check_ours(
    folder: Path, name: str, earlier: list[str], exceptions: Exceptions, coming: Iterable[str] = ()
) -> None:
    path = folder / name
    if path.parent.is_file():
        path = path.parent
    elif not path.exists():
        return
    elif path.is_file():
        if earlier and any(fnmatchcase(name, pattern) for pattern in exceptions.unguarded):
            return
        try:
            if digest_file(path) in (*earlier, *coming):
                return
        except PermissionError as error:
            raise unwritable(path, error) from error
    raise WhatwhereError(
        f"{path} is in the way: whatwhere did not write it, or it was changed since. "
        "Nothing was replaced. Move it, or choose another folder."
    )


def _receipt(folder: Path, kind: str) -> Path:
    return folder / f".whatwhere-{kind}.json"


def _read(receipt: Path) -> dict[str, list[str]]:
    """Without a sound receipt no file is ours, which is the safe side."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {
            name: list(digests)
            for name, digests in json.loads(receipt.read_bytes()).items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return {}


def _write(receipt: Path, digests: Mapping[str, list[str]]) -> None:
    write_text(receipt, json.dumps(digests, sort_keys=True) + "\n")


def _sweep(folder: Path) -> None:
    for stage in folder.glob(f"{PARTIAL}*"):
        with suppress(OSError):
            last_write = max(path.stat().st_mtime for path in (stage, *stage.iterdir()))
            if time.time() - last_write > ABANDONED_AFTER:
                shutil.rmtree(stage)
