"""The jobs that the pages start. Each checks the boundary, and calls what its command calls."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import whatwhere
from whatwhere.jobs.relearn import relearn
from whatwhere.jobs.start import start
from whatwhere.review.learner import NICENESS
from whatwhere.runtime.progress import Progress
from whatwhere.workspace.boundary import Boundary
from whatwhere.workspace.preview import read_labelled, read_new
from whatwhere.workspace.results import check_data, check_pictures


def _label(
    out: Path, boundary: Boundary, progress: Progress, data: str, reading: Any, **options: Any
) -> None:
    read_labelled(Path(data), reading, boundary)
    whatwhere.label(data, out, progress=progress, **reading, **options)


def _start(
    out: Path, boundary: Boundary, progress: Progress, data: str, reading: Any, **options: Any
) -> None:
    read_labelled(Path(data), reading, boundary)
    start(Path(data), out, progress, **reading, **options)


def _relearn(out: Path, boundary: Boundary, progress: Progress, jobs: int | None) -> None:
    """The review goes on meanwhile, and its clicks come first."""
    if sys.platform != "win32":
        os.nice(NICENESS)
    check_pictures(out, boundary)
    check_data(out, boundary)
    relearn(out, jobs, progress)


def _predict(
    out: Path,
    boundary: Boundary,
    progress: Progress,
    model: str,
    settings: Any,
    data: str,
    reading: Any,
    **options: Any,
) -> None:
    read_new(Path(data), reading, boundary)
    loaded = whatwhere.load(model, settings)
    for _ in loaded.stream(data, out=out, progress=progress, **reading, **options):
        pass


def _export(out: Path, boundary: Boundary, progress: Progress, **options: Any) -> None:
    check_pictures(out, boundary)
    whatwhere.export(out, progress=progress, **options)


TASKS: dict[str, Callable[..., None]] = {
    "label": _label,
    "start": _start,
    "relearn": _relearn,
    "predict": _predict,
    "export": _export,
}
