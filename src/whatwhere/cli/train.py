"""``whatwhere train``."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def train(
    data: options.Data,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model file.")],
    method: options.Method = "deep",
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    background: options.Background = None,
    unlabelled: options.Unlabelled = None,
    layout: options.Layout = None,
    picture_column: options.PictureColumn = None,
    label_column: options.LabelColumn = None,
    class_column: options.ClassColumn = None,
    group_column: options.GroupColumn = None,
    label_separator: options.LabelSeparator = None,
    bursts: options.Bursts = None,
    frame_rate: options.FrameRate = None,
    examples: options.Examples = None,
    ignore: options.Ignore = None,
    recall: options.Recall = None,
    keep_exemplars: options.KeepExemplars = False,
    seed: options.Seed = 0,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
) -> None:
    """Learn from DATA, and save the model."""
    with Terminal(quiet) as progress:
        whatwhere.train(
            data,
            out,
            method=method,
            settings=options.settings(set_, backbone, device),
            background=background,
            unlabelled=unlabelled,
            layout=layout,
            picture_column=picture_column,
            label_column=label_column or (),
            class_column=class_column or (),
            group_column=group_column,
            label_separator=label_separator,
            bursts=bursts,
            frame_rate=frame_rate,
            examples=examples,
            ignore=ignore,
            recall=recall,
            keep_exemplars=keep_exemplars,
            seed=seed,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
        )
        progress.say(f"Model: {out}")
