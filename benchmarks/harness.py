"""What the benchmarks share: their options, a stopwatch, and tables in and out."""

import argparse
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from whatwhere.data import Entry
from whatwhere.outputs.tables import write_sheet

DEFAULT_DATA = Path(os.environ.get("WHATWHERE_DATA", "../shared/data"))


class Ratio(NamedTuple):
    """A row of the speed table: two measurements from one run, in the same unit."""

    work: str
    against: str
    ours: float
    theirs: float
    note: str = ""
    unit: str = "s"


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser with ``--data`` and ``--jobs``."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder of data sets")
    parser.add_argument("--jobs", type=int, default=None, help="how many cores; all by default")
    return parser


def timed(work: Callable[[], object]) -> float:
    """The seconds that a call takes, on the wall clock."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def write_table(path: Path, entries: Iterable[Entry]) -> Path:
    """Labelled and negative pictures as a table that a job can read."""
    rows = ((str(e.path), ";".join(sorted(e.labels or ())), e.group) for e in entries)
    write_sheet(path, ("picture", "labels", "group"), rows)
    return path


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as it comes. Floats get one decimal; None is left blank."""
    print(_line(header), "|" + "---|" * len(header), sep="\n", flush=True)
    for row in rows:
        print(_line(row), flush=True)
    print()


def _line(cells: Sequence[object]) -> str:
    texts = ("" if c is None else f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells)
    return "| " + " | ".join(texts) + " |"
