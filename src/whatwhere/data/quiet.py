"""Keeps the decoders' own complaints from the user, who gets a reason in plain words instead."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

for _library in ("PIL", "tifffile"):
    # Without any handler, logging would print to stderr.
    logging.getLogger(_library).addHandler(logging.NullHandler())


class _Filter:
    """The filters are the whole process's, so the last holder to leave restores them."""

    lock = threading.Lock()
    holders = 0
    restore = ExitStack()


@contextmanager
def no_warnings() -> Iterator[None]:
    """Drop the Python warnings of the libraries that read users' files, and no others."""
    with _Filter.lock:
        if not _Filter.holders:
            _Filter.restore.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module=r"(PIL|tifffile|pillow_heif|av|openpyxl)\b")
        _Filter.holders += 1
    try:
        yield
    finally:
        with _Filter.lock:
            _Filter.holders -= 1
            if not _Filter.holders:
                _Filter.restore.close()


@contextmanager
def no_stderr() -> Iterator[None]:
    """Drop what libtiff and libpng print. Only the main thread does, since it is the one that
    speaks to the user and so has nothing to say meanwhile."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread() and sys.stderr:
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                restore.callback(os.close, stderr := os.dup(2))
                restore.callback(os.dup2, stderr, 2)
                os.dup2(nowhere.fileno(), 2)
        yield
