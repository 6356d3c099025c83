"""Where a results folder's pictures went, as ``whatwhere relink`` found them."""

import json
from collections.abc import Mapping
from pathlib import Path

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import write_text

FILE_NAME = "moved-pictures.json"


def read_moved(out: Path) -> dict[str, str]:
    """The file of each picture that has moved, by the digest of its content."""
    if not (path := out / FILE_NAME).is_file():
        return {}
    try:
        return {content: str(file) for content, file in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError, RecursionError) as error:
        raise WhatwhereError(
            f"{path} is damaged. Delete it, and run `whatwhere relink` again."
        ) from error


def write_moved(out: Path, moved: Mapping[str, str]) -> None:
    """The inverse of ``read_moved``."""
    write_text(out / FILE_NAME, json.dumps(moved, indent=0) + "\n")
