"""``whatwhere predict``."""

import errno
import json
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


@options.with_data_options(*options.OF_PICTURES)
def predict(
    model: options.ModelPath,
    pictures: Annotated[
        list[Path],
        typer.Argument(metavar="PICTURES...", help="Pictures, clips, folders or tables."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            metavar="OUT",
            help="Also write a results folder. Run again, it answers only what is new.",
        ),
    ] = None,
    formats: options.Format = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on, and answer files as they come into the folders.")
    ] = False,
    event_gap: Annotated[
        float | None,
        typer.Option(metavar="MINUTES", help="What parts two events of a species.  [default: 30]"),
    ] = None,
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    ignore: options.Ignore = None,
    min_score: options.MinScore = None,
    pixel_size: options.PixelSize = None,
    size: options.Size = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For random sampling.  [default: the model's]")
    ] = None,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
    **data_options: Any,
) -> None:
    """Print each picture's labels and objects as a line of JSON.

    A clip gets one line: that of its best frame, with its time in seconds.
    """
    # A bar would tangle with the lines.
    with Terminal(quiet, bars=not sys.stdout.isatty()) as progress:
        results = whatwhere.load(model, options.settings(set_, backbone, device)).stream(
            pictures,
            out=out,
            format=formats or (),
            watch=watch,
            event_gap=event_gap,
            ignore=ignore,
            min_score=min_score,
            pixel_size=pixel_size,
            size=size or (),
            seed=seed,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
            **data_options,
        )
        with closing(results):
            for result in results:
                if not _printed(json.dumps(result.to_json())):
                    if not out:
                        raise typer.Exit(1)
                    progress.say(f"Nothing reads the lines any more. Going on, to write {out}.")
        if out:
            progress.say(f"Report: {whatwhere.Results(out).report}")


def _printed(line: str) -> bool:
    """False if the reader has gone, as ``head`` does. Later lines then go nowhere."""
    try:
        print(line, flush=True)
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True
