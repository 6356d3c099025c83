"""An export folder, in which a new export takes the place of the last one and of nothing else."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import PARTIAL, unwritable, write_text

RECEIPT = ".whatwhere-export-"
"""With a format's name, the file that lists what that format's last export wrote."""


@contextmanager
def staged(folder: Path, format: str) -> Iterator[Path]:
    """Yield an empty folder, whose files move into ``folder`` if the block ends well.

    Files of the last export that are not written again go, or a picture could stay in both
    splits. Nothing moves if that would cost a file that somebody else wrote or changed.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as stage:
            yield Path(stage)
            _install(Path(stage), folder, folder / f"{RECEIPT}{format}.json")
    except OSError as error:
        raise unwritable(folder, error) from error


def file_digest(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _install(stage: Path, folder: Path, receipt: Path) -> None:
    files = (path for path in stage.rglob("*") if path.is_file())
    new = {path.relative_to(stage).as_posix(): [file_digest(path)] for path in files}
    old = _read_receipt(receipt)
    ours = {name: old.get(name, []) + new.get(name, []) for name in sorted(old | new)}
    for name, digests in ours.items():
        if (path := folder / name).exists() and file_digest(path) not in digests:
            how = "was changed after the last export" if name in old else "is in the way"
            raise WhatwhereError(
                f"{path} {how}, so nothing was exported. Move it, or choose another folder."
            )
    # Both versions count as ours until the end, so that the same command mends a killed one.
    _write_receipt(receipt, ours)
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(folder / name)
    for name in old.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    _write_receipt(receipt, new)


def _read_receipt(receipt: Path) -> dict[str, list[str]]:
    """File names to digests. Without a sound receipt no file is ours, which is the safe side."""
    with suppress(FileNotFoundError, ValueError, TypeError, AttributeError):
        return {
            name: list(digests)
            for name, digests in json.loads(receipt.read_bytes()).items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return {}


def _write_receipt(receipt: Path, digests: Mapping[str, list[str]]) -> None:
    write_text(receipt, json.dumps(digests, sort_keys=True))
