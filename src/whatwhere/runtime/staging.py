"""Replaces a set of files in a folder together, and never a file that somebody else wrote.

A receipt in the folder lists, by name, the digests of what was written. A file that is not on
it, or that has changed since, is the user's.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import PARTIAL, check_writable, unwritable, write_text
from whatwhere.runtime.tensors import digest_file

ABANDONED_AFTER = 24 * 3600
"""Seconds without a write, after which unfinished files are taken for those of a killed job."""


@contextmanager
def staged(folder: Path, kind: str, *, prune: bool = True, durable: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files move into ``folder`` if the block ends well.

    Up to then ``folder`` is as it was. The move is only renames, which need no space.

    Args:
        kind: Names the receipt. Sets of different kinds can share a folder.
        prune: Remove the files of the last set that are not written again.
        durable: Wait for the disk, so that not even a power cut can leave a torn file.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _sweep(folder)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as stage:
            yield Path(stage)
            _move_in(Path(stage), folder, _receipt(folder, kind), prune, durable)
    except OSError as error:
        raise unwritable(folder, error) from error


def check_replaceable(folder: Path, kind: str, names: Iterable[str]) -> None:
    """Fail before the work, if ``staged`` would refuse these files after it."""
    check_writable(folder)
    written = _read(_receipt(folder, kind))
    _check_ours(folder, {name: written.get(name, []) for name in names})


def written_into(folder: Path) -> dict[str, list[str]]:
    """The names that the receipts in a folder list, by kind."""
    return {
        receipt.stem.removeprefix(".whatwhere-"): list(_read(receipt))
        for receipt in folder.glob(_receipt(Path(), "*").name)
    }


def _move_in(stage: Path, folder: Path, receipt: Path, prune: bool, durable: bool) -> None:
    files = {p.relative_to(stage).as_posix(): p for p in stage.rglob("*") if p.is_file()}
    new, old = {name: [digest_file(path)] for name, path in files.items()}, _read(receipt)
    stale = old.keys() - new.keys() if prune else set()
    both = {name: old.get(name, []) + new.get(name, []) for name in sorted({*new, *stale})}
    _check_ours(folder, both)
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if durable:
            with path.open("rb+") as file:
                os.fsync(file.fileno())
    # Both versions count as ours until the end, so that the same command mends a killed one.
    _write(receipt, old | both)
    for name, path in files.items():
        path.replace(folder / name)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    with suppress(WhatwhereError):
        _write(receipt, new if prune else old | new)


def _check_ours(folder: Path, digests: Mapping[str, list[str]]) -> None:
    for name, ours in digests.items():
        path = folder / name
        if path.parent.is_file():
            path = path.parent
        elif not path.exists() or (path.is_file() and digest_file(path) in ours):
            continue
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
