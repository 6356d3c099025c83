"""The file that a name means, though it was typed on another system or without its extension."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath

from whatwhere.data.listing import list_folder
from whatwhere.data.suffixes import without_suffix
from whatwhere.data.uploads import as_uploaded, original_name
from whatwhere.errors import WhatwhereError

_TRIED_NAMES = 20


def folded(name: str) -> str:
    """Equal for names that macOS or Windows take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


class FileFinder:
    """Finds names under one folder. It lists each folder at most once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[PurePath, dict[str, list[str]]] = {}
        self._uploaded_as: dict[str, str] = {}

    @classmethod
    def best(cls, roots: Sequence[Path], names: Sequence[str]) -> "FileFinder":
        """The finder of the first root under which most of a sample of the names are found."""
        sample = names[:: max(len(names) // _TRIED_NAMES, 1)]
        return max(map(cls, roots), key=lambda finder: sum(map(bool, map(finder.find, sample))))

    def find(self, name: str) -> str | None:
        """The name itself, or that of the one file which differs from it only in letter case,
        Unicode form or by having an extension, or which Label Studio named so."""
        return self._find_alike(name) or self._find_original(name)

    def _find_alike(self, name: str) -> str | None:
        path = self.root / name
        if os.path.lexists(path) and not os.path.isdir(path):  # noqa: PTH112
            return name
        found, parts = PurePath(), PurePath(name).parts
        for depth, part in enumerate(parts, 1):
            is_folder = depth < len(parts)
            if is_folder and os.path.isdir(self.root / found / part):  # noqa: PTH112
                found /= part
                continue
            alike = [
                other
                for other in self._listing(found).get(folded(part), ())
                if os.path.isdir(self.root / found / other) == is_folder  # noqa: PTH112
            ]
            # Of a.jpg and A.png, "a" means the first.
            alike = [o for o in alike if part in (o, without_suffix(o))] or alike
            if len(alike) > 1:
                raise WhatwhereError(
                    f"{path} could be {' or '.join(sorted(alike))}. Give its exact name."
                )
            if not alike:
                return None
            found /= alike[0]
        return found.as_posix() if parts else None

    def _find_original(self, name: str) -> str | None:
        """An upload has lost its folders, so it is looked for at any depth."""
        if (original := original_name(name)) is None:
            return None
        *folders, file = folded(original).split("/")
        copies = self._pictures.get(as_uploaded(name.rpartition("/")[2]), [])
        found = [
            other
            for other in copies or self._pictures.get(as_uploaded(file), [])
            if all(map(str.__eq__, folders[::-1], folded(other).split("/")[-2::-1]))
        ]
        if len(found) > 1:
            raise WhatwhereError(
                f"{self.root}: Label Studio's {name} could be {found[0]} or {found[1]}. Export "
                "from it again in a format with images."
            )
        if found and (earlier := self._uploaded_as.setdefault(found[0], name)) != name:
            raise WhatwhereError(
                f"{self.root}: {found[0]} could be Label Studio's {earlier} or its {name}. Export "
                "from it again in a format with images."
            )
        return found[0] if found else None

    @cached_property
    def _pictures(self) -> dict[str, list[str]]:
        """Every picture under the root, by the name that its file would have as an upload."""
        pictures = defaultdict(list)
        for name in list_folder(self.root).pictures if self.root.is_dir() else ():
            pictures[as_uploaded(name.rpartition("/")[2])].append(name)
        return pictures

    def _listing(self, folder: PurePath) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict[str, list[str]](list)
            with suppress(OSError, ValueError):
                for name in os.listdir(self.root / folder):  # noqa: PTH208
                    for key in {folded(name), folded(without_suffix(name))}:
                        listing[key].append(name)
        return self._listings[folder]
