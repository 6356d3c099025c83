"""``whatwhere onnx``."""

from pathlib import Path
from typing import Annotated

import typer

from whatwhere.cli import options
from whatwhere.cli.console import Terminal


def onnx(
    model: options.ModelPath,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")],
    check: Annotated[
        Path | None,
        typer.Option("--check", metavar="PICTURES", help="Compare it with the model on these."),
    ] = None,
    float32: Annotated[
        bool, typer.Option("--float32", help="No eight-bit layers, as suits a GPU.")
    ] = False,
    backbone: options.Backbone = None,
    quiet: options.Quiet = False,
) -> None:
    """Write a model as one ONNX file: pixels in, scores and boxes out.

    It runs without Python, and gives boxes but no outlines.
    """
    from whatwhere.jobs.onnx import export_onnx
    from whatwhere.jobs.predict import load

    with Terminal(quiet) as progress:
        loaded = load(model, options.settings(None, backbone, None))
        export_onnx(loaded, out, check=check, float32=float32, progress=progress)
