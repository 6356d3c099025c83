"""``whatwhere audit``."""

from pathlib import Path
from typing import Annotated

import typer

from whatwhere.cli.review import Browser, Port, serve


def audit(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A results folder.")],
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Measure how many objects are right, and how many are missed.

    You answer yes or no on a random sample, until enough has been seen.
    """
    serve(out, port, browser, "audit")
