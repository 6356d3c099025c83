"""``whatwhere export``."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def export(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A results folder.")],
    format: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="coco, coco-rle, coco-boxes, yolo, yolo-seg, voc, label-studio, label-studio-seg, "
            "megadetector, camtrap-dp, masks, instances, overlays, crops or folders.",
        ),
    ],
    to: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="Where to write.  [default: OUT/NAME]"),
    ] = None,
    min_score: options.MinScore = None,
    accepted: Annotated[
        bool, typer.Option("--accepted", help="Only pictures accepted or corrected in review.")
    ] = False,
    incomplete: Annotated[
        bool,
        typer.Option("--incomplete", help="Keep pictures with objects for only some labels."),
    ] = False,
    val: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="Set a share such as 0.2 aside for validation: whole groups, reviewed ones first.",
        ),
    ] = 0.0,
    new_split: Annotated[
        bool, typer.Option("--new-split", help="Do not keep the split that the data came with.")
    ] = False,
    url_prefix: Annotated[
        str | None,
        typer.Option(metavar="URL", help="For label-studio: what goes before a picture's name."),
    ] = None,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Write a job's boxes and outlines for another tool.

    Review decisions are applied: corrections replace outlines, and rejected pictures stay out.
    """
    with Terminal(quiet) as progress:
        whatwhere.export(
            out,
            to,
            format=format,
            min_score=min_score,
            accepted=accepted,
            incomplete=incomplete,
            val=val,
            new_split=new_split,
            url_prefix=url_prefix,
            seed=seed,
            progress=progress,
        )
