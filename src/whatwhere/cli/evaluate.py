"""``whatwhere evaluate``."""

import json
from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal, printable
from whatwhere.errors import UsageError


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
    include_training: Annotated[
        bool,
        typer.Option("--include-training", help="Also score pictures that the model learned from."),
    ] = False,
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
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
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
            include_training=include_training,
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
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
        )
        if out:
            progress.say(f"Report: {whatwhere.Results(out).report}")
    print(json.dumps(metrics.to_json()) if as_json else printable(str(metrics)))
