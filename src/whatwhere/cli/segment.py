"""``whatwhere segment``."""

from pathlib import Path
from typing import Annotated

import typer

from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def segment(
    picture: Annotated[Path, typer.Argument(metavar="PICTURE", help="One picture.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="PNG", help="The figure to write.")],
    method: options.Method = "milss",
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
) -> None:
    """Draw a picture's stable segmentations, with their scores."""
    from whatwhere.jobs import segment as job

    settings = options.settings(set_, backbone, device)
    with Terminal(quiet) as progress:
        titles = job.segment(picture, out, method=method, settings=settings, seed=seed, cache=cache)
        print(*titles, sep="\n")
        progress.say(f"Figure: {out}")
