"""``whatwhere demo``."""

from pathlib import Path
from typing import Annotated

import typer

from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def demo(
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="OUT", help="The results folder.")
    ] = Path("whatwhere-demo"),
    method: options.Method = "deep",
    set_: options.Set = None,
    backbone: options.Backbone = None,
    device: options.Device = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    cache: options.Cache = None,
    quiet: options.Quiet = False,
) -> None:
    """Run the main job on generated scenes, and score it."""
    from whatwhere.jobs.demo import demo

    with Terminal(quiet) as progress:
        results, metrics = demo(
            out,
            method=method,
            settings=options.settings(set_, backbone, device),
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            cache=cache,
            progress=progress,
        )
    print(f"Objects found (CorLoc): {metrics['corloc']:.0f}%")
    print(f"Overlap with the true outlines (mask IoU): {metrics['mask_iou']:.0f}%")
    print(f"Report: {results.report.absolute()}")
