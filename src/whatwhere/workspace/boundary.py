"""The folder that the pages were opened on, and the checks that keep them below it."""

import errno
import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.runtime.paths import is_absolute

OUTSIDE = "it lies outside the folder that whatwhere was opened on"

_READS = ("open", "os.scandir", "os.listdir")
_FENCE: ContextVar["Boundary | None"] = ContextVar("fence", default=None)


class OutsideError(WhatwhereError):
    """A page, a table or a link leads out of the folder."""

    def __init__(self, path: object) -> None:
        super().__init__(
            f"{path} is not read, since {OUTSIDE}. Move it into that folder, or start "
            "`whatwhere open` on one that holds both."
        )


class Boundary:
    """Links are followed before a path is judged. Pages name files by ``address``."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UsageError(f"{root} is not a folder. Give the folder that holds your pictures.")
        self.root = root.resolve()

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def check(self, files: Iterable[Path]) -> None:
        """Fail at the first that lies outside."""
        holds_folder = cache(self.holds)
        for file in files:
            # Windows has junctions too, but only for folders.
            is_plain = holds_folder(file.parent) and not os.path.islink(file)  # noqa: PTH114
            if not (is_plain or self.holds(file)):
                raise OutsideError(self.shorten(str(file)))

    def path(self, address: str) -> Path:
        """The inverse of ``address``. The file need not exist."""
        return self.named(os.fsdecode(unquote_to_bytes(address)))

    def named(self, name: str) -> Path:
        """A path from the folder."""
        # Before the disk is asked, since Windows would call the machine in \\server\share.
        if is_absolute(name) or Path(name).anchor or ".." in Path(name).parts or "\0" in name:
            raise OutsideError(name)
        if not self.holds(path := self.root / name):
            raise OutsideError(name)
        return path

    def address(self, path: Path) -> str:
        """In ASCII, since a file's name need not be valid Unicode."""
        return quote(os.fsencode("/".join(self._parts(path))), safe="/ ")

    def name(self, path: Path) -> str:
        """What a page calls a path."""
        return "/".join(self._parts(path)) or self.root.name or str(self.root)

    def shorten(self, text: str) -> str:
        """A message, with its paths from the folder."""
        if self.root == self.root.parent:
            return text
        return re.sub(rf"(?<![\w./\\]){re.escape(str(self.root))}[/\\]", "", text)

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """In this block and thread, what lies outside is as if it were not permitted.

        A data set's own files may name others, as YOLO's ``path:`` does, and its reader would open
        those before any picture could be checked.
        """
        _install_fence()
        token = _FENCE.set(self)
        try:
            yield
        finally:
            _FENCE.reset(token)

    def _parts(self, path: Path) -> tuple[str, ...]:
        if ".." in path.parts or not path.is_relative_to(self.root):
            path = path.resolve()
        return path.relative_to(self.root).parts


@cache
def _install_fence() -> None:
    sys.addaudithook(_refuse_outside)


def _refuse_outside(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _READS or (boundary := _FENCE.get()) is None or isinstance(arguments[0], int):
        return
    name = os.fsdecode(arguments[0] or ".")
    if not (name == os.devnull or boundary.holds(Path(name)) or _is_importing()):
        raise PermissionError(errno.EACCES, OUTSIDE, name)


def _is_importing() -> bool:
    """Readers import their libraries when they first need them."""
    frame = inspect.currentframe()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
