"""``whatwhere open``."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.review import Browser, Port


def open(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="[FOLDER]",
            show_default=False,
            help="The page reads only below it.  [default: the working folder]",
        ),
    ] = Path(),
    port: Port = 0,
    browser: Browser = True,
    method: options.Method = "deep",
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Do the whole job in the browser, from pictures to export.

    Results go into FOLDER/whatwhere-results, where the other commands can use them too.
    """
    workspace = whatwhere.open(
        folder,
        port=port,
        browser=browser,
        method=method,
        settings=options.settings(set_, backbone, device),
        jobs=jobs,
        cache=cache,
    )
    typer.echo(workspace.address)
    typer.echo("Leave this window open while you use the page. Stop with Ctrl-C.", err=True)
    workspace.wait()
