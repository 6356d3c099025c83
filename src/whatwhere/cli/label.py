"""``whatwhere label``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


@options.with_data_options()
def label(
    data: options.Data,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="The results folder.")],
    method: options.Method = "deep",
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    examples: options.Examples = None,
    ignore: options.Ignore = None,
    recall: options.Recall = None,
    keep_exemplars: options.KeepExemplars = False,
    min_score: options.MinScore = None,
    pixel_size: options.PixelSize = None,
    size: options.Size = None,
    formats: options.Format = None,
    seed: options.Seed = 0,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
    **data_options: Any,
) -> None:
    """Learn from DATA, then outline each picture's own labels.

    Unlabelled pictures are predicted. OUT gets COCO annotations, tables, a report and the model.
    Run it again after a review, and it keeps the decisions and learns from them.
    """
    with Terminal(quiet) as progress:
        results = whatwhere.label(
            data,
            out,
            method=method,
            settings=options.settings(set_, backbone, device),
            examples=examples,
            ignore=ignore,
            recall=recall,
            keep_exemplars=keep_exemplars,
            min_score=min_score,
            pixel_size=pixel_size,
            size=size or (),
            format=formats or (),
            seed=seed,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
            **data_options,
        )
        progress.say(f"Report: {results.report}")
