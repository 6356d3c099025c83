"""``whatwhere train``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


@options.with_data_options()
def train(
    data: options.Data,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model file.")],
    method: options.Method = "deep",
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    examples: options.Examples = None,
    ignore: options.Ignore = None,
    recall: options.Recall = None,
    keep_exemplars: options.KeepExemplars = False,
    pixel_size: options.PixelSize = None,
    size: options.Size = None,
    seed: options.Seed = 0,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
    **data_options: Any,
) -> None:
    """Learn from DATA, and save the model."""
    with Terminal(quiet) as progress:
        whatwhere.train(
            data,
            out,
            method=method,
            settings=options.settings(set_, backbone, device),
            examples=examples,
            ignore=ignore,
            recall=recall,
            keep_exemplars=keep_exemplars,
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
        progress.say(f"Model: {out}")
