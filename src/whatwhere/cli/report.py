"""``whatwhere report``."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal, printable


def report(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A results folder.")],
    quiet: options.Quiet = False,
) -> None:
    """Bring a job's report and tables up to date with its review.

    It prints the verdict. Nothing is learned again, so it takes seconds.
    """
    with Terminal(quiet) as progress:
        results = whatwhere.Results(out)
        results.refresh()
        print(printable(results.verdict), flush=True)
        progress.say(f"Report: {results.report}")
