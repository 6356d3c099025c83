"""Where weights lie on this machine, which a model file does not tell.

A folder's path names its owner and their projects. So the file holds a digest of the path, and the
path itself stays in the user's own data folder.
"""

import os
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import platformdirs

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import write_bytes
from whatwhere.runtime.tensors import digest

_CONCEALED = re.compile(r"local:([0-9a-f]{32})")


def concealed(name: str) -> str:
    """What a model file holds for some weights: a name on the hub or a folder below as it is."""
    path = PureWindowsPath(name)  # It takes both kinds of separator.
    if not (path.anchor or name.startswith("~") or ".." in path.parts):
        return name
    key = digest(name)[:32]
    # A model must be saved even where nothing can be remembered.
    with suppress(WhatwhereError):
        write_bytes(_note(key), os.fsencode(name))
    return f"local:{key}"


def revealed(name: str) -> str:
    """The inverse of ``concealed``, on the machine that did it. Elsewhere it changes nothing."""
    if match := _CONCEALED.fullmatch(name):
        with suppress(OSError):
            return os.fsdecode(_note(match[1]).read_bytes())
    return name


def is_concealed(name: str) -> bool:
    """Whether it stands for a folder."""
    return bool(_CONCEALED.fullmatch(name))


def _note(key: str) -> Path:
    return platformdirs.user_data_path("whatwhere", appauthor=False) / "weights" / key
