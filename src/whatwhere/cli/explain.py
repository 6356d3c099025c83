"""``whatwhere explain``."""

from pathlib import Path
from typing import Annotated

import typer

from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def explain(
    model: options.ModelPath,
    picture: Annotated[Path, typer.Argument(metavar="PICTURE", help="One picture.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="PNG", help="The figure to write.")],
    label: Annotated[
        str | None,
        typer.Option("--label", metavar="CLASS", help="The class.  [default: the likeliest]"),
    ] = None,
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
) -> None:
    """Draw the evidence behind an answer.

    It shows the regions for and against a class, and the training regions most like them.
    """
    from whatwhere.jobs import explain as job

    settings = options.settings(set_, backbone, device)
    with Terminal(quiet) as progress:
        result, evidence = job.explain(
            model, picture, out, label=label, settings=settings, cache=cache, progress=progress
        )
        probability = result.scores[evidence.label]
        progress.say(f"The evidence on {evidence.label} (probability {probability:.2f}): {out}")
