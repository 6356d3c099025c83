"""``whatwhere predict``."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def predict(
    model: options.ModelPath,
    pictures: Annotated[
        list[Path], typer.Argument(metavar="PICTURES...", help="Files, folders or tables.")
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="OUT", help="Also write a results folder.")
    ] = None,
    formats: options.Format = None,
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    ignore: options.Ignore = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For random sampling.  [default: the model's]")
    ] = None,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
) -> None:
    """Print each picture's labels and objects as a line of JSON."""
    # A bar would tangle with the lines.
    with Terminal(quiet, bars=not sys.stdout.isatty()) as progress:
        results = whatwhere.load(model, options.settings(set_, backbone, device)).stream(
            pictures,
            out=out,
            format=formats or (),
            ignore=ignore,
            seed=seed,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
        )
        for result in results:
            print(json.dumps(result.to_json()), flush=True)
        if out:
            progress.say(f"Report: {whatwhere.Results(out).report}")
