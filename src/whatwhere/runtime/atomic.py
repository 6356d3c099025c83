"""Writes that happen whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

from whatwhere.errors import WhatwhereError

AnyPath: TypeAlias = str | os.PathLike[str]

PARTIAL = ".whatwhere-partial-"
"""Starts the name of anything unfinished. Only a kill leaves one behind; it may be deleted."""

_WAITS = (0.05, 0.2, 0.5)
"""Seconds between tries. On Windows a virus scanner holds a file for a moment."""


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a name to write to, which takes the place of ``path`` if the block ends well.

    The name has the suffix of ``path``, and missing folders are made. ``durable`` waits for the
    disk, so that not even a power cut can leave a torn file.
    """
    partial = path.parent / f"{PARTIAL}{secrets.token_hex(8)}{path.suffix}"
    try:
        make_folder(path.parent)
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        patiently(lambda: partial.replace(path))
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace a file's content."""
    with replacing(path, durable=durable) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Replace a file's content with UTF-8 text, line endings as given."""
    write_bytes(path, text.encode())


def make_folder(folder: Path) -> None:
    """Make a folder and any above it, however many."""
    for missing in reversed(list(takewhile(lambda p: not p.is_dir(), (folder, *folder.parents)))):
        missing.mkdir(exist_ok=True)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder in ``parent``, which is gone after the block.

    On Windows, what is made in one of ``tempfile`` stays private to its maker wherever it is
    moved, and ``tempfile`` tries for ever where it may not write.
    """
    folder = parent / f"{PARTIAL}{secrets.token_hex(8)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def patiently(change: Callable[[], object]) -> None:
    """Rename or delete a file, which Windows refuses while another program has it open."""
    for wait in _WAITS:
        with suppress(PermissionError):
            change()
            return
        time.sleep(wait)
    change()


def check_writable(folder: Path) -> None:
    """Fail now, and not after hours of work, if files cannot be made in ``folder``."""
    nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        raise WhatwhereError(
            f"{nearest} is a file, where a folder is needed. Choose another place."
        )
    # os.access knows nothing of Windows's permissions.
    try:
        with scratch_folder(nearest):
            pass
    except OSError as error:
        raise WhatwhereError(
            f"{nearest} may not be written to ({error.strerror}). Choose another place."
        ) from error


def unwritable(path: Path, error: Exception) -> WhatwhereError:
    """The message for a full disk, a forbidden folder or a file that is held open."""
    reason = getattr(error, "strerror", None) or error
    remedy = "Free some space or choose another place"
    if isinstance(error, PermissionError):
        remedy = "Close it in any program that has it open, such as Excel, or choose another place"
    return WhatwhereError(
        f"{path} could not be written: {reason}. Earlier results are untouched. "
        f"{remedy}, then run the same command again."
    )
