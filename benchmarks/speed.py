"""The speed table. Both sides of a row come from this run, with the same threads, after warm-up.

Name some rows to run only those. Nothing else should be running on the machine.
"""

import importlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import speed_answers, speed_backbone
from benchmarks.harness import Ratio, arguments, print_table
from benchmarks.speed_jobs import MANY_CLASSES, Jobs, start_up
from whatwhere.runtime.parallel import usable_cores

ROWS = (
    "milss",
    "nkda",
    "sklearn",
    "label",
    "colour",
    "answers",
    "memory",
    "workers-deep",
    "workers-milss",
    "small",
    "tenfold",
    "central",
    "help",
    "backbone",
)


def measure(row: str, jobs: Jobs) -> Iterator[Ratio]:
    match row.split("-"):
        case ["milss" | "nkda" | "sklearn"]:
            yield from importlib.import_module(f"benchmarks.speed_{row}").rows(jobs.data)
        case ["label"]:
            yield from jobs.against_torch()
        case ["colour"]:
            yield jobs.without_segmenter()
        case ["answers"]:
            yield from speed_answers.rows(jobs.data, jobs.scratch)
        case ["memory"]:
            yield speed_answers.memory(jobs.data, jobs.scratch)
        case ["workers", method]:
            yield jobs.two_workers(method)
        case ["small"]:
            yield from jobs.small_job()
        case ["tenfold"]:
            yield from jobs.tenfold()
        case ["central"]:
            yield jobs.central()
        case ["help"]:
            yield start_up()
        case ["backbone"]:
            yield from speed_backbone.rows()


def cells(row: Ratio) -> list[str]:
    ratio = row.ours / row.theirs
    verdict = f"{ratio:.2f}×" if ratio >= 0.1 else f"{ratio:.3f}×"
    if row.unit == "s" and ratio < 1:
        verdict += f" ({1 / ratio:.2f}× faster)" if ratio > 0.1 else f" ({1 / ratio:.0f}× faster)"
    amounts = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (row.ours, row.theirs))
    return [row.work, row.against, *(f"{x} {row.unit}" for x in amounts), verdict, row.note]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--every", type=int, default=1, help="a trial on every Nth picture")
    parser.add_argument("--table", default=MANY_CLASSES, help="of small, tenfold and central")
    parser.add_argument("--keep", type=Path, help="a new folder for the results and caches")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    if not options.data.is_dir() and set(options.rows or ROWS) - {"help", "backbone"}:
        parser.error(f"{options.data} is missing; `python -m benchmarks.prepare` builds it")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and the jobs must start from nothing")
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := options.keep or Path(temporary)).mkdir(exist_ok=True)
        jobs = Jobs(
            options.data,
            scratch,
            options.jobs or usable_cores(),
            options.every,
            max(30 // options.every, 4),
            options.table,
        )
        ratios = (ratio for row in options.rows or ROWS for ratio in measure(row, jobs))
        print_table(["Work", "Against", "Ours", "Theirs", "Ratio", "Note"], map(cells, ratios))


if __name__ == "__main__":
    main()
