"""``whatwhere review``."""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from whatwhere.cli.console import Terminal

Port = Annotated[
    int,
    typer.Option(
        metavar="N", min=0, max=65535, show_default=False, help="[default: any that is free]"
    ),
]
Browser = Annotated[bool, typer.Option(help="Open the page in the default browser.")]


def review(
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="A results folder. With -o, the pictures.")
    ],
    start_in: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="NEW", help="Start this results folder, from pictures alone."
        ),
    ] = None,
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Accept, reject and correct a job's outlines in the browser.

    To start from pictures with no labels, give their folder or table, and -o.
    """
    if start_in is not None:
        from whatwhere.jobs.start import start

        with Terminal() as progress:
            start(out, start_in, progress)
    serve(start_in or out, port, browser)


def serve(out: Path, port: int, browser: bool, page: str = "") -> None:
    """Print a page's address, and serve it until Ctrl-C."""
    from whatwhere.review.server import ReviewServer

    server = ReviewServer(out, port)
    typer.echo(address := server.address + page)
    typer.echo("Every decision is saved as you make it. Stop with Ctrl-C.", err=True)
    if browser:
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.run()
