"""``whatwhere review``."""

import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer


def review(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A results folder.")],
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, show_default=False, help="[default: any that is free]"
        ),
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
) -> None:
    """Accept, reject and correct a job's outlines in the browser."""
    from whatwhere.review.server import ReviewServer

    server = ReviewServer(out, port)
    typer.echo(server.address)
    typer.echo("Every decision is saved as you make it. Stop with Ctrl-C.", err=True)
    if browser:
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
    server.run()
