"""Replaces the files of a results folder together, and never a file that no job wrote."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import PARTIAL, check_writable, unwritable, write_text
from whatwhere.runtime.tensors import digest_file

MANIFEST = ".whatwhere-results"
"""By file name, the digests of what jobs wrote there. A file that differs is the user's."""

ABANDONED_AFTER = 24 * 3600
"""Seconds without a write, after which unfinished files are taken for those of a killed job."""


def check_replaceable(out: Path, names: Collection[str]) -> None:
    """Fail if ``names`` cannot be written in ``out``, or only over a file of the user's."""
    check_writable(out)
    written = _manifest(out)
    for name in names:
        path = out / name
        if path.parent.is_file():
            path = path.parent
        elif not path.exists() or (path.is_file() and digest_file(path) in written.get(name, ())):
            continue
        raise WhatwhereError(
            f"{path} would be replaced, but whatwhere did not write it, or it was edited since. "
            "Move it away, or give -o another folder."
        )


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files move into ``out`` if the block ends well.

    Up to then ``out`` is as it was. The move is a few renames, which need no space.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        _sweep(out)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=out) as staged:
            yield Path(staged)
            _move_in(Path(staged), out)
    except OSError as error:
        raise unwritable(out, error) from error


def _move_in(staged: Path, out: Path) -> None:
    files = {p.relative_to(staged).as_posix(): p for p in staged.rglob("*") if p.is_file()}
    check_replaceable(out, files)
    written = _manifest(out)
    for name, path in files.items():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        (out / name).parent.mkdir(exist_ok=True)
        # Both versions are listed, since a kill may come between two renames.
        earlier = [digest_file(out / name)] if (out / name).exists() else []
        written[name] = [*earlier, digest_file(path)]
    write_text(out / MANIFEST, json.dumps(written, indent=1, sort_keys=True) + "\n")
    for name, path in files.items():
        path.replace(out / name)


def _manifest(out: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((out / MANIFEST).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _sweep(out: Path) -> None:
    for folder in out.glob(f"{PARTIAL}*"):
        with suppress(OSError):
            last_write = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
            if time.time() - last_write > ABANDONED_AFTER:
                shutil.rmtree(folder)
