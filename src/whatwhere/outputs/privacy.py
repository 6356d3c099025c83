"""Keeps the user's own folders out of the files that get passed on: the report and the tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from whatwhere.runtime.paths import climb, is_absolute, joined, paths_into, plain, without_start

LINKED_DEPTH = 2
"""A link may spell out so many folders on its way down to the pictures' root."""


class Discretion:
    """Cuts absolute paths short.

    Args:
        starts: What absolute names of pictures can do without.
        folders: Those of the job, whose paths may stand in messages.
    """

    def __init__(self, starts: Sequence[str], folders: Iterable[str]) -> None:
        self._starts = starts
        self._paths = paths_into([*starts, *folders, plain(Path.home())])

    def name(self, name: str) -> str:
        """That of a picture, a burst or a group."""
        return without_start(name, self._starts) if self._starts else name

    def text(self, text: str) -> str:
        """A note or a reason."""
        return self._paths.sub("", text)


def may_link(page: Path, path: str) -> bool:
    """Whether a path from the folder of a page stays within one project, and so tells little."""
    if is_absolute(path):
        return False
    top = Path(joined(plain(page), "../" * climb(path) or "."))
    is_above_users = top == top.parent or top in Path.home().parents
    return not is_above_users and len(Path(path).parts) - climb(path) <= LINKED_DEPTH
