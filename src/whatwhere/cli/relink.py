"""``whatwhere relink``."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def relink(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A results folder.")],
    pictures: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Where its pictures are now, at any depth.")
    ],
    quiet: options.Quiet = False,
) -> None:
    """Point a results folder at pictures that have moved.

    They are known by their content, so they may also have been renamed or sorted anew.
    """
    with Terminal(quiet) as progress:
        whatwhere.relink(out, pictures, progress=progress)
