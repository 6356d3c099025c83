"""``whatwhere.open``."""

import html
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from whatwhere.errors import UsageError
from whatwhere.methods.registry import make_method, setting_name
from whatwhere.review.listener import Listener
from whatwhere.runtime.atomic import AnyPath
from whatwhere.workspace.app import create_app
from whatwhere.workspace.boundary import Boundary
from whatwhere.workspace.desk import Desk
from whatwhere.workspace.reviews import Reviews
from whatwhere.workspace.runner import Runner


class Workspace:
    """The pages over one folder, which are served until ``close``, or the end of a ``with``.

    Attributes:
        address: That of the first page.
    """

    def __init__(self, desk: Desk, port: int) -> None:
        self._desk, self._closed = desk, threading.Event()
        self._listener = Listener(create_app(desk), port).start()
        self.address = self._listener.address

    def wait(self) -> None:
        """Keep a script alive until Ctrl-C, and then close."""
        with self, suppress(KeyboardInterrupt):
            # On Windows, Ctrl-C does not end a wait that has no limit.
            while not self._closed.wait(0.5):
                pass

    def close(self) -> None:
        """Stop the pages and any job. Results and decisions stay."""
        self._listener.close()
        self._desk.reviews.close()
        self._desk.runner.stop(wait=True)
        self._closed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<whatwhere.Workspace at {self.address}>"

    def _repr_html_(self) -> str:
        return '<a href="{0}" target="_blank">{0}</a>'.format(html.escape(self.address))


def open(
    folder: AnyPath = ".",
    *,
    port: int = 0,
    browser: bool = True,
    method: str = "deep",
    settings: Mapping[str, object] | None = None,
    jobs: int | None = None,
    cache: AnyPath | None = None,
) -> Workspace:
    """Serve the whole job to a browser on this machine, and return at once.

    Args:
        folder: The pages read only below it, and write into its ``whatwhere-results``.
        port: 0 takes any that is free.
        browser: Open the first page in the default browser.

    The other arguments are those of ``label``, for the jobs that the pages start.
    """
    boundary = Boundary(Path(folder))
    if not 0 <= port < 1 << 16:
        raise UsageError(f"A port is a number from 0 to 65535, not {port}.")
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs is a number of cores, from 1, not {jobs}.")
    named = {setting_name(name): value for name, value in (settings or {}).items()}
    make_method(method, named)
    runner, jobs = Runner(boundary.root), jobs and int(jobs)
    desk = Desk(
        boundary,
        runner,
        Reviews(boundary, runner, jobs),
        learning={"method": method, "settings": named},
        running={"jobs": jobs, "cache": cache and Path(cache).absolute()},
    )
    workspace = Workspace(desk, int(port))
    if browser:
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(workspace.address,), daemon=True).start()
    return workspace
