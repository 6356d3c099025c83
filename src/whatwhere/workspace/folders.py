"""What a folder offers to choose from, and where new results go."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple, Self

from whatwhere.data.listing import children, is_litter, subfolders
from whatwhere.data.suffixes import MEDIA, TABLES, suffix_of
from whatwhere.data.yolo import DESCRIPTIONS
from whatwhere.errors import WhatwhereError
from whatwhere.outputs.store import FILE_NAME as STORE
from whatwhere.workspace.boundary import Boundary

RESULTS = "whatwhere-results"
LONGEST_NAME = 60
"""Characters of a results folder's name. Windows allows a whole path only 260."""

GLANCED = 1000

_DATA_FILES = TABLES | {".json", *DESCRIPTIONS}


@dataclass
class Contents:
    """What lies directly in a folder.

    Attributes:
        tables: Other tools' annotation files too.
        outside: The links that lead out of the boundary.
    """

    folders: list[Path] = field(default_factory=list)
    results: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    pictures: list[Path] = field(default_factory=list)
    outside: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path, boundary: Boundary) -> Self:
        contents = cls()
        for child in children(folder):
            path = folder / child.name
            if (child.is_symlink() or child.is_dir()) and not boundary.holds(path):
                contents.outside.append(path)
            elif os.path.isdir(child):  # noqa: PTH112
                if path != boundary.root / RESULTS:
                    (contents.results if is_results(path) else contents.folders).append(path)
            elif suffix_of(path) in MEDIA:
                contents.pictures.append(path)
            elif suffix_of(path) in _DATA_FILES:
                contents.tables.append(path)
        return contents


class Glance(NamedTuple):
    """What a folder starts with. Unless it ``is_whole``, there is more."""

    folders: list[str]
    pictures: int
    is_whole: bool

    @classmethod
    def at(cls, folder: Path) -> Self:
        with suppress(OSError), os.scandir(folder) as listing:
            first = list(islice(listing, GLANCED))
            shown = [child for child in first if not is_litter(child.name)]
            folders = sorted(child.name for child in shown if child.is_dir())
            pictures = sum(suffix_of(child.name) in MEDIA for child in shown)
            return cls(folders, pictures, len(first) < GLANCED)
        return cls([], 0, True)


def is_results(folder: Path) -> bool:
    return os.path.isfile(folder / STORE)  # noqa: PTH113


def earlier_results(boundary: Boundary) -> list[Path]:
    """Those of these pages, and any others in the top folder, the latest first."""
    found = [boundary.root]
    for home in filter(boundary.holds, (boundary.root, boundary.root / RESULTS)):
        with suppress(WhatwhereError):
            found += filter(boundary.holds, subfolders(home))
    return sorted(filter(is_results, found), key=lambda out: -(out / STORE).stat().st_mtime)


def place_for(name: str, boundary: Boundary, is_same: Callable[[Path], bool] | None = None) -> Path:
    """A folder for new results. One that holds results is taken only if it ``is_same`` job."""
    home, name = boundary.named(RESULTS), name[:LONGEST_NAME].strip(". ") or "pictures"
    places = (home / (f"{name} ({number})" if number > 1 else name) for number in count(1))
    return next(
        place
        for place in places
        if not (place.is_symlink() or place.is_file())
        and (not is_results(place) or (is_same and is_same(place)))
    )
