"""Where a results folder's pictures went, as ``whatwhere relink`` found them."""

import json
from collections.abc import Mapping
from pathlib import Path

from whatwhere.data.dataset import Frame
from whatwhere.errors import WhatwhereError
from whatwhere.model.migrations import migrate_moved
from whatwhere.outputs.whereabouts import Whereabouts, exists, holds
from whatwhere.runtime.atomic import write_text
from whatwhere.runtime.paths import path_from, plain

FILE_NAME = "moved-pictures.json"


class Moved:
    """The pictures that have moved, by the digests of their content.

    Args:
        home: Where the results folder lay when its job ran.
    """

    def __init__(self, out: Path, home: str) -> None:
        path = out / FILE_NAME
        try:
            moved = migrate_moved(json.loads(path.read_bytes()) if path.is_file() else {}, home)
            self._paths = {content: str(file) for content, file in moved["pictures"].items()}
            self._whereabouts = Whereabouts(out, str(moved["home"]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise WhatwhereError(
                f"{path} is damaged. Delete it, and run `whatwhere relink` again."
            ) from error

    def __contains__(self, content: str) -> bool:
        return content in self._paths

    def file(self, own: Path, content: str, frame: Frame | None) -> Path:
        """Where a picture went, unless it is back in its ``own`` place."""
        if content not in self._paths:
            return own
        new = self._whereabouts.picture(self._paths[content], content, frame)
        return own if new == own or (exists(own) and holds(own, content, frame)) else new


def write_moved(out: Path, files: Mapping[str, Path]) -> None:
    """Replace the list with these files, by digest."""
    pictures = {content: path_from(out, file) for content, file in files.items()}
    moved = {"home": plain(out), "pictures": pictures}
    write_text(out / FILE_NAME, json.dumps(moved, indent=0) + "\n")
