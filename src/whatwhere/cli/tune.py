"""``whatwhere tune``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal, printable


@options.with_data_options()
def tune(
    model: options.ModelPath,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL2", help="The new model.")],
    data: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DATA]",
            help="Labelled pictures that are new to the model, in place of its held-out scores.",
        ),
    ] = None,
    recall: options.Recall = None,
    false_alarms: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="The share of good pictures that may fail, such as 0.05."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    backbone: options.Backbone = None,
    device: options.Device = None,
    strict: options.Strict = False,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
    **data_options: Any,
) -> None:
    """Trade misses against false alarms, with no training.

    Give --recall or --false-alarms. It prints the errors before and after, with intervals.
    """
    with Terminal(quiet) as progress:
        tuning = whatwhere.tune(
            whatwhere.load(model, options.settings(None, backbone, device)),
            data,
            out,
            recall=recall,
            false_alarms=false_alarms,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
            **data_options,
        ).tuning
        progress.say(f"Model: {out}")
    print(json.dumps(tuning.to_json()) if as_json else printable(str(tuning)))
