"""Writes that happen whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from whatwhere.errors import WhatwhereError

AnyPath: TypeAlias = str | os.PathLike[str]

PARTIAL = ".whatwhere-partial-"
"""Starts the name of anything unfinished. Only a kill leaves one behind; it may be deleted."""


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a name to write to, which takes the place of ``path`` if the block ends well.

    The name has the suffix of ``path``, and missing folders are made. ``durable`` waits for the
    disk, so that not even a power cut can leave a torn file.
    """
    partial = path.parent / f"{PARTIAL}{secrets.token_hex(8)}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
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


def check_writable(folder: Path) -> None:
    """Fail now, and not after hours of work, if files cannot be made in ``folder``."""
    nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        raise WhatwhereError(
            f"{nearest} is a file, where a folder is needed. Choose another place."
        )
    if not os.access(nearest, os.W_OK):
        raise WhatwhereError(f"{nearest} may not be written to. Choose another place.")


def unwritable(path: Path, error: Exception) -> WhatwhereError:
    """The message for a full disk or a forbidden folder."""
    reason = getattr(error, "strerror", None) or error
    return WhatwhereError(
        f"{path} could not be written: {reason}. Earlier results are untouched. "
        "Free some space or choose another place, then run the same command again."
    )
