"""Where the files that a results folder refers to are now.

A results folder keeps paths relative to itself, and the place where it lay then. So a project may
be copied, moved or zipped as a whole, and the folder may also be moved alone.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from whatwhere.data.dataset import Frame, Location
from whatwhere.data.pictures import content_digest
from whatwhere.errors import PictureError
from whatwhere.runtime.paths import climb, joined, plain

WITNESSES = 5
"""So many pictures are read to tell whether pictures came along with a folder that has moved."""


class Whereabouts:
    """Turns stored paths into those of today.

    Another project may have taken the old place, with files of the same names. So pictures are
    looked for there only if some of them have the right content there, and not here.

    Attributes:
        bases: What a path may be relative to: where the folder is, and where it was.
    """

    def __init__(self, out: Path, home: str) -> None:
        self.bases = plain(out), home
        # A job may have pictures within its project and others outside, further up.
        self._stayed = defaultdict[int, list[bool]](list)
        self._folders: dict[str, Path] = {}

    def picture(self, path: str, content: str, frame: Frame | None = None) -> Path:
        """The file of a picture with a known digest, or the clip of a frame."""
        name = path.rpartition("/")[2]
        if settled := self._folders.get(folder := path.removesuffix(name)):
            return settled / name
        here, there = (Path(joined(base, path)) for base in self.bases)
        if here == there or len(votes := self._stayed[climb(path)]) >= WITNESSES:
            file = self.beside_pictures(path)
            if file.name == name:
                self._folders[folder] = file.parent
            return file
        if not exists(there):
            votes += [False] * exists(here)
            return here
        votes.append(stayed := not holds(here, content, frame) and holds(there, content, frame))
        return there if stayed else here

    def beside_pictures(self, path: str) -> Path:
        """A path that went where the pictures near it did."""
        votes = self._stayed[climb(path)]
        return Path(joined(self.bases[2 * sum(votes) > len(votes)], path))


def holds(file: Path, content: str, frame: Frame | None = None) -> bool:
    """Whether a file, or that frame of it, has a digest."""
    return digest_of(replace(frame, clip=file) if frame else file) == content


def digest_of(location: Location) -> str:
    """``content_digest``, or empty if the file cannot be read."""
    with suppress(PictureError):
        return content_digest(location)
    return ""


def exists(path: Path) -> bool:
    """Also False where it may not be looked at."""
    with suppress(OSError, ValueError):
        return path.exists()
    return False
