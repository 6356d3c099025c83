"""Paths as they are stored: with forward slashes, and readable on any other system."""

import ntpath
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_WINDOWS = re.compile(r"[/\\]{2}|[A-Za-z]:")


def is_absolute(path: str) -> bool:
    """On the system that wrote it."""
    return bool(_ABSOLUTE.match(path))


def plain(path: Path) -> str:
    """Absolute and without "..". A link is followed only where a ".." steps out of it."""
    parts = path.absolute().parts
    if ".." not in parts:
        return path.absolute().as_posix()
    cut = len(parts) - parts[::-1].index("..")
    return Path(*parts[:cut]).resolve().joinpath(*parts[cut:]).as_posix()


def joined(folder: str, path: str) -> str:
    """A path from an absolute folder, without asking the disk."""
    if _WINDOWS.match(folder) or _WINDOWS.match(path):
        return ntpath.normpath(ntpath.join(folder, path)).replace("\\", "/")
    return posixpath.normpath(posixpath.join(folder, path))


def relative(folder: str, path: str) -> str:
    """The inverse of ``joined``. A path on another drive stays absolute."""
    if not (_WINDOWS.match(folder) or _WINDOWS.match(path)):
        return posixpath.relpath(path, folder)
    if ntpath.splitdrive(folder)[0].lower() != ntpath.splitdrive(path)[0].lower():
        return path
    return ntpath.relpath(path, folder).replace("\\", "/")


def path_from(folder: Path, path: Path) -> str:
    """``relative``, for two paths of this system."""
    return relative(plain(folder), plain(path))


class PathsFrom:
    """``path_from`` for many files, which works out the way to each of their folders only once."""

    def __init__(self, folder: Path) -> None:
        self._folder = plain(folder)
        self._ways: dict[str, str] = {}

    def to(self, file: Path) -> str:
        """The path of a file."""
        if (folder := str(file).removesuffix(name := file.name)) not in self._ways:
            path = relative(self._folder, plain(file))
            if path.rpartition("/")[2] != name:
                return path
            self._ways[folder] = path.removesuffix(name)
        return self._ways[folder] + name


def climb(path: str) -> int:
    """How many folders a relative path goes up."""
    return path.split("/").count("..")


def naming_folders(names: Sequence[str], root: str) -> tuple[list[str], str]:
    """The starts that absolute names can do without, and the root that names are then under.

    Where no one folder holds all the pictures, the names on each disk keep their last common
    folder. No two names become one.
    """
    absolute = set(filter(is_absolute, names))
    if all(name.startswith(f"{root}/") for name in absolute):
        return [f"{root}/"] * bool(absolute), root
    if len(absolute) == len(set(names)) and len(shared := _shared(absolute)) > 1:
        return ["/".join([*shared, ""])], "/".join(shared)
    trees = defaultdict(list)
    for name in absolute:
        trees[tuple(name.split("/")[:2])].append(name)
    starts = ["/".join([*_shared(own)[:-1], ""]) for own in trees.values()]
    if len({without_start(name, starts) for name in names}) < len(set(names)):
        return [], root
    return starts, root


def without_start(name: str, starts: Iterable[str]) -> str:
    """A name, less the longest of some starts that it has."""
    return min([name, *map(name.removeprefix, starts)], key=len)


def _shared(files: Iterable[str]) -> list[str]:
    """The parts of the deepest folder that holds them all."""
    levels = zip(*{tuple(file.split("/")[:-1]) for file in files}, strict=False)
    return [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]


def paths_into(folders: Iterable[str]) -> re.Pattern[str]:
    """Matches, in a text, as much of a path as lies along one of some absolute folders."""
    starts = {tuple(parts[:end]) for parts in map(_parts, folders) for end in _ends(parts)}
    ways = (r"[/\\]+".join(map(re.escape, start)) for start in sorted(starts, key=len)[::-1])
    return re.compile(rf"(?<![\w./\\])(?:{'|'.join(ways) or '(?!)'})[/\\]+")


def _parts(folder: str) -> list[str]:
    return re.split("/+", folder.rstrip("/"))


def _ends(parts: Sequence[str]) -> range:
    return range(2, len(parts) + 1)
