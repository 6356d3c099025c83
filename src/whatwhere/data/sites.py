"""The site of a picture, from the folders above it."""

import re
from pathlib import Path

from whatwhere.data.labels import tidy
from whatwhere.errors import UsageError

LAYOUTS = ("group", "group/class", "class/group")

# The folders that a camera makes on its card, by the DCF standard: DCIM/100RECNX.
_OF_A_CAMERA = re.compile(r"DCIM|[1-9]\d\d[A-Z_][A-Z_\d]{4}")


class Sites:
    """Names the group of each picture under one folder, by ``--layout``.

    A picture that lies in no such subfolder, or only in a camera's own, is of the folder itself.
    """

    def __init__(self, folder: Path, layout: str | None) -> None:
        if layout not in (None, *LAYOUTS):
            raise UsageError(f"--layout is one of {', '.join(LAYOUTS)}, not {layout!r}.")
        self._level = None if layout is None else layout.split("/").index("group")
        own = (part for part in folder.resolve().parts[::-1] if not _OF_A_CAMERA.fullmatch(part))
        self._own = next(own)
        self._by_folder: dict[str, str] = {}

    def of(self, name: str) -> str | None:
        """The group of a picture whose name is relative to the folder."""
        if self._level is None:
            return None
        if (folder := name.rpartition("/")[0]) not in self._by_folder:
            level = "".join(folder.split("/")[self._level : self._level + 1])
            is_site = level and not _OF_A_CAMERA.fullmatch(level)
            self._by_folder[folder] = tidy(level if is_site else self._own)
        return self._by_folder[folder]
