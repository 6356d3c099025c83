"""``whatwhere compare``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere
from whatwhere.cli import options
from whatwhere.cli.console import Terminal, printable


@options.with_data_options()
def compare(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The model in use.")],
    model2: Annotated[Path, typer.Argument(metavar="MODEL2", help="The one to replace it.")],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Labelled pictures that are new to both.")
    ],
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
    """Say what MODEL2 does better and worse than MODEL.

    It exits with 1 if MODEL2 surely makes more errors of any kind.
    """
    settings = options.settings(None, backbone, device)
    with Terminal(quiet) as progress:
        comparison = whatwhere.compare(
            whatwhere.load(model, settings),
            whatwhere.load(model2, settings),
            data,
            strict=strict,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
            **data_options,
        )
    print(json.dumps(comparison.to_json()) if as_json else printable(str(comparison)))
    if comparison.worse:
        raise typer.Exit(1)
