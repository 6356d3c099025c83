"""``whatwhere evaluate``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal, printable
from whatwhere.errors import UsageError


@options.with_data_options()
def evaluate(
    subject: Annotated[
        Path, typer.Argument(metavar="MODEL|OUT", help="A model file, or a results folder.")
    ],
    data: Annotated[
        Path | None,
        typer.Argument(metavar="DATA", help="For a model: labelled pictures that are new to it."),
    ] = None,
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="True boxes and outlines: COCO, VOC or YOLO."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="OUT", help="Also write a report of the mistakes."),
    ] = None,
    min_score: options.MinScore = None,
    pixel_size: options.PixelSize = None,
    size: options.Size = None,
    include_training: Annotated[
        bool,
        typer.Option("--include-training", help="Also score pictures that the model learned from."),
    ] = False,
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
    **data_options: Any,
) -> None:
    """Score a model on DATA, or the finished job in OUT.

    Labels give accuracy, mAP and calibration; --truth adds the objects' F1, precision, recall
    and count error, CorLoc, IoU and AP50. All are in percent.
    """
    settings = options.settings(set_, backbone, device)
    if set_ and subject.is_dir():
        raise UsageError(
            f"{subject} is a finished job, whose answers --set cannot change. "
            "Name its model file and DATA instead."
        )
    with Terminal(quiet) as progress:
        metrics = whatwhere.evaluate(
            subject if subject.is_dir() else whatwhere.load(subject, settings),
            data,
            truth=truth,
            out=out,
            min_score=min_score,
            pixel_size=pixel_size,
            size=size or (),
            include_training=include_training,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
            **data_options,
        )
        if out:
            progress.say(f"Report: {whatwhere.Results(out).report}")
    print(json.dumps(metrics.to_json()) if as_json else printable(str(metrics)))
